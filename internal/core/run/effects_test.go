package run_test

import (
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/run"
)

func TestScopeReadsTheEnvironment(t *testing.T) {
	for args, want := range map[string]run.Scope{
		"":                                   {},
		"-parallelism=3 -var target=x":       {},
		"-refresh=true -refresh-only=false":  {},
		"-target=x.a":                        {Targeted: true},
		`-lock=false "--exclude" x.a`:        {Targeted: true},
		"-target-file=list":                  {Targeted: true},
		"-refresh-only":                      {RefreshOnly: true},
		"'-refresh-only=true' -no-color":     {RefreshOnly: true},
		"-refresh=false":                     {SkipRefresh: true},
		`--refresh="FALSE" -target module.m`: {Targeted: true, SkipRefresh: true},
	} {
		for _, name := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_plan"} {
			if got := (&run.Run{}).Scope(map[string]string{name: args}); got != want {
				t.Errorf("%s=%s gives %+v, want %+v", name, args, got, want)
			}
		}
	}
}

func TestEffectsNeverLeaveOutAHalfReplacement(t *testing.T) {
	var planned []run.Change
	var started []string
	for i := range 2 * run.MaxSteps {
		address := fmt.Sprintf("x.a[%d]", i)
		planned = append(planned, run.Change{Address: address, Action: run.Replace})
		started = append(started, address)
	}
	completed := []run.Change{{Address: "x.a[198]", Action: run.Create}, {Address: "x.a[199]", Action: run.Delete}}
	effects := run.EffectsOf(planned, started, completed, nil)
	if failed := effects.Failed; failed.Total != 2*run.MaxSteps || len(failed.Steps) != run.MaxSteps ||
		!failed.Steps[1].OldLeft {
		t.Errorf("%d failed, of which %d are named, the second being %+v", failed.Total, len(failed.Steps), failed.Steps[1])
	}
	if summary := effects.Summary(); !strings.Contains(summary, "The old x.a[199] is gone") {
		t.Errorf("the summary is %q", summary)
	}
}

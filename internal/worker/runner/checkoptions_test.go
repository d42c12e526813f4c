package runner

import (
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

func TestNoOptionNarrowsOrBlindsACheck(t *testing.T) {
	for _, c := range []struct{ given, check, repair string }{
		{"-refresh=false", "", ""},
		{"--refresh=0 -parallelism 3", "-parallelism 3", "-parallelism 3"},
		{`"-refresh"=f -lock-timeout=5m`, "-lock-timeout=5m", "-lock-timeout=5m"},
		{
			`-target 'a.b["c d"]' -var "x=it's" -exclude=c.d`, `-var 'x=it'\''s'`,
			`-target 'a.b["c d"]' -var "x=it's" -exclude=c.d`,
		},
		{"-destroy -refresh-only -var-file=prod.tfvars", "-var-file=prod.tfvars", "-destroy -var-file=prod.tfvars"},
		{"-an-option-of-a-later-engine=x", "", "-an-option-of-a-later-engine=x"},
	} {
		for _, name := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_plan"} {
			for _, kind := range []struct {
				job  protocol.RunJob
				want string
			}{{protocol.RunJob{Whole: true}, c.check}, {protocol.RunJob{Repair: true}, c.repair}, {protocol.RunJob{}, c.given}} {
				j := newPlanJob(&engineSession{RunJob: &kind.job})
				j.Inputs = run.Inputs{Env: map[string]string{name: c.given}}
				j.keepChecksWhole()
				if got := j.Inputs.Env[name]; got != kind.want {
					t.Errorf("%s=%s became %q, want %q", name, c.given, got, kind.want)
				}
			}
		}
	}
}

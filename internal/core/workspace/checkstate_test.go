package workspace

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"furrow/internal/core/run"
)

// transition is one arrow of the machine. take returns the requests that it answers.
type transition struct {
	from []CheckState
	to   CheckState
	take func(c *CurrentCheck) ([]string, error)
}

var someTime = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func answers(check Check, err error) ([]string, error) { return check.RequestIDs, err }

var transitions = map[string]transition{
	"BeginReplay": {[]CheckState{CheckIdle}, CheckReplaying, func(c *CurrentCheck) ([]string, error) {
		return nil, c.BeginReplay("replay-1", someTime)
	}},
	"Miss": {[]CheckState{CheckReplaying}, CheckPlanDue, func(c *CurrentCheck) ([]string, error) {
		return nil, c.Miss(&run.Miss{Reason: run.AnswerDiffers}, someTime)
	}},
	"BeginPlan": {[]CheckState{CheckIdle, CheckPlanDue}, CheckPlanning, func(c *CurrentCheck) ([]string, error) {
		return nil, c.BeginPlan("run-1", &run.Miss{Reason: run.Periodic}, "inputs", someTime)
	}},
	"End": {[]CheckState{CheckReplaying, CheckPlanning}, CheckIdle, func(c *CurrentCheck) ([]string, error) {
		return answers(c.End())
	}},
	"EndWithoutJob": {[]CheckState{CheckIdle, CheckPlanDue}, CheckIdle, func(c *CurrentCheck) ([]string, error) {
		return answers(c.EndWithoutJob(someTime))
	}},
	"RequireAudit": {[]CheckState{CheckIdle}, CheckAuditDue, func(c *CurrentCheck) ([]string, error) {
		return nil, c.RequireAudit(&Trace{RunID: "run-0"})
	}},
	"BeginAudit": {[]CheckState{CheckAuditDue}, CheckAuditing, func(c *CurrentCheck) ([]string, error) {
		return nil, c.BeginAudit("replay-2")
	}},
	"EndAudit": {[]CheckState{CheckAuditing}, CheckIdle, func(c *CurrentCheck) ([]string, error) {
		return nil, c.EndAudit()
	}},
	"Abandon": {
		[]CheckState{CheckIdle, CheckReplaying, CheckPlanDue, CheckPlanning, CheckAuditDue, CheckAuditing}, CheckIdle,
		func(c *CurrentCheck) ([]string, error) {
			c.Abandon()
			return nil, nil
		},
	},
}

// A request is answered once, and only by a check that began after it, since an earlier one could be falsely clean.
func TestACheckTakesOnlyItsTransitionsAndAnswersEachRequestOnce(t *testing.T) {
	names := slices.Sorted(maps.Keys(transitions))
	rapid.Check(t, func(t *rapid.T) {
		var c CurrentCheck
		// begunSince has each open request, and says whether a check has begun since it was made.
		begunSince := map[string]bool{}
		for step := range 60 {
			if rapid.IntRange(0, 3).Draw(t, "ask") == 0 {
				begunSince[c.Request(fmt.Sprint("check-", step), rapid.Bool().Draw(t, "full"))] = false
			}
			name := rapid.SampledFrom(names).Draw(t, "transition")
			arrow, before := transitions[name], c
			answered, err := arrow.take(&c)
			if !slices.Contains(arrow.from, before.State) {
				if err == nil || !reflect.DeepEqual(c, before) {
					t.Fatalf("%s took %+v to %+v, with the error %v", name, before, c, err)
				}
				continue
			}
			if err != nil || c.State != arrow.to {
				t.Fatalf("%s took %q to %q, with the error %v", name, before.State, c.State, err)
			}
			for id := range begunSince {
				begunSince[id] = begunSince[id] || name == "BeginReplay" || name == "BeginPlan" || name == "EndWithoutJob"
			}
			for _, id := range answered {
				if !begunSince[id] {
					t.Fatalf("%s answered %s twice, or too early", name, id)
				}
				delete(begunSince, id)
			}
			checkInvariants(t, c, slices.Collect(maps.Keys(begunSince)))
		}
	})
}

func checkInvariants(t *rapid.T, c CurrentCheck, open []string) {
	for _, id := range open {
		if !c.Requests.Has(id) {
			t.Fatalf("%+v has lost %s", c, id)
		}
	}
	if len(open) > 0 && !c.Wanted() && !c.Running() && !c.InAudit() {
		t.Fatalf("nothing follows %+v, although people wait", c)
	}
	if c.Running() != (c.ID != "") || c.InAudit() != (c.Audited != nil) || c.ID != c.RunID()+c.ReplayID() {
		t.Fatalf("%+v has fields of another state", c)
	}
	c.TakeUnsaved()
	stored, err := json.Marshal(Workspace{Checks: Checks{Current: c}})
	if err != nil {
		t.Fatal(err)
	}
	var read Workspace
	if err := json.Unmarshal(stored, &read); err != nil || !reflect.DeepEqual(read.Checks.Current, c) {
		t.Fatalf("%+v was read back as %+v, with the error %v", c, read.Checks.Current, err)
	}
}

package services_test

import (
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

// stateWith returns a state with a resource x.NAME for each NAME=ID.
func stateWith(serial int, objects ...string) []byte {
	var resources []string
	for _, object := range objects {
		name, id, _ := strings.Cut(object, "=")
		resources = append(
			resources,
			fmt.Sprintf(`{"mode":"managed","type":"x","name":%q,"instances":[{"attributes":{"id":%q}}]}`, name, id),
		)
	}
	return fmt.Appendf(nil, `{"version":4,"serial":%d,"lineage":"l","resources":[%s]}`,
		serial, strings.Join(resources, ","))
}

func TestRecoveryTellsNewObjectsFromOldEntries(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", module("a"))
		w.take(protocol.JobPlan, "app").finish(planned(created))
		first := w.take(protocol.JobApply, "app")
		first.save(stateWith(1, "vanished=v1", "replaced=r1", "halfway=h1"))
		first.finish(succeeded)

		w.declare("app", module("b"))
		var changes []run.Change
		var log []byte
		for _, c := range []struct {
			name   string
			action run.Action
			id     string
		}{
			{"vanished", run.Create, ""}, {"replaced", run.Replace, "r2"}, {"halfway", run.Replace, "h2"},
			{"saved", run.Create, ""},
			{"lost", run.Create, "l1"}, {"masked", run.Create, "(sensitive)"}, {"adopted", run.Import, ""},
		} {
			changes = append(changes, run.Change{Address: "x." + c.name, Action: c.action})
			for _, event := range []string{"apply_start", "apply_complete"} {
				if c.id != "" {
					log = fmt.Appendf(
						log,
						`{"@message":"","type":%q,"hook":{"resource":{"addr":"x.%s"},"action":"create","id_key":"id","id_value":%q}}`+
							"\n",
						event, c.name, c.id,
					)
				}
			}
		}
		w.take(protocol.JobPlan, "app").finish(planned(changes...))
		apply := w.take(protocol.JobApply, "app")
		must(t, w.Dispatch.AppendLog(t.Context(), apply.lease, 0, log))
		apply.save(stateWith(2, "vanished=v1", "replaced=r2", "halfway=h1", "saved=s1"))
		w.silence(2 * leaseTime)

		recovery, err := w.States.Recovery(t.Context(), admin, ref("app"))
		must(t, err)
		var listed []string
		for _, s := range recovery.Suspects {
			listed = append(listed, fmt.Sprint(s.Address, " ", s.InState, s.Import != ""))
		}
		equal(t, "the suspects, with whether each is in state and has a block", strings.Join(listed, ", "),
			"x.vanished true false, x.halfway true true, x.lost false true, x.masked false false, x.adopted false false")
		equal(t, "whether the file has the block",
			strings.HasSuffix(recovery.Imports, "import {\n  to = x.lost\n  id = \"l1\"\n}\n"), true)
	})
}

func TestReleaseEndsThePlansFromBeforeIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", workspace.Spec{})
		saved := w.upload("app", lifecycle.RunRequest{SavePlan: true})
		w.take(protocol.JobPlan, "app").finish(planned(created))
		w.upload("app", lifecycle.RunRequest{AutoApply: new(true)})
		queued := w.upload("app", lifecycle.RunRequest{AutoApply: new(true)})
		w.take(protocol.JobPlan, "app").finish(planned(created))
		w.take(protocol.JobApply, "app").finish(run.Result{Outcome: run.Lost})
		_, err := w.Workspaces.Act(t.Context(), admin, ref("app"), protocol.Release)
		must(t, err)
		equal(t, "the queued run", w.run(queued).Status, run.Errored)
		refused(t, "applying the saved plan", w.Runs.ActOnRun(t.Context(), admin, saved, protocol.Approve), fault.Conflict)
		w.wantNoJob()
	})
}

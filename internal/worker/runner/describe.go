package runner

import (
	"os"
	"sync"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// describer turns a saved plan into its summary, its diffs and the verdicts of policies.
type describer struct {
	*engineSession
	providers *planGateway
	evidence  *evidenceCollector
	// shown is the plan as JSON, once it has been shown.
	shown []byte
}

func (j *describer) showCall(name string) call {
	args := append(j.withVars("show", "-json", "-no-color"), j.progress.Work.Path(planFile))
	return j.providers.viaGateway(name, args...)
}

func (j *describer) showPlan() (shown []byte, err error) {
	if j.shown == nil {
		j.shown, err = j.output(j.ctx, j.showCall("show"))
	}
	return j.shown, err
}

// showFailedPlan returns what the engine saved of a plan that failed, or nil. It logs nothing.
func (j *describer) showFailedPlan(name string) []byte {
	if _, err := os.Lstat(j.progress.Work.Path(planFile)); err != nil {
		return nil
	}
	c := j.showCall(name)
	c.capture = true
	if e, err := j.exec(j.ctx, c); err != nil || e.Code != 0 {
		return nil
	}
	shown, _ := j.record(name).Stdout() // The plan's own error is the one to report.
	return shown
}

// describePlan produces the summary of the saved plan, and the documents made from it.
func (j *describer) describePlan(v verdict) error {
	if j.VerdictOnly && !v.hasChanges && !v.sawAssertion && !j.Structured {
		j.result.Plan = &run.Plan{}
		return nil
	}
	askSchemas := sync.OnceValues(j.askSchemas)
	var asking sync.WaitGroup
	if j.Structured && v.sawResources && (j.gatewayRefusal() != "" || !j.schemas().Stored()) {
		asking.Go(func() { _, _ = askSchemas() }) // The answer is kept for the diff.
	}
	defer asking.Wait()
	shown, err := j.showPlan()
	if err != nil {
		return err
	}
	schemas := sync.OnceValues(func() ([]byte, error) { return j.schemasFor(shown, askSchemas) })
	summary, err := j.summarize(shown, schemas)
	if err != nil {
		return err
	}
	// The exit code counts a data source that is read late, as one in a check block always is.
	if !j.spool.Job.Check {
		summary.HasChanges = v.hasChanges
	}
	j.result.Plan = &summary
	if err := j.noteRemoteStates(shown); err != nil {
		return err
	}
	if err := j.evidence.completeEvidence(shown); err != nil {
		return err
	}
	if err := j.evaluatePolicies(shown); err != nil {
		return err
	}
	if j.Structured || j.Render {
		if err := j.render(shown, schemas); err != nil {
			return err
		}
	}
	if j.VerdictOnly {
		return nil
	}
	return j.spool.Save(protocol.PlanJSON, shown)
}

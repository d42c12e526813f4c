package lifecycle

import (
	"fmt"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
)

// vetRun refuses a person's run that the workspace's settings or its own options rule out.
func (wtx *WorkspaceTx) vetRun(r *run.Run) error {
	switch {
	case wtx.Workspace.Local():
		return wtx.Workspace.LocalError()
	case wtx.Workspace.TestedModule != nil:
		return wtx.Workspace.ModuleError()
	case r.Options.Destroy && wtx.Workspace.Settings.NoDestroyPlans:
		return wtx.Workspace.DestroyError()
	case r.Options.GenerateConfig && r.Mode != run.Speculative:
		// Later checks would use the upload, which lacks those resources, and a repair would destroy them.
		return fault.New(fault.Invalid,
			"a plan that generates configuration cannot be saved or applied; "+
				"leave out -out, then plan again with the generated file")
	}
	return nil
}

// warnings returns what someone who starts a run should know, and cannot see from where they are.
func (wtx *WorkspaceTx) warnings(client, runs engine.Binary) (all []string) {
	ws := wtx.Workspace
	warn := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	if client != "" && client != runs {
		warn("You use %s, but this workspace runs %s. To change that, apply a Workspace document with spec.engine.",
			client, runs)
	}
	switch {
	case ws.Hold != nil:
		warn("The workspace is held, so this plan may not show all that exists. Run `furrow recover %s`.", ws.Name)
	case ws.Lock != nil && ws.Lock.RunID != "" && wtx.OpenRun(ws.Lock.RunID) != nil &&
		wtx.OpenRun(ws.Lock.RunID).Status == run.Applying:
		warn("Run %s is applying, so the state is about to change.", ws.Lock.RunID)
	case ws.Dirty:
		warn("Run %s did not finish its apply, so some of its changes may be in this plan.", ws.AttemptedRunID)
	}
	if drift := ws.Checks.Drift; drift != nil {
		warn("Drift checks have found changes made outside Furrow since %s, which an apply may undo. "+
			"See `furrow get workspace %s`.", drift.Since.Format(time.RFC3339), ws.Name)
	}
	return all
}

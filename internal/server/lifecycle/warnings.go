package lifecycle

import (
	"fmt"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// startWarnings returns what someone who starts a run should know, and cannot see from where they are.
func startWarnings(ws *workspace.Workspace, open []*run.Run, client, used engine.Binary) []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if client != "" && client != used {
		warn("You use %s, but this workspace runs %s. To change that, apply a Workspace document with spec.engine.",
			client, used)
	}
	var lockOwner *run.Run
	if ws.Lock != nil {
		lockOwner = findRun(open, ws.Lock.RunID)
	}
	switch {
	case ws.Hold != nil:
		warn("The workspace is held, so this plan may not show all that exists. Run `furrow recover %s`.", ws.Name)
	case lockOwner != nil && lockOwner.Status == run.Applying:
		warn("Run %s is applying, so the state is about to change.", lockOwner.ID)
	case ws.Dirty:
		warn("Run %s did not finish its apply, so some of its changes may be in this plan.", ws.AttemptedRunID)
	}
	if drift := ws.Checks.Drift; drift != nil {
		warn("Drift checks have found changes made outside Furrow since %s, which an apply may undo. "+
			"See `furrow get workspace %s`.", drift.Since.Format(time.RFC3339), ws.Name)
	}
	return warnings
}

// unseenWarnings returns a run's warnings as lines for its log, if the cloud block of its client cannot print them.
func unseenWarnings(r *run.Run, client engine.Choice) []string {
	// The log of the remote backend has the warnings whatever the version.
	if r.Reader == run.RemoteBackend || client.Has(engine.RendersWarnings) {
		return nil
	}
	var notes []string
	for _, warning := range r.Warnings {
		notes = append(notes, "Warning: "+warning)
	}
	return notes
}

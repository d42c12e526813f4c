package lifecycle

import (
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
)

// CheckEngine refuses a run that no version which the workspace allows could do.
func (wtx *WorkspaceTx) CheckEngine(r *run.Run, choice engine.Choice) error {
	for _, feature := range r.Options.Needs(r.Operation == run.OpQuery) {
		if err := choice.Allow(feature); err != nil {
			return fault.New(fault.Invalid,
				"%v. To change the version that workspace %s runs, apply a Workspace document with spec.engine.version",
				err, wtx.Workspace.Name)
		}
	}
	return nil
}

// unseenWarnings returns a run's warnings as lines for its log, if the cloud block of its client cannot print them.
func unseenWarnings(r *run.Run, client engine.Choice) []string {
	// The log of the remote backend has them whatever the version.
	if r.Reader == run.RemoteBackend || client.Has(engine.RendersWarnings) {
		return nil
	}
	var notes []string
	for _, warning := range r.Warnings {
		notes = append(notes, "Warning: "+warning)
	}
	return notes
}

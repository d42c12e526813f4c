package workspace

import (
	"furrow/internal/core/affected"
	"furrow/internal/core/readset"
)

// FailedScript is an apply in which one of the user's commands failed or was cut short. Such a command may not be
// safe to run twice, so it is remembered until an apply succeeds, or a person asks for a retry.
type FailedScript struct {
	RunID   string `json:"runID"`
	Message string `json:"message,omitempty"`
	// Code stands for the run's variables and added files, without its secrets. Copy is its source, of which Reads
	// count. A run that differs in any of these may go ahead, as it may hold the fix.
	Code  string        `json:"code"`
	Copy  affected.Copy `json:"copy"`
	Reads readset.Set   `json:"reads"`
	// Destroy and Repair say that the run was a delete's, or a repair.
	Destroy bool `json:"destroy,omitempty"`
	Repair  bool `json:"repair,omitempty"`
	// Failures counts the applies in a row that failed in this way.
	Failures int `json:"failures"`
}

// NoteFailedScript records a failure. If the run had the code of the last failure, it is counted with that one.
func (w *Workspace) NoteFailedScript(failed FailedScript, sameCode bool) {
	failed.Failures = 1
	if last := w.FailedScript; sameCode && last.Destroy == failed.Destroy {
		failed.Failures += last.Failures
	}
	w.FailedScript = &failed
}

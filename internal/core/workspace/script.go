package workspace

// FailedScript is an apply in which one of the user's commands failed or was cut short. Such a command may not be
// safe to run twice, so it is remembered until an apply succeeds, or a person asks for a retry.
type FailedScript struct {
	RunID   string `json:"runID"`
	Message string `json:"message,omitempty"`
	// Code stands for the run's code and variables, without its secrets. Other code may run, as it may hold the fix.
	Code string `json:"code"`
	// Destroy and Repair say that the run was a delete's, or a repair.
	Destroy bool `json:"destroy,omitempty"`
	Repair  bool `json:"repair,omitempty"`
	// Failures counts the applies in a row that failed in this way.
	Failures int `json:"failures"`
	// Seen is the module as last read, so that an archive is read only once.
	Seen SeenModule `json:"seen,omitzero"`
}

// SeenModule is the digest of a module's own files, and a key for where they were read.
type SeenModule struct {
	Key    string `json:"key"`
	Digest string `json:"digest"`
}

// NoteFailedScript records a failure, and counts it with the earlier ones of the same code.
func (w *Workspace) NoteFailedScript(failed FailedScript) {
	failed.Failures = 1
	if last := w.FailedScript; last != nil && last.Code == failed.Code && last.Destroy == failed.Destroy {
		failed.Failures += last.Failures
	}
	w.FailedScript = &failed
}

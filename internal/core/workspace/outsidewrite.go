package workspace

import (
	"fmt"

	"furrow/internal/core/state"
)

// OutsideWrite is a version of hosted state that a person wrote after a run had failed.
type OutsideWrite struct {
	// AfterRunID is the run that had failed.
	AfterRunID string `json:"afterRunID"`
	By         string `json:"by"`
	Serial     int64  `json:"serial"`
}

// NoteWriter records who has written the version that is becoming current, if that outdates the workspace's failure.
func (w *Workspace) NoteWriter(v *state.Version) {
	w.State.OutsideWrite = nil
	if v.RunID == "" && w.Failure != nil {
		w.State.OutsideWrite = &OutsideWrite{AfterRunID: w.Failure.RunID, By: v.CreatedBy, Serial: v.Serial}
	}
}

// WrittenSinceFailure returns a sentence if the state has been written outside any run since the workspace's failure,
// which then no longer tells what exists. Otherwise it returns "".
func (w *Workspace) WrittenSinceFailure() string {
	switch write := w.State.OutsideWrite; {
	case w.Failure == nil || w.Local():
		return ""
	case write != nil && write.AfterRunID == w.Failure.RunID:
		return fmt.Sprintf("Since run %s, %s has written the state (serial %d) outside any run, so no policy judged that.",
			write.AfterRunID, write.By, write.Serial)
	case w.State.NoticedAt.After(w.Failure.At):
		return "Since run " + w.Failure.RunID + ", the state was found written outside any run, so no policy judged that."
	}
	return ""
}

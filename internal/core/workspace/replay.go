package workspace

import (
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
)

// Trace is a check's plan whose provider calls are stored, so that later checks can replay them.
type Trace struct {
	RunID string    `json:"runID"`
	At    time.Time `json:"at"`
	// Fingerprint stands for the plan's inputs.
	Fingerprint string `json:"fingerprint"`
	// Verdict stands for the plan's changes. It is empty if there were none.
	Verdict string `json:"verdict,omitempty"`
	// Assertions are those that failed in the plan.
	Assertions []state.Assertion `json:"assertions,omitempty"`
	// Worker last used the trace, and so has its providers warm.
	Worker string `json:"worker,omitempty"`
}

// Replay is what a workspace remembers in order to check by replay.
type Replay struct {
	Trace *Trace `json:"trace,omitempty"`
	// Untraced is why the last plan left no trace.
	Untraced *run.Miss `json:"untraced,omitempty"`
	// ID is the replay that is awaited. Missed is why the last could not stand in for a plan, which is now due.
	ID     string    `json:"id,omitempty"`
	Missed *run.Miss `json:"missed,omitempty"`
	// Fingerprint stands for the inputs of the awaited plan.
	Fingerprint string `json:"fingerprint,omitempty"`

	// Futile counts the misses in a row after which a plan found nothing new, and Culprit is the last one's cause.
	// Rest is how many more checks go without a replay.
	Futile  int    `json:"futile,omitempty"`
	Culprit string `json:"culprit,omitempty"`
	Rest    int    `json:"rest,omitempty"`

	// Audit is a trace whose verdict a full plan has just contradicted. If it still replays the same,
	// replay has a blind spot here, and is Distrusted until a person says otherwise.
	Audit      *Trace `json:"audit,omitempty"`
	Distrusted bool   `json:"distrusted,omitempty"`
}

// Subject returns the trace that a replay is to use.
func (r Replay) Subject() *Trace {
	if r.Audit != nil {
		return r.Audit
	}
	return r.Trace
}

// Traces returns the IDs of the runs whose traces are still needed.
func (r Replay) Traces() (ids []string) {
	for _, t := range []*Trace{r.Trace, r.Audit} {
		if t != nil {
			ids = append(ids, t.RunID)
		}
	}
	return ids
}

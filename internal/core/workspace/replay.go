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
	// ChangesHash stands for the plan's changes. It is empty if there were none.
	ChangesHash string `json:"verdict,omitempty"`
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

	// FalseMisses counts the misses in a row after which a plan found nothing new, and LastMiss is the latest cause.
	// SkipCount is how many more checks go without a replay.
	FalseMisses int    `json:"futile,omitempty"`
	LastMiss    string `json:"culprit,omitempty"`
	SkipCount   int    `json:"rest,omitempty"`

	// Distrusted is true from an audit that the replay failed until a person retries the workspace.
	Distrusted bool `json:"distrusted,omitempty"`
}

// After falseMissLimit false misses in a row, checks skip their replay: twice as many checks each time,
// up to 1<<longestSkip.
const (
	falseMissLimit = 3
	longestSkip    = 6
)

// RecordFalseMiss counts a replay that missed although the plan after it found nothing new.
func (r *Replay) RecordFalseMiss(cause string) {
	r.FalseMisses++
	if r.FalseMisses >= falseMissLimit {
		r.SkipCount = 1 << min(r.FalseMisses-falseMissLimit+1, longestSkip)
		r.LastMiss = cause
	}
}

// RecordAgreement ends a row of false misses, because a replay matched, or missed for a good reason.
func (r *Replay) RecordAgreement() { r.FalseMisses = 0 }

// RecordPlan counts a full plan toward the checks that are to skip their replay.
func (r *Replay) RecordPlan() { r.SkipCount = max(r.SkipCount-1, 0) }

// Distrust stops replays, because one has matched where a plan found drift.
func (r *Replay) Distrust() {
	r.Trace = nil
	r.Distrusted = true
}

// Trust allows replays again.
func (r *Replay) Trust() { r.Distrusted = false }

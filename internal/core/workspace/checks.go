package workspace

import (
	"time"

	"furrow/internal/core/run"
)

// Verdict is what a check found.
type Verdict string

// The verdicts.
const (
	Clean       Verdict = "clean"
	DriftFound  Verdict = "drifted"
	CheckFailed Verdict = "failed"
)

// Method is how a check was made.
type Method string

// ByPlan is a full plan by the engine.
const ByPlan Method = "plan"

// Check is one finished drift check.
type Check struct {
	At      time.Time `json:"at"`
	Verdict Verdict   `json:"verdict" enum:"clean,drifted,failed"`
	Method  Method    `json:"method"`
	RunID   string    `json:"runID,omitempty"`
	// Changes counts the addresses that differ.
	Changes int    `json:"changes,omitempty"`
	Message string `json:"message,omitempty"`
}

// Drift is how the infrastructure differs from what was applied.
type Drift struct {
	Since time.Time `json:"since"`
	// Total counts the addresses that differ, of which Changes holds the first few hundred.
	Total   int          `json:"total"`
	Changes []run.Change `json:"changes"`
}

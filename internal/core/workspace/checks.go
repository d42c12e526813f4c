package workspace

import (
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
)

// Verdict is what a check found.
type Verdict string

// The verdicts.
const (
	Clean       Verdict = "clean"
	DriftFound  Verdict = "drifted"
	CheckFailed Verdict = "failed"
	// Unhealthy means that nothing differs, but a check block fails.
	Unhealthy Verdict = "unhealthy"
	// Unknown is the verdict of no check. A status shows it in place of one that no longer counts.
	Unknown Verdict = "unknown"
)

// Method is how a check was made.
type Method string

// The methods. A replay sends the last plan's calls straight to the providers.
const (
	ByPlan   Method = "plan"
	ByReplay Method = "replay"
)

// Check is one finished drift check.
type Check struct {
	// Due is when a scheduled check was to begin, Began when a worker took it, and At when it ended.
	Due     time.Time `json:"due,omitzero"`
	Began   time.Time `json:"began,omitzero"`
	At      time.Time `json:"at"`
	Verdict Verdict   `json:"verdict" enum:"clean,drifted,failed,unhealthy"`
	Method  Method    `json:"method"`
	Why     *run.Miss `json:"why,omitempty" doc:"Why a full plan was needed."`
	RunID   string    `json:"runID,omitempty" doc:"The plan that gave the verdict, now or earlier."`
	// Changes counts the addresses that differ.
	Changes int      `json:"changes,omitempty"`
	Message string   `json:"message,omitempty"`
	Passing []string `json:"passing,omitempty" doc:"The check blocks that pass again."`
	// RequestIDs are the requests that the check answered. A scheduled check has none.
	RequestIDs []string `json:"tickets,omitempty"`
}

// Drift is how the infrastructure differs from what was applied.
type Drift struct {
	Since time.Time `json:"since"`
	// Total counts the addresses that differ, of which Changes holds the first few hundred.
	Total   int          `json:"total"`
	Changes []run.Change `json:"changes"`
	RunID   string       `json:"runID,omitempty" doc:"The check's plan, which has every change and its whole diff."`
}

// Awaited is the wait for a scheduled check's verdict, which is overdue from Until on.
type Awaited struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// Overdue reports whether a verdict is awaited, and should have come by now.
func (a Awaited) Overdue(now time.Time) bool { return !a.Since.IsZero() && !now.Before(a.Until) }

// Checks is what a workspace remembers of its drift checks and repairs.
type Checks struct {
	// Next is the stored due time, and Cadence the schedule that it was worked out from.
	Next    time.Time    `json:"next,omitzero"`
	Cadence string       `json:"cadence,omitempty"`
	Current CurrentCheck `json:"current,omitzero"`
	History []Check      `json:"history,omitempty"`
	Replay  Replay       `json:"replay,omitzero"`

	Awaited Awaited `json:"awaited,omitzero"`
	// NotifiedOverdue is true from the notification of an overdue verdict until a verdict comes in time.
	NotifiedOverdue bool `json:"toldOverdue,omitempty"`
	// PlanTook is how long the workspace's last successful plan took.
	PlanTook time.Duration `json:"planTook,omitempty"`
	// Outdated says that the state has been written since the last check or plan of all resources.
	Outdated bool `json:"outdated,omitempty"`

	Drift *Drift `json:"drift,omitempty"`
	// Assertions are the check blocks that fail.
	Assertions []state.Assertion `json:"assertions,omitempty"`
	// Failure is why the latest check failed, and Failures how many have in a row.
	Failure  string `json:"failure,omitempty"`
	Failures int    `json:"failures,omitempty"`

	// RepairDue is true from a check that finds drift until its repair starts.
	RepairDue bool `json:"repairDue,omitempty"`
	// RepairAsked is true from a person's request for a repair until it starts, or proves needless.
	RepairAsked bool `json:"repairAsked,omitempty"`
	// RepairRounds counts the repairs in a row that touched one of the Repaired addresses again.
	RepairRounds int      `json:"rounds,omitempty"`
	Repaired     []string `json:"repaired,omitempty"`
	// CleanStreak counts the clean checks in a row.
	CleanStreak int `json:"cleanStreak,omitempty"`
	// RepairNote says why the last repair did not happen; with RepairsStopped, no more are tried.
	RepairNote     string `json:"repairNote,omitempty"`
	RepairsStopped bool   `json:"stopped,omitempty"`
	// DeniedUnder is the digest of the policies and tasks that stopped repairs, if any did.
	DeniedUnder string `json:"deniedUnder,omitempty"`
}

// InvalidateCheck drops the awaited check and the trace, which are from before a write. Those who asked get a
// new check. A repair can leave the state byte for byte the same, so the trace cannot be left to tell.
func (c *Checks) InvalidateCheck() {
	c.Current.Abandon()
	c.Replay = Replay{Distrusted: c.Replay.Distrusted}
	c.Outdated = true
}

// ReplayedTrace returns the trace that a replay is to use.
func (c *Checks) ReplayedTrace() *Trace {
	if c.Current.InAudit() {
		return c.Current.Audited
	}
	return c.Replay.Trace
}

// Traces returns the IDs of the runs whose traces are still needed.
func (c *Checks) Traces() (ids []string) {
	for _, t := range []*Trace{c.Replay.Trace, c.Current.Audited} {
		if t != nil {
			ids = append(ids, t.RunID)
		}
	}
	return ids
}

// Resume allows repairs again, and looks again if the last check found anything wrong.
func (c *Checks) Resume() {
	c.AllowRepairs()
	if c.Drift != nil || c.Failure != "" || len(c.Assertions) > 0 {
		c.Current.Request("retry", false)
	}
}

// AllowRepairs forgets the repairs that failed or were stopped.
func (c *Checks) AllowRepairs() {
	c.RepairRounds = 0
	c.Repaired = nil
	c.RepairNote = ""
	c.RepairsStopped = false
	c.RepairDue = false
	c.DeniedUnder = ""
}

package workspace

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/run"
)

// CheckState is how far a workspace's current check has come.
//
//	idle → replaying → idle
//	                 ↘ plan_due → planning → idle
//	                            ↘ idle
//	idle → planning → idle
//	idle → audit_due → auditing → idle
//
// Abandon leads from every state to idle.
type CheckState string

// The states. Replaying, planning and auditing each have a job, which may still be queued.
const (
	CheckIdle      CheckState = ""
	CheckReplaying CheckState = "replaying"
	// CheckPlanDue follows a replay that could not stand in for a plan.
	CheckPlanDue  CheckState = "plan_due"
	CheckPlanning CheckState = "planning"
	// CheckAuditDue follows a plan that contradicted an earlier trace. The audit replays that trace. If it
	// still gives the same answers, replay cannot see this workspace's drift.
	CheckAuditDue CheckState = "audit_due"
	CheckAuditing CheckState = "auditing"
)

// CurrentCheck is the state machine of a workspace's checks, which run one at a time.
// Only its methods change it. A transition that the state does not allow returns an error, and changes nothing.
type CurrentCheck struct {
	State CheckState `json:"state,omitempty"`
	// ID names the subject of the state's job: a run while planning, and otherwise a replay.
	ID string `json:"id,omitempty"`
	// Due is when a scheduled check was to begin, and Began is when a worker took the replay that missed.
	Due   time.Time `json:"due,omitzero"`
	Began time.Time `json:"began,omitzero"`
	// Why is why a plan is due or under way, and Fingerprint stands for the inputs of one under way.
	Why         *run.Miss `json:"why,omitempty"`
	Fingerprint string    `json:"fingerprint,omitempty"`
	// Audited is the trace of an audit that is due or under way.
	Audited  *Trace        `json:"audited,omitempty"`
	Requests CheckRequests `json:"requests,omitzero"`

	unsaved ReplayJobs
}

// ReplayJobs is what the server must do about the replays that have ended and begun since the workspace was read.
// A plan's job follows its run instead.
type ReplayJobs struct {
	// Drop is the ID of the replay whose job is no longer wanted, or "".
	Drop string
	// Queue says that the replay under way has no job yet.
	Queue bool
}

// TakeUnsaved returns what is to be done, and forgets it.
func (c *CurrentCheck) TakeUnsaved() ReplayJobs {
	unsaved := c.unsaved
	c.unsaved = ReplayJobs{}
	return unsaved
}

// CheckRequests are people's requests for a check. They outlive a check that is abandoned.
type CheckRequests struct {
	// Waiting is the ID of the request that no check has taken yet. Everyone who asks meanwhile shares it.
	Waiting string `json:"waiting,omitempty"`
	// Taken are the IDs of those that the next verdict answers.
	Taken []string `json:"taken,omitempty"`
	// Full says that somebody has asked for a plan in place of a replay.
	Full bool `json:"full,omitempty"`
}

// Any reports whether somebody waits for a verdict.
func (r CheckRequests) Any() bool { return r.Waiting != "" || len(r.Taken) > 0 }

// Has reports whether the request with the ID is still to be answered.
func (r CheckRequests) Has(id string) bool { return r.Waiting == id || slices.Contains(r.Taken, id) }

// RunID returns the run of the check's plan, or "" if none is under way.
func (c *CurrentCheck) RunID() string {
	if c.State != CheckPlanning {
		return ""
	}
	return c.ID
}

// ReplayID returns the ID of the replay that is under way, for a check or for an audit, or "" if none is.
func (c *CurrentCheck) ReplayID() string {
	if !c.in(CheckReplaying, CheckAuditing) {
		return ""
	}
	return c.ID
}

// Running reports whether a check or an audit is queued for a worker, or has one.
func (c *CurrentCheck) Running() bool { return c.in(CheckReplaying, CheckPlanning, CheckAuditing) }

// Wanted reports whether a check is to begin whatever the schedule says.
func (c *CurrentCheck) Wanted() bool {
	return c.State == CheckPlanDue || c.State == CheckIdle && c.Requests.Any()
}

// InAudit reports whether an audit is due or under way.
func (c *CurrentCheck) InAudit() bool { return c.in(CheckAuditDue, CheckAuditing) }

// Urgent reports whether something waits for the outcome: a person, or the repair that an audit delays.
func (c *CurrentCheck) Urgent() bool { return c.Requests.Any() || c.InAudit() }

// Request asks for a check that begins after now. It returns id, or the ID of the request that already waits.
func (c *CurrentCheck) Request(id string, full bool) string {
	c.Requests.Waiting = cmp.Or(c.Requests.Waiting, id)
	c.Requests.Full = c.Requests.Full || full
	return c.Requests.Waiting
}

// Join lets the plan under way answer a request too. That plan must not have read anything yet.
func (c *CurrentCheck) Join(id string) error {
	if !c.in(CheckPlanning) {
		return c.refuse("be joined")
	}
	c.Requests.Taken = append(c.Requests.Taken, id)
	return nil
}

// BeginReplay begins a check by replay. due is zero unless the schedule calls for a check.
func (c *CurrentCheck) BeginReplay(id string, due time.Time) error {
	if !c.in(CheckIdle) {
		return c.refuse("begin a replay")
	}
	c.begin(due)
	c.State = CheckReplaying
	c.ID = id
	c.unsaved.Queue = true
	return nil
}

// Miss ends a replay, which a worker began then, without a verdict. A plan is to give that.
func (c *CurrentCheck) Miss(why *run.Miss, began time.Time) error {
	if !c.in(CheckReplaying) {
		return c.refuse("miss")
	}
	c.dropReplay()
	c.State = CheckPlanDue
	c.ID = ""
	c.Why = why
	c.Began = began
	return nil
}

// BeginPlan begins a check by a full plan, or goes on with one whose replay missed.
func (c *CurrentCheck) BeginPlan(runID string, why *run.Miss, fingerprint string, due time.Time) error {
	if !c.in(CheckIdle, CheckPlanDue) {
		return c.refuse("begin a plan")
	}
	c.begin(due)
	c.State = CheckPlanning
	c.ID = runID
	c.Why = why
	c.Fingerprint = fingerprint
	c.Requests.Full = false
	return nil
}

// End ends the replay or plan under way. It returns the check's record, which still needs its verdict.
func (c *CurrentCheck) End() (Check, error) {
	if !c.in(CheckReplaying, CheckPlanning) {
		return Check{}, c.refuse("end")
	}
	return c.end(), nil
}

// EndWithoutJob is End for a check that gets no job: it cannot start, or another run's plan has given the verdict.
func (c *CurrentCheck) EndWithoutJob(due time.Time) (Check, error) {
	if !c.in(CheckIdle, CheckPlanDue) {
		return Check{}, c.refuse("end without a job")
	}
	c.begin(due)
	// No plan of its own was made, so there is none to explain.
	c.Why = nil
	return c.end(), nil
}

// RequireAudit makes an audit of the trace the next thing to do.
func (c *CurrentCheck) RequireAudit(trace *Trace) error {
	if !c.in(CheckIdle) {
		return c.refuse("require an audit")
	}
	c.State = CheckAuditDue
	c.Audited = trace
	return nil
}

// BeginAudit begins the audit that is due. An audit has no verdict, so it takes no request.
func (c *CurrentCheck) BeginAudit(id string) error {
	if !c.in(CheckAuditDue) {
		return c.refuse("begin an audit")
	}
	c.State = CheckAuditing
	c.ID = id
	c.unsaved.Queue = true
	return nil
}

// EndAudit ends the audit under way.
func (c *CurrentCheck) EndAudit() error {
	if !c.in(CheckAuditing) {
		return c.refuse("end an audit")
	}
	c.Abandon()
	return nil
}

// Abandon drops whatever is due or under way. Those who asked get a new check.
func (c *CurrentCheck) Abandon() {
	c.dropReplay()
	*c = CurrentCheck{Requests: c.Requests, unsaved: c.unsaved}
}

// dropReplay records that the replay under way, if there is one, needs its job no more.
func (c *CurrentCheck) dropReplay() {
	if id := c.ReplayID(); id != "" && !c.unsaved.Queue {
		c.unsaved.Drop = id
	}
	c.unsaved.Queue = false
}

func (c *CurrentCheck) begin(due time.Time) {
	if !due.IsZero() {
		c.Due = due
	}
	if c.Requests.Waiting != "" {
		c.Requests.Taken = append(c.Requests.Taken, c.Requests.Waiting)
		c.Requests.Waiting = ""
	}
}

func (c *CurrentCheck) end() Check {
	record := Check{Due: c.Due, Began: c.Began, Method: ByPlan, Why: c.Why, RequestIDs: c.Requests.Taken}
	if c.State == CheckReplaying {
		record.Method = ByReplay
	}
	c.Requests.Taken = nil
	c.Abandon()
	return record
}

func (c *CurrentCheck) in(states ...CheckState) bool { return slices.Contains(states, c.State) }

func (c *CurrentCheck) refuse(step string) error {
	return fmt.Errorf("a check that is %s cannot %s", cmp.Or(c.State, "idle"), step)
}

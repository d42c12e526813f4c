package run

import (
	"cmp"
	"slices"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
)

// The statuses of a run that is at one of its stages.
const (
	PrePlanRunning   Status = "pre_plan_running"
	PostPlanRunning  Status = "post_plan_running"
	AwaitingOverride Status = "post_plan_awaiting_decision"
	PreApplyRunning  Status = "pre_apply_running"
)

var stageStatuses = map[StageName]Status{PrePlan: PrePlanRunning, PostPlan: PostPlanRunning, PreApply: PreApplyRunning}

// SubjectToRules reports whether policies and run tasks apply to the run. They leave out what Furrow starts
// by itself only to look, and migrations, tests and queries, which have no plan.
func (r *Run) SubjectToRules() bool {
	return !r.Unplanned() && r.Operation != OpQuery && (r.Mode != Speculative || !r.Managed())
}

// AttachRules gives a new run the stages that it can reach.
func (r *Run) AttachRules(rules Rules) {
	if !r.SubjectToRules() {
		return
	}
	r.Rules = rules.Digest
	for _, s := range CloneStages(rules.Stages) {
		if r.Mode != Speculative || s.Name == PrePlan || s.Name == PostPlan {
			r.Stages = append(r.Stages, s)
		}
	}
}

// Stage returns the run's stage of that name, or nil if it has none.
func (r *Run) Stage(name StageName) *Stage {
	if i := slices.IndexFunc(r.Stages, func(s Stage) bool { return s.Name == name }); i >= 0 {
		return &r.Stages[i]
	}
	return nil
}

// OpenStage returns the stage that has begun and is not over, or nil.
func (r *Run) OpenStage() *Stage {
	if i := slices.IndexFunc(r.Stages, func(s Stage) bool { return s.Open() }); i >= 0 {
		return &r.Stages[i]
	}
	return nil
}

// editStage returns a stage that the caller is about to change.
func (r *Run) editStage(name StageName) *Stage {
	s := r.Stage(name)
	r.changed()
	if len(s.Tasks) > 0 {
		r.unsaved.SetTaskTimer = true
	}
	return s
}

// Overridable reports whether the run waits for someone to override its policies.
func (r *Run) Overridable() bool { return r.Status == AwaitingOverride }

// Denied reports whether a policy or task has said no to the run, and nobody has overridden that.
func (r *Run) Denied() bool {
	return slices.ContainsFunc(r.Stages, func(s Stage) bool {
		return s.Name != PostApply && s.Override == nil && s.objections().denied
	})
}

// pass takes the run into a stage, and through it at once if there is nothing to wait for.
func (r *Run) pass(name StageName, report []Evaluation, now time.Time) {
	if r.Stage(name) == nil {
		r.leave(name, now)
		return
	}
	r.enter(stageStatuses[name], "", now)
	s := r.editStage(name)
	s.begin(now)
	r.stageMoved(s)
	s.evaluated(report)
	r.conclude(s, now)
}

// conclude draws a stage's verdict, once all its tasks have ended.
func (r *Run) conclude(s *Stage, now time.Time) {
	if slices.ContainsFunc(s.Tasks, func(t TaskResult) bool { return t.Status == StageRunning }) {
		return
	}
	r.stageMoved(s)
	o := s.objections()
	switch {
	case len(o.names) == 0:
		s.Status = StagePassed
		s.EndedAt = now.UTC()
		r.leave(s.Name, now)
	case !o.firm && r.Mode != Speculative:
		s.Status = StageAwaitingOverride
		r.enter(AwaitingOverride, "", now)
	default:
		s.Status = StageErrored
		s.EndedAt = now.UTC()
		if o.denied {
			s.Status = StageFailed
		}
		if s.Name != PostApply {
			r.Message = s.Objections()
			r.Terminal = o.denied
			r.enter(Errored, "", now)
		}
	}
}

// leave takes the run to what follows a stage.
func (r *Run) leave(name StageName, now time.Time) {
	switch {
	case name == PrePlan:
		r.enter(PlanQueued, "", now)
	case name == PreApply:
		r.enter(ApplyQueued, "", now)
	case name == PostApply:
	case r.Mode == Saved:
		r.enter(PlannedAndSaved, "", now)
	case r.Mode == Speculative || !r.HasChanges && !r.AllowEmptyApply:
		r.enter(PlannedAndFinished, "", now)
	default:
		r.enter(Planned, "", now)
		if r.AutoApply {
			r.enter(Confirmed, "auto-apply", now)
		}
	}
}

// closeStages begins the post-apply stage of a run that has just been applied, and gives up any other unfinished stage.
func (r *Run) closeStages(now time.Time) {
	for i := range r.Stages {
		s := r.editStage(r.Stages[i].Name)
		if s.Name == PostApply && r.Status == Applied {
			s.begin(now)
		} else {
			s.abandon(now)
		}
	}
}

// Override lets a plan go on although a mandatory policy refused it. It approves nothing: the plan
// then waits for whatever it would have waited for had it passed.
func (r *Run) Override(by, comment string, now time.Time) error {
	if !r.Overridable() {
		return r.refuse("overridden")
	}
	s := r.editStage(PostPlan)
	s.Status = StagePassed
	s.EndedAt = now.UTC()
	s.Override = &Override{By: by, At: now.UTC(), Comment: OneLine(comment)}
	r.stageMoved(s)
	r.leave(PostPlan, now)
	return nil
}

const (
	// MaxTaskTime is the longest that a task may take, however often it reports progress.
	MaxTaskTime = time.Hour
	// MaxTaskCalls is how often a request is sent to a task that does not accept it.
	MaxTaskCalls = 6
	// callTime is how long one server has to make a call before another may.
	callTime = 30 * time.Second
)

// TaskRef names one of a run's task results.
type TaskRef struct {
	Stage StageName
	Index int
}

// Task returns a task result, or nil if the run has no such task.
func (r *Run) Task(ref TaskRef) *TaskResult {
	if s := r.Stage(ref.Stage); s != nil && 0 <= ref.Index && ref.Index < len(s.Tasks) {
		return &s.Tasks[ref.Index]
	}
	return nil
}

// changeTask changes a running task, and draws the consequences.
func (r *Run) changeTask(ref TaskRef, now time.Time, change func(*Stage, *TaskResult)) error {
	if t := r.Task(ref); t == nil || t.Status != StageRunning {
		return fault.New(fault.Conflict, "the task is not running")
	}
	s := r.editStage(ref.Stage)
	change(s, &s.Tasks[ref.Index])
	r.conclude(s, now)
	return nil
}

// ReportTask records a task's callback. With StageRunning, the task's timeout begins again.
func (r *Run) ReportTask(ref TaskRef, status Verdict, message, url string, now time.Time) error {
	if err := fault.OneOf(cmp.Or(status, "none"), StageRunning, StagePassed, StageFailed); err != nil {
		return fault.New(fault.Invalid, "status: %v", err)
	}
	return r.changeTask(ref, now, func(s *Stage, t *TaskResult) {
		t.URL = cmp.Or(url, t.URL)
		if status != StageRunning {
			t.end(status, message, now)
			return
		}
		t.Message = OneLine(message)
		t.NextCall = time.Time{}
		t.Deadline = s.StartedAt.Add(min(now.Sub(s.StartedAt)+t.Timeout, MaxTaskTime))
	})
}

// TasksDue returns when ServeTasks has something to do, or zero if it never will.
func (r *Run) TasksDue() (due time.Time) {
	for _, t := range ptr.Deref(r.OpenStage(), Stage{}).Tasks {
		for _, at := range []time.Time{t.NextCall, t.Deadline} {
			if !at.IsZero() && (due.IsZero() || at.Before(due)) {
				due = at
			}
		}
	}
	return due
}

// ServeTasks gives up the tasks whose time is over, and returns those to call now. Nobody else
// is told to call them for a while.
func (r *Run) ServeTasks(now time.Time) (calls []TaskRef) {
	if due := r.TasksDue(); due.IsZero() || due.After(now) {
		return nil
	}
	s := r.editStage(r.OpenStage().Name)
	for i := range s.Tasks {
		switch t := &s.Tasks[i]; {
		case t.Status != StageRunning:
		case !now.Before(t.Deadline):
			t.end(StageErrored, "No result came in time (timeout "+t.Timeout.String()+"). "+t.Message, now)
		case !t.NextCall.IsZero() && !now.Before(t.NextCall):
			t.Calls++
			t.NextCall = now.Add(callTime).UTC()
			calls = append(calls, TaskRef{s.Name, i})
		}
	}
	r.conclude(s, now)
	return calls
}

// CalledTask records how sending a task's request went. A refusal, unlike another failure, is not tried again.
func (r *Run) CalledTask(ref TaskRef, failure error, now time.Time) {
	// The callback may have overtaken the answer to the request.
	if t := r.Task(ref); t == nil || t.NextCall.IsZero() {
		return
	}
	_ = r.changeTask(ref, now, func(_ *Stage, t *TaskResult) { // Only a running task has a next call.
		switch {
		case failure == nil:
			t.Message = ""
			t.NextCall = time.Time{}
		case fault.CodeOf(failure) != "" || t.Calls >= MaxTaskCalls:
			t.end(StageErrored, "The task could not be called: "+fault.Message(failure), now)
		default:
			t.Message = OneLine("The last call failed: " + fault.Message(failure))
			t.NextCall = now.Add(time.Second << t.Calls).UTC()
		}
	})
}

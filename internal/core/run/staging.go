package run

import (
	"slices"
	"time"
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

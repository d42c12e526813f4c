package run

import (
	"slices"
	"time"
)

// StageName is a point in a run's life at which run tasks are called.
type StageName string

// The stages, in their order. Policies are evaluated at PostPlan.
const (
	PrePlan  StageName = "pre_plan"
	PostPlan StageName = "post_plan"
	PreApply StageName = "pre_apply"
	// PostApply follows a run that has ended as applied. It can stop nothing, so nothing waits for it.
	PostApply StageName = "post_apply"
)

// Verdict is where a stage, task or policy stands, in HCP Terraform's words.
type Verdict string

// The verdicts. StageFailed means that a policy or task said no, and StageErrored that it gave no answer.
const (
	StagePending Verdict = "pending"
	StageRunning Verdict = "running"
	StagePassed  Verdict = "passed"
	StageFailed  Verdict = "failed"
	StageErrored Verdict = "errored"
	// StageUnreachable never began, because the run ended first.
	StageUnreachable Verdict = "unreachable"
	// Only a whole stage has these two.
	StageAwaitingOverride Verdict = "awaiting_override"
	StageCanceled         Verdict = "canceled"
)

// Bad reports whether the verdict is one that stops a run, if it is mandatory.
func (v Verdict) Bad() bool { return v == StageFailed || v == StageErrored }

// Enforcement says whether a bad verdict stops the run.
type Enforcement string

// The levels.
const (
	Advisory  Enforcement = "advisory"
	Mandatory Enforcement = "mandatory"
)

// Rules are the policy sets and run tasks that apply to a workspace.
type Rules struct {
	// Digest stands for the mandatory ones. It is empty if there are none.
	Digest string
	// Stages are copied into each new run.
	Stages []Stage
}

// Stage is the policies and tasks of one stage of a run, with their results.
type Stage struct {
	Name       StageName         `json:"name" enum:"pre_plan,post_plan,pre_apply,post_apply"`
	Status     Verdict           `json:"status"`
	StartedAt  time.Time         `json:"startedAt,omitzero"`
	EndedAt    time.Time         `json:"endedAt,omitzero"`
	PolicySets []PolicySetResult `json:"policySets,omitempty"`
	Tasks      []TaskResult      `json:"tasks,omitempty"`
	Override   *Override         `json:"override,omitempty" doc:"Who let the run go on in spite of its policies."`
}

// Override is a person's decision to go on with a plan that a mandatory policy refused.
type Override struct {
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Comment string    `json:"comment,omitempty"`
}

// PolicySetResult is what one policy set says of a plan.
type PolicySetResult struct {
	ID          string         `json:"id"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Overridable bool           `json:"overridable,omitempty"`
	Policies    []PolicyResult `json:"policies"`
}

// PolicyResult is what one policy says of a plan.
type PolicyResult struct {
	Name        string      `json:"name"`
	Description string      `json:"description,omitempty"`
	Query       string      `json:"query"`
	Enforcement Enforcement `json:"enforcement"`
	Status      Verdict     `json:"status"`
	Messages    []string    `json:"messages,omitempty" doc:"The violations, or the cause of an error. Sensitive values are masked."`
}

// Evaluation is a worker's report on one policy.
type Evaluation struct {
	SetID    string   `json:"setID"`
	Policy   string   `json:"policy"`
	Status   Verdict  `json:"status"`
	Messages []string `json:"messages,omitempty"`
}

// TaskResult is one call of a run task, and its answer.
type TaskResult struct {
	TaskID      string        `json:"taskID"`
	Name        string        `json:"name"`
	Enforcement Enforcement   `json:"enforcement"`
	Timeout     time.Duration `json:"timeout"`
	Status      Verdict       `json:"status"`
	Message     string        `json:"message,omitempty"`
	URL         string        `json:"url,omitempty" doc:"The task's own page about the result. It is http or https."`
	EndedAt     time.Time     `json:"endedAt,omitzero"`
	// Deadline is when a running task is given up.
	Deadline time.Time `json:"deadline,omitzero"`
	// NextCall is when to send the request, until the task has accepted it.
	NextCall time.Time `json:"nextCall,omitzero"`
	Calls    int       `json:"calls,omitempty"`
	// AttachmentID is the attachment to the workspace that asked for the call, if one did.
	AttachmentID string `json:"attachmentID,omitempty"`
	// Findings can be large, so they are stored beside the run.
	Findings []Finding `json:"outcomes,omitempty" doc:"Only when one run is read."`
}

// Finding is one of the detailed outcomes that a task may report.
type Finding struct {
	ID          string           `json:"id"`
	Description string           `json:"description"`
	Body        string           `json:"body,omitempty" doc:"Markdown."`
	URL         string           `json:"url,omitempty"`
	Tags        map[string][]Tag `json:"tags,omitempty"`
}

// Tag classifies a Finding.
type Tag struct {
	Label string `json:"label"`
	Level string `json:"level,omitempty" doc:"none, info, warning or error."`
}

// CloneStages returns a copy whose results can be changed without changing the original's.
func CloneStages(stages []Stage) []Stage {
	stages = slices.Clone(stages)
	for i := range stages {
		s := &stages[i]
		s.Tasks = slices.Clone(s.Tasks)
		s.PolicySets = slices.Clone(s.PolicySets)
		for j := range s.PolicySets {
			s.PolicySets[j].Policies = slices.Clone(s.PolicySets[j].Policies)
		}
	}
	return stages
}

// Open reports whether the stage has begun, and is not over.
func (s *Stage) Open() bool { return s.Status == StageRunning || s.Status == StageAwaitingOverride }

// eachPolicy visits every policy of every set.
func (s *Stage) eachPolicy(visit func(*PolicySetResult, *PolicyResult)) {
	for i := range s.PolicySets {
		for j := range s.PolicySets[i].Policies {
			visit(&s.PolicySets[i], &s.PolicySets[i].Policies[j])
		}
	}
}

// objections is what stands in a run's way at one stage.
type objections struct {
	// names are those of the mandatory policies and tasks that did not pass, for people.
	names []string
	// firm says that one of them cannot be overridden.
	firm bool
	// denied says that a second try would be refused too. That is not so for a task that merely did not answer.
	denied bool
}

func (s *Stage) objections() (o objections) {
	s.eachPolicy(func(set *PolicySetResult, p *PolicyResult) {
		if p.Enforcement == Mandatory && p.Status.Bad() {
			o.names = append(o.names, describeObjection("policy "+set.Name+"/"+p.Name, p.Status, p.Messages...))
			o.firm = o.firm || !set.Overridable
			o.denied = true
		}
	})
	for _, t := range s.Tasks {
		if t.Enforcement == Mandatory && t.Status.Bad() {
			o.names = append(o.names, describeObjection("run task "+t.Name, t.Status, t.Message))
			o.firm = true
			o.denied = o.denied || t.Status == StageFailed
		}
	}
	return o
}

func (s *Stage) begin(now time.Time) {
	s.Status = StageRunning
	s.StartedAt = now.UTC()
	for i := range s.Tasks {
		t := &s.Tasks[i]
		t.Status = StageRunning
		t.NextCall = s.StartedAt
		t.Deadline = s.StartedAt.Add(t.Timeout)
	}
}

// evaluated records a worker's report. A policy that it leaves out has not passed.
func (s *Stage) evaluated(report []Evaluation) {
	s.eachPolicy(func(set *PolicySetResult, p *PolicyResult) {
		i := slices.IndexFunc(report, func(e Evaluation) bool { return e.SetID == set.ID && e.Policy == p.Name })
		if i < 0 || report[i].Status != StagePassed && !report[i].Status.Bad() {
			p.Status = StageErrored
			p.Messages = []string{"The worker did not evaluate it. Its policy set may have been deleted."}
			return
		}
		p.Status = report[i].Status
		p.Messages = Shorten(report[i].Messages)
	})
}

// abandon ends a stage whose run has ended. The stock CLI would poll for ever for a result that stayed open.
func (s *Stage) abandon(now time.Time) {
	switch {
	case s.Open():
		s.Status = StageCanceled
		s.EndedAt = now.UTC()
	case s.Status == StagePending:
		s.Status = StageUnreachable
	}
	s.eachPolicy(func(_ *PolicySetResult, p *PolicyResult) {
		if p.Status == StagePending {
			p.Status = StageUnreachable
		}
	})
	for i := range s.Tasks {
		if t := &s.Tasks[i]; t.Status == StagePending {
			t.Status = StageUnreachable
		} else if t.Status == StageRunning {
			t.end(StageUnreachable, "The run ended first.", now)
		}
	}
}

func (t *TaskResult) end(status Verdict, message string, now time.Time) {
	t.Status = status
	t.Message = OneLine(message)
	t.EndedAt = now.UTC()
	t.NextCall = time.Time{}
	t.Deadline = time.Time{}
}

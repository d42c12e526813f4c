package run

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var levels = rapid.SampledFrom([]Enforcement{Mandatory, Advisory})

func drawRules(t *rapid.T) (rules Rules) {
	for _, name := range []StageName{PrePlan, PostPlan, PreApply, PostApply} {
		s := Stage{Name: name, Status: StagePending}
		for range rapid.SampledFrom([]int{0, 0, 1, 2}).Draw(t, "tasks") {
			s.Tasks = append(s.Tasks, TaskResult{
				Enforcement: levels.Draw(t, "level"),
				Timeout:     time.Minute,
				Status:      StagePending,
			})
		}
		for i := 0; name == PostPlan && i < 2 && rapid.Bool().Draw(t, "set"); i++ {
			s.PolicySets = append(s.PolicySets, PolicySetResult{
				ID: fmt.Sprint(i), Overridable: rapid.Bool().Draw(t, "overridable"),
				Policies: []PolicyResult{{Name: "p", Enforcement: levels.Draw(t, "level"), Status: StagePending}},
			})
		}
		if len(s.Tasks)+len(s.PolicySets) > 0 {
			rules.Stages = append(rules.Stages, s)
		}
	}
	return rules
}

// drawEvaluations plays a worker, which may leave a policy out or say nonsense of it.
func drawEvaluations(t *rapid.T, r *Run) (report []Evaluation) {
	if s := r.Stage(PostPlan); s != nil {
		for _, set := range s.PolicySets {
			if status := rapid.SampledFrom([]Verdict{
				StagePassed, StageFailed, StageErrored, StageRunning, "",
			}).Draw(t, "verdict"); status != "" {
				report = append(report, Evaluation{SetID: set.ID, Policy: "p", Status: status})
			}
		}
	}
	return report
}

func drawTask(t *rapid.T, r *Run) TaskRef {
	ref := TaskRef{Stage: PostPlan, Index: rapid.IntRange(0, 1).Draw(t, "task")}
	if s := r.OpenStage(); s != nil {
		ref.Stage = s.Name
	}
	return ref
}

func serveTasks(t *rapid.T, r *Run, clock *time.Time) {
	*clock = clock.Add(time.Duration(rapid.IntRange(0, 40).Draw(t, "seconds")) * time.Second)
	for _, ref := range r.ServeTasks(*clock) {
		r.CalledTask(ref, rapid.SampledFrom([]error{nil, errors.New("down")}).Draw(t, "failure"), *clock)
	}
	if due := r.TasksDue(); !due.IsZero() && !due.After(*clock) {
		t.Fatal("the tasks are still due after they were served")
	}
}

// checkStages holds after every event.
func checkStages(t *rapid.T, r *Run) {
	guards := map[StageName][]Status{
		PrePlan: {PlanQueued}, PostPlan: {Planned, PlannedAndSaved, PlannedAndFinished, Confirmed}, PreApply: {ApplyQueued},
	}
	for _, s := range r.Stages {
		through := slices.ContainsFunc(guards[s.Name], r.Reached)
		for _, task := range s.Tasks {
			if through && task.Enforcement == Mandatory && task.Status != StagePassed {
				t.Fatalf("the run got past a mandatory %s task that is %s", s.Name, task.Status)
			}
			if task.Status == StageRunning && (s.Status != StageRunning || r.TasksDue().IsZero()) {
				t.Fatalf("a task runs with no deadline, in a stage that is %s", s.Status)
			}
		}
		s.eachPolicy(func(set *PolicySetResult, p *PolicyResult) {
			if through && p.Enforcement == Mandatory && p.Status != StagePassed && (s.Override == nil || !set.Overridable) {
				t.Fatalf("the run got past a mandatory policy that is %s", p.Status)
			}
		})
		switch {
		case s.Status.Bad() && len(s.objections().names) == 0:
			t.Fatal("something advisory failed a stage")
		case s.Open() && s.Name != PostApply && r.Status != stageStatuses[s.Name] && !r.Overridable():
			t.Fatalf("stage %s is open in a run that is %s", s.Name, r.Status)
		case r.Done() && s.Status == StagePending:
			t.Fatal("the stock CLI would wait for ever for a stage of an ended run")
		case s.Name == PostApply && !s.StartedAt.IsZero() != (r.Status == Applied):
			t.Fatalf("post-apply is %s in a run that is %s", s.Status, r.Status)
		}
	}
	if r.Overridable() && r.Mode == Speculative {
		t.Fatal("a plan that cannot be applied waits for an override")
	}
}

func TestProgressExtendsATasksTimeUpToALimit(t *testing.T) {
	r, ref := &Run{Origin: FromCLI, Operation: OpDeploy, Mode: Writing}, TaskRef{PrePlan, 0}
	r.AttachRules(Rules{
		Stages: []Stage{{Name: PrePlan, Tasks: []TaskResult{{Enforcement: Mandatory, Timeout: 10 * time.Minute}}}},
	})
	r.Begin("someone", now)
	if err := r.Admit(now); err != nil {
		t.Fatal(err)
	}
	clock := now
	for ; r.ReportTask(ref, StageRunning, "", "", clock) == nil; r.ServeTasks(clock) {
		clock = clock.Add(5 * time.Minute)
	}
	if took := clock.Sub(now); took != MaxTaskTime || r.Status != Errored || r.Terminal {
		t.Fatalf("after %s the run is %s (terminal: %v), want a transient error after %s",
			took, r.Status, r.Terminal, MaxTaskTime)
	}
}

func TestOthersTextStaysOnItsLine(t *testing.T) {
	short := Shorten(slices.Repeat([]string{"a\n\x1b[2J\x03b " + strings.Repeat("é", 600)}, 25))
	if len(short) != MaxMessages || short[MaxMessages-1] != "and 6 more" || !strings.HasPrefix(short[0], "a [2J b é") ||
		len([]rune(short[0])) != MaxMessageLength {
		t.Fatalf("got %q", short)
	}
}

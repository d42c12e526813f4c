package queue

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var epoch = time.Date(2026, 1, 14, 10, 0, 0, 0, time.UTC)

// jobs reads a list such as "a:speculative b:apply", oldest first. Each job's ID is its word and its place.
func jobs(list string) (all []Job) {
	for i, word := range strings.Fields(list) {
		project, work, _ := strings.Cut(word, ":")
		at := epoch.Add(time.Duration(i) * time.Millisecond)
		all = append(all, Job{
			ID: fmt.Sprint(word, i), Project: project, Work: Work(work),
			QueuedAt: at, ClaimedAt: at, Preemptible: Work(work) == Speculative,
		})
	}
	return all
}

func TestWhoGetsAFreeSlot(t *testing.T) {
	for _, c := range []struct {
		name, running, waiting string
		free                   int
		want                   string
	}{
		{"the fewest running", "a:plan a:plan b:plan", "a:apply b:plan", 2, "b:plan1"},
		{"the oldest of equals", "", "b:plan a:plan", 2, "b:plan0"},
		{"a lone project", "a:speculative a:speculative", "a:speculative", 2, "a:speculative0"},
		{"not the last slot", "a:speculative", "a:speculative", 1, ""},
		{"nor for plans to apply", "a:plan", "a:plan", 1, ""},
		{"the only slot", "", "a:speculative", 1, "a:speculative0"},
		{"the last for another project", "a:speculative", "a:speculative b:speculative", 1, "b:speculative1"},
		{"the last for an apply's plan", "a:speculative", "a:speculative a:plan", 1, "a:plan1"},
		{"the last for an apply", "a:apply", "a:apply", 1, "a:apply0"},
		{"an apply before its project's speculation", "", "a:speculative a:apply", 1, "a:apply1"},
	} {
		p := Pool{Running: jobs(c.running), Waiting: jobs(c.waiting), Free: c.free}
		next, found := p.Next()
		if next.ID != c.want {
			t.Errorf("%s: the slot goes to %q, want %q", c.name, next.ID, c.want)
		}
		if !found && p.Why(p.Waiting[0]) != LastSlotKept {
			t.Errorf("%s: the job waits for reason %d", c.name, p.Why(p.Waiting[0]))
		}
	}
}

func TestWhichPlanGivesItsSlotUp(t *testing.T) {
	for _, c := range []struct {
		name, running, waiting string
		after                  time.Duration
		want                   string
	}{
		{"the only slot", "a:speculative", "a:speculative b:plan", soleTurn, "a:speculative0"},
		{"not within its turn", "a:speculative", "b:plan", soleTurn - time.Second, ""},
		{"not for its own project's plans", "a:speculative", "a:speculative", time.Hour, ""},
		{"for its own project's apply", "a:speculative", "a:speculative a:apply", soleTurn, "a:speculative0"},
		{"the greediest's newest", "a:speculative a:speculative b:speculative", "c:plan", time.Hour, "a:speculative1"},
		{"sooner beside others", "a:speculative a:plan", "b:plan", extraTurn, "a:speculative0"},
		{"not for a project with a slot", "a:speculative a:speculative b:plan", "b:speculative", time.Hour, ""},
		{"not for a second apply", "a:speculative b:apply", "b:apply", time.Hour, ""},
		{"only if it helps", "a:speculative b:speculative", "a:apply b:speculative", time.Hour, "a:speculative0"},
		{"never an apply or its plan", "a:apply a:plan", "b:apply", time.Hour, ""},
	} {
		plan, _ := Pool{Running: jobs(c.running), Waiting: jobs(c.waiting)}.Preempt(epoch.Add(c.after))
		if plan.ID != c.want {
			t.Errorf("%s: %q is preempted, want %q", c.name, plan.ID, c.want)
		}
	}
}

// However slow the plans and few the slots, every plan that can end does, beside those that never would.
func TestEveryPlanEndsBesideHungOnes(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		slots := 1 << random.IntN(3)
		p := Pool{Waiting: jobs(strings.Repeat("hung:speculative ", 6)), Served: map[string]time.Time{}}
		takes := map[string]time.Duration{}
		for _, j := range jobs("a:speculative a:speculative b:speculative b:plan c:speculative hung:apply") {
			takes[j.ID] = time.Duration(1+random.IntN(20)) * time.Minute
			p.Waiting = append(p.Waiting, j)
		}
		for now := epoch; len(takes) > 0; now = now.Add(time.Minute) {
			if now.Sub(epoch) > 6*time.Hour {
				t.Fatalf("seed %d, %d slots: %v never end", seed, slots, takes)
			}
			p.Running = slices.DeleteFunc(p.Running, func(j Job) bool {
				ended := takes[j.ID] > 0 && now.Sub(j.ClaimedAt) >= takes[j.ID]
				if ended {
					delete(takes, j.ID)
				}
				return ended
			})
			p.Free = slots - len(p.Running)
			if plan, found := p.Preempt(now); found {
				p.Running = slices.DeleteFunc(p.Running, func(j Job) bool { return j.ID == plan.ID })
				plan.QueuedAt, plan.EarlierTries = now, plan.EarlierTries+1
				p.Waiting, p.Served[plan.Project] = append(p.Waiting, plan), now
				p.Free++
			}
			for ; p.Free > 0; p.Free-- {
				next, found := p.Next()
				if !found {
					break
				}
				p.Waiting = slices.DeleteFunc(p.Waiting, func(j Job) bool { return j.ID == next.ID })
				next.ClaimedAt = now
				p.Running, p.Served[next.Project] = append(p.Running, next), now
			}
		}
	}
}

func TestACheckLimitIsExhaustedByEitherCap(t *testing.T) {
	got := Exhausted([]CheckLimit{
		{ProfileID: "uncapped", Running: 9, InLastMinute: 9},
		{ProfileID: "room", MaxConcurrent: 2, MaxPerMinute: 2, Running: 1, InLastMinute: 1},
		{ProfileID: "busy", MaxConcurrent: 2, Running: 2},
		{ProfileID: "fast", MaxPerMinute: 2, InLastMinute: 2},
	})
	if !slices.Equal(got, []string{"busy", "fast"}) {
		t.Errorf("the exhausted limits are %v", got)
	}
}

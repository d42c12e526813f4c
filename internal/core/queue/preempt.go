package queue

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// Patience is how long a job waits for a slot to come free by itself.
	Patience = 30 * time.Second
	// extraTurn is how long a speculative plan keeps its slot while its project has other jobs running, and soleTurn
	// how long if it has none. Both double with every try, so that a slow plan eventually finishes.
	extraTurn = time.Minute
	soleTurn  = 5 * time.Minute
	// PreviewPatience is how long a run waits for a slot that a preview's plan has. That plan has no turn at first, and
	// from its second try on has previewTurn, doubled with every try.
	PreviewPatience = 2 * time.Second
	previewTurn     = 15 * time.Second
)

// Preempt returns the speculative plan that must give its slot up, if one must: the pool is full, the plan has had
// its turn, and the slot would go to a project that has none, or to an apply while none is running.
func (p Pool) Preempt(now time.Time) (Job, bool) {
	// A slot that is about to come free may be all that is needed.
	if p.Free > 0 || slices.ContainsFunc(p.Running, func(j Job) bool { return j.Preempted }) {
		return Job{}, false
	}
	l := p.load()
	applying := slices.ContainsFunc(p.Running, func(j Job) bool { return j.Work == Apply })
	starves := func(j Job) bool {
		return now.Sub(j.QueuedAt) >= Patience && (l.projects[j.Project] == 0 || j.Work == Apply && !applying)
	}
	// Previews may have taken the last slot, which other plans leave free.
	overtakes := func(j Job) bool {
		return now.Sub(j.QueuedAt) >= PreviewPatience && j.Work != Preview && j.Work != Fetch
	}
	if !slices.ContainsFunc(p.Waiting, starves) && !slices.ContainsFunc(p.Waiting, overtakes) {
		return Job{}, false
	}
	for _, plan := range p.pastTheirTurn(l, now) {
		after := p
		after.Free = 1
		after.Running = slices.DeleteFunc(slices.Clone(p.Running), func(j Job) bool { return j.ID == plan.ID })
		after.Served = p.servedLast(plan.Project, now)
		after.Waiting = append(slices.Clip(p.Waiting), Job{
			ID: plan.ID, Project: plan.Project, Work: plan.Work, Priority: plan.Priority, QueuedAt: now,
		})
		next, found := after.Next()
		if found && (plan.Work == Preview && overtakes(next) || starves(next) && plan.pastFullTurn(l, now)) {
			return plan, true
		}
	}
	return Job{}, false
}

// pastTheirTurn lists the plans that may be preempted. The project with the most slots comes first, and within a
// project the plan that would lose the least work.
func (p Pool) pastTheirTurn(l load, now time.Time) []Job {
	plans := slices.DeleteFunc(slices.Clone(p.Running), func(j Job) bool {
		pastShortTurn := j.Work == Preview && (j.EarlierTries == 0 || j.hasRunFor(previewTurn, now))
		return !j.Preemptible || !pastShortTurn && !j.pastFullTurn(l, now)
	})
	slices.SortFunc(plans, func(a, b Job) int {
		return cmp.Or(cmp.Compare(l.projects[b.Project], l.projects[a.Project]), b.ClaimedAt.Compare(a.ClaimedAt))
	})
	return plans
}

func (j Job) pastFullTurn(l load, now time.Time) bool {
	if l.projects[j.Project] > 1 {
		return j.hasRunFor(extraTurn, now)
	}
	return j.hasRunFor(soleTurn, now)
}

// hasRunFor reports whether the job has had its slot for a turn, which doubles with every try.
func (j Job) hasRunFor(turn time.Duration, now time.Time) bool {
	return now.Sub(j.ClaimedAt) >= turn<<min(j.EarlierTries, 16)
}

// servedLast returns a copy of Served in which the project has just been served, and so is last in line.
func (p Pool) servedLast(project string, now time.Time) map[string]time.Time {
	served := map[string]time.Time{}
	maps.Copy(served, p.Served)
	served[project] = now
	return served
}

// Preemptible reports whether a job of this work can be told to give its slot up. Only a speculative plan that is
// under way can, since it changes nothing and can simply begin again.
func (w Work) Preemptible(planning bool) bool { return (w == Speculative || w == Preview) && planning }

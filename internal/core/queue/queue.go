// Package queue decides which waiting job gets a pool's free slot, and which plan must give its slot up.
package queue

import (
	"cmp"
	"slices"
	"time"
)

// Priority orders a project's jobs. Lower goes first.
type Priority int

// The priorities. A scheduled check yields to every other job of its pool, and counts against no project.
const (
	ForPerson Priority = iota
	Background
	ScheduledCheck
)

// Work is what a job does, as far as that matters for sharing slots.
type Work string

// The kinds of work.
const (
	// Apply changes infrastructure or moves state.
	Apply Work = "apply"
	// Plan is a plan that may be applied, or a module's tests.
	Plan Work = "plan"
	// Speculative takes no lock and changes nothing, so it can be stopped and begun again.
	Speculative Work = "speculative"
	// Preview is speculative too, but comes in large numbers. It may fill a pool, since it yields to all else.
	Preview Work = "preview"
	// Fetch looks for a new revision of a source.
	Fetch Work = "fetch"
)

// Job is a job that waits for a slot, or has one.
type Job struct {
	ID string
	// Project is the project whose share of slots the job uses. An organization's fetches have a share of their own.
	Project  string
	Work     Work
	Priority Priority
	QueuedAt time.Time
	// ClaimedAt is when the job got its slot, and EarlierTries is how many times it had a slot before.
	ClaimedAt    time.Time
	EarlierTries int
	// Preemptible says that the job can be told to give up its slot, and Preempted that it has been told.
	Preemptible, Preempted bool
}

// Pool is one pool at one moment, without its scheduled checks.
type Pool struct {
	// Waiting holds at least the first job of each project for each kind of work.
	Waiting []Job
	Running []Job
	// Free counts the idle slots of the live workers.
	Free int
	// Served says when each project last got a slot. A project that is missing counts as having waited longest.
	Served map[string]time.Time
}

// load counts running jobs by project, and by project and work.
type load struct {
	projects map[string]int
	lanes    map[lane]int
}

type lane struct {
	project string
	work    Work
}

func (p Pool) load() load {
	l := load{projects: map[string]int{}, lanes: map[lane]int{}}
	for _, j := range p.Running {
		l.projects[j.Project]++
		l.lanes[lane{j.Project, j.Work}]++
	}
	return l
}

// keptFromLastSlot reports whether a job must leave the pool's last free slot to applies and to other projects.
func (l load) keptFromLastSlot(j Job) bool {
	return (j.Work == Speculative || j.Work == Plan) && l.lanes[lane{j.Project, j.Work}] > 0
}

// yields reports whether a job is a preview's, and its project has other work waiting. It then leaves even a slot that
// this work may not have, so that the next slot to come free is not the pool's last.
func (p Pool) yields(j Job) bool {
	isOtherWork := func(other Job) bool { return other.Project == j.Project && other.Work != Preview }
	return j.Work == Preview && slices.ContainsFunc(p.Waiting, isOtherWork)
}

// Next returns the job that gets a free slot, if any job may have it. The job comes from the project with the fewest
// running jobs. Projects that have equally many take turns.
func (p Pool) Next() (Job, bool) {
	l := p.load()
	allowed := slices.DeleteFunc(slices.Clone(p.Waiting), func(j Job) bool {
		return p.Free <= 1 && l.keptFromLastSlot(j) || p.yields(j)
	})
	if len(allowed) == 0 {
		return Job{}, false
	}
	next := slices.MinFunc(allowed, func(a, b Job) int {
		return cmp.Or(
			cmp.Compare(l.projects[a.Project], l.projects[b.Project]),
			p.Served[a.Project].Compare(p.Served[b.Project]),
			cmp.Compare(a.Priority, b.Priority),
			a.QueuedAt.Compare(b.QueuedAt),
		)
	})
	// Applies go first, because an approved plan goes stale while it waits, and keeps its workspace locked.
	apply := slices.IndexFunc(allowed, func(j Job) bool { return j.Project == next.Project && j.Work == Apply })
	if next.Work == Speculative && apply >= 0 {
		return allowed[apply], true
	}
	return next, true
}

// Wait is why a job has no slot yet.
type Wait int

// The reasons.
const (
	// NoWait means that there is a slot for the job, which a worker is about to fill.
	NoWait Wait = iota
	PoolFull
	LastSlotKept
)

// Why says why a queued job waits.
func (p Pool) Why(j Job) Wait {
	switch {
	case p.Free == 0:
		return PoolFull
	case p.Free == 1 && p.load().keptFromLastSlot(j):
		return LastSlotKept
	}
	return NoWait
}

// RunningFor counts a project's jobs that have a slot.
func (p Pool) RunningFor(project string) int { return p.load().projects[project] }

// Capacity counts an organization's runs that wait for a worker, and those that a worker has taken.
type Capacity struct{ Queued, Running int }

package views

import (
	"fmt"
	"slices"

	"furrow/internal/core/queue"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// FreeSlots counts the idle slots of a pool's live workers, except those that are named.
func FreeSlots(env *usecase.Env, tx *store.Tx, poolID string, except ...string) (int, error) {
	workers, err := tx.Workers(poolID, env.LeaseTime)
	if err != nil {
		return 0, fmt.Errorf("read the workers: %w", err)
	}
	free := 0
	for _, w := range workers {
		if w.Live(env.Now()) && w.Protocol >= protocol.WorkerProtocol && !slices.Contains(except, w.Name) {
			free += max(w.Slots-w.Busy, 0)
		}
	}
	return free, nil
}

// WhyQueued says why a run has no slot. It returns "" if the run wants none, or is about to get one.
func WhyQueued(env *usecase.Env, tx *store.Tx, runID string) (string, error) {
	job, err := usecase.Optional(tx.QueuedJobOf(runID))
	if err != nil || job == nil || job.Priority == queue.ScheduledCheck {
		return "", err
	}
	var p queue.Pool
	p.Free, err = FreeSlots(env, tx, job.Pool)
	if err != nil {
		return "", err
	}
	p.Running, err = tx.RunningJobs(job.Pool)
	if err != nil {
		return "", fmt.Errorf("read the running jobs: %w", err)
	}
	own := p.RunningFor(job.Project)
	switch p.Why(job.InQueue()) {
	case queue.PoolFull:
		return fmt.Sprintf("No worker of its pool has a free slot, and its project has %d in use. "+
			"The next free slot goes to the project that has the fewest.", own), nil
	case queue.LastSlotKept:
		return fmt.Sprintf("Its pool's last free slot is kept for applies and for other projects. "+
			"Its own project has %d in use; it begins when a running job ends.", own), nil
	case queue.NoWait:
	}
	return "", nil
}

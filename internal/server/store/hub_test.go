package store

import (
	"testing"

	"furrow/internal/core/queue"
)

func TestAJobWakesOneWorkerOfItsPool(t *testing.T) {
	eachStore(t, func(f fixture) {
		a, stopA := f.WatchJobs("p", "a")
		b, stopB := f.WatchJobs("p", "b with spaces")
		other, stopOther := f.WatchJobs("q", "a")
		defer stopB()
		defer stopOther()
		add := func(j Job) { f.do(func(tx *Tx) error { return tx.QueueJob(j, now, nil) }) }

		add(Job{SubjectID: "run", Pool: "p"})
		f.want("woken by a run", []int{len(a) + len(b), len(other)}, "[1 0]")
		select {
		case <-a:
		case <-b:
		default:
		}
		add(Job{SubjectID: "replay", Pool: "p", Priority: queue.ScheduledCheck, Affinity: "a"})
		f.want("woken by a check with an affinity", []int{len(a), len(b), len(other)}, "[1 0 0]")
		stopA()
		f.want("woken when a worker leaves its turn unused", len(b), 1)
	})
}

package store

import "testing"

func TestAJobWakesOneWorkerOfItsPool(t *testing.T) {
	eachStore(t, func(f fixture) {
		a, stopA := f.WatchJobs("p", "a")
		b, stopB := f.WatchJobs("p", "b with spaces")
		other, stopOther := f.WatchJobs("q", "a")
		defer stopB()
		defer stopOther()
		queue := func(j Job) { f.do(func(tx *Tx) error { return tx.QueueJob(j, now, nil) }) }

		queue(Job{SubjectID: "run", Pool: "p"})
		f.want("woken by a run", []int{len(a) + len(b), len(other)}, "[1 0]")
		select {
		case <-a:
		case <-b:
		default:
		}
		queue(Job{SubjectID: "replay", Pool: "p", Priority: ScheduledCheck, SteeredTo: "a"})
		f.want("woken by a steered check", []int{len(a), len(b), len(other)}, "[1 0 0]")
		stopA()
		f.want("woken when a worker leaves its turn unused", len(b), 1)
	})
}

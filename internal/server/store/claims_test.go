package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"furrow/internal/core/queue"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

func TestEachLaneGivesItsJobsByPriorityThenAge(t *testing.T) {
	eachStore(t, func(f fixture) {
		priorities := []queue.Priority{queue.ScheduledCheck, queue.Background, queue.ForPerson, queue.Background}
		for i, priority := range append(priorities, queue.Background) {
			job := Job{Kind: protocol.JobPlan, SubjectID: fmt.Sprint("run", i), Priority: priority, Work: queue.Plan}
			job.Project = fmt.Sprint("project", i/len(priorities))
			f.do(func(tx *Tx) error { return tx.QueueJob(job, now.Add(time.Duration(-i)*time.Second), nil) })
		}
		lease := func(tx *Tx, job *Job) (string, error) {
			job.Status, job.ExpiresAt = JobClaimed, now.Add(time.Minute)
			return job.SubjectID, tx.LeaseJob(job)
		}
		for _, want := range []string{"[run2 run4]", "[run3]", "[run1]"} {
			var heads []string
			f.do(func(tx *Tx) error {
				_, err := tx.LockOldestCheck(CheckFilter{})
				f.want("the check while others wait", err, ErrNotFound)
				waiting, err := tx.WaitingJobs("")
				testenv.Must(f.t, err)
				for _, head := range waiting {
					job, err := tx.LockQueuedJob(head.ID)
					testenv.Must(f.t, err)
					subject, err := lease(tx, job)
					testenv.Must(f.t, err)
					heads = append(heads, subject)
				}
				return nil
			})
			slices.Sort(heads)
			f.want("the heads", heads, want)
		}
		f.do(func(tx *Tx) error {
			check, err := tx.LockOldestCheck(CheckFilter{})
			testenv.Must(f.t, err)
			subject, err := lease(tx, check.Job)
			f.want("the check", subject, "run0")
			return err
		})
		for at, want := range map[time.Duration]int{time.Minute - time.Millisecond: 0, time.Minute: 5} {
			f.want("expired", len(get(f, func(tx *Tx) ([]*Job, error) { return tx.ExpiredJobs(now.Add(at)) })), want)
		}
	})
}

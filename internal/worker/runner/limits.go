package runner

import (
	"fmt"
	"time"
)

// leftoverGrace is how long the programs that a job has left running have to end by themselves.
const leftoverGrace = 2 * time.Second

// beginLimits gives the job a group for all that it starts, and watches it.
// alone says that this process does nothing but the job.
func (j *engineSession) beginLimits(alone bool) error {
	j.group = j.spool.Settings.Limits.NewGroup()
	j.progress.Group = j.group.ID()
	j.watch = j.group.Watch(j.interrupt)
	if alone {
		return j.group.ClaimDescendants()
	}
	return nil
}

// resumeLimits finds the processes of a job whose runner has died, and watches them.
func (j *orphanedJob) resumeLimits() {
	if j.progress.Group == 0 {
		return
	}
	var engines []int
	for _, record := range j.records() {
		if record.Alive() {
			engines = append(engines, record.PID())
		}
	}
	j.group = j.spool.Settings.Limits.Resume(j.progress.Group, engines...)
	j.watch = j.group.Watch(j.interrupt)
	// Without the lock, the directories are another job's by now.
	if j.workLock != nil && j.progress.Temp != "" {
		j.watch.AddDirs(string(j.progress.Work), j.progress.Temp)
	}
}

// endProcesses ends whatever the job has left running, and returns how many processes that was.
func (j *engineSession) endProcesses() int {
	defer j.watch.Stop()
	return j.group.End(leftoverGrace)
}

// stoppedBy tells the user which limit the job has passed.
func (j *engineSession) stoppedBy(exceeded error) string {
	return fmt.Sprintf("The %s was interrupted because %v.", j.spool.Job.Kind, exceeded)
}

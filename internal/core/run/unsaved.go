package run

import "slices"

// JobChange is what must become of a run's job.
type JobChange int

// The changes to a job.
const (
	// KeepJob leaves the job as it is, or the run without a job.
	KeepJob JobChange = iota
	// QueueJob queues a job for the phase that the run waits for, in place of any other.
	QueueJob
	DropJob
)

// Unsaved is what the server must do about the changes to a run since it was read. Each method that changes a run
// records that here. Code that sets a field directly must also call such a method in the same transaction.
type Unsaved struct {
	// Save says that the run must be stored.
	Save bool
	Job  JobChange
	// Ended says that the run has ended.
	Ended bool
	// SetTaskTimer says that TasksDue may have changed.
	SetTaskTimer bool
	// LogStages are the stages that have a new status, which the log must tell.
	LogStages []StageName
	// OpenLog is the phase whose log was open before the first change, and so the log that readers are following.
	OpenLog Phase
	// Logged is a message that the worker has put in the log already.
	Logged string
}

// TakeUnsaved returns what is to be done, and forgets it.
func (r *Run) TakeUnsaved() Unsaved {
	unsaved := r.unsaved
	r.unsaved = Unsaved{}
	return unsaved
}

// NoteLogged records that the log has the message already, so that the run's end does not repeat it.
func (r *Run) NoteLogged(message string) { r.unsaved.Logged = message }

// Requeue asks for a new job for a queued run, whose worker gave the job up before starting it.
func (r *Run) Requeue() { r.unsaved.Job = QueueJob }

// changed records that the run must be stored. It must be called before the status changes.
func (r *Run) changed() {
	if !r.unsaved.Save {
		r.unsaved.Save = true
		r.unsaved.OpenLog = r.OpenPhase()
	}
}

// stageMoved records that a stage has a new status.
func (r *Run) stageMoved(s *Stage) {
	if !slices.Contains(r.unsaved.LogStages, s.Name) {
		r.unsaved.LogStages = append(r.unsaved.LogStages, s.Name)
	}
}

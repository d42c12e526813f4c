package run

import (
	"cmp"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
)

const (
	// MaxTaskTime is the longest that a task may take, however often it reports progress.
	MaxTaskTime = time.Hour
	// MaxTaskCalls is how often a request is sent to a task that does not accept it.
	MaxTaskCalls = 6
	// callTime is how long one server has to make a call before another may.
	callTime = 30 * time.Second
)

// TaskRef names one of a run's task results.
type TaskRef struct {
	Stage StageName
	Index int
}

// Task returns a task result, or nil if the run has no such task.
func (r *Run) Task(ref TaskRef) *TaskResult {
	if s := r.Stage(ref.Stage); s != nil && 0 <= ref.Index && ref.Index < len(s.Tasks) {
		return &s.Tasks[ref.Index]
	}
	return nil
}

// changeTask changes a running task, and draws the consequences.
func (r *Run) changeTask(ref TaskRef, now time.Time, change func(*Stage, *TaskResult)) error {
	if t := r.Task(ref); t == nil || t.Status != StageRunning {
		return fault.New(fault.Conflict, "the task is not running")
	}
	s := r.editStage(ref.Stage)
	change(s, &s.Tasks[ref.Index])
	r.conclude(s, now)
	return nil
}

// ReportTask records a task's callback. With StageRunning, the task's timeout begins again.
func (r *Run) ReportTask(ref TaskRef, status Verdict, message, url string, now time.Time) error {
	if err := fault.OneOf(cmp.Or(status, "none"), StageRunning, StagePassed, StageFailed); err != nil {
		return fault.New(fault.Invalid, "status: %v", err)
	}
	return r.changeTask(ref, now, func(s *Stage, t *TaskResult) {
		t.URL = cmp.Or(url, t.URL)
		if status != StageRunning {
			t.end(status, message, now)
			return
		}
		t.Message = OneLine(message)
		t.NextCall = time.Time{}
		t.Deadline = s.StartedAt.Add(min(now.Sub(s.StartedAt)+t.Timeout, MaxTaskTime))
	})
}

// TasksDue returns when ServeTasks has something to do, or zero if it never will.
func (r *Run) TasksDue() (due time.Time) {
	for _, t := range ptr.Deref(r.OpenStage(), Stage{}).Tasks {
		for _, at := range []time.Time{t.NextCall, t.Deadline} {
			if !at.IsZero() && (due.IsZero() || at.Before(due)) {
				due = at
			}
		}
	}
	return due
}

// ServeTasks gives up the tasks whose time is over, and returns those to call now. Nobody else
// is told to call them for a while.
func (r *Run) ServeTasks(now time.Time) (calls []TaskRef) {
	if due := r.TasksDue(); due.IsZero() || due.After(now) {
		return nil
	}
	s := r.editStage(r.OpenStage().Name)
	for i := range s.Tasks {
		switch t := &s.Tasks[i]; {
		case t.Status != StageRunning:
		case !now.Before(t.Deadline):
			t.end(StageErrored, "No result came in time (timeout "+t.Timeout.String()+"). "+t.Message, now)
		case !t.NextCall.IsZero() && !now.Before(t.NextCall):
			t.Calls++
			t.NextCall = now.Add(callTime).UTC()
			calls = append(calls, TaskRef{s.Name, i})
		}
	}
	r.conclude(s, now)
	return calls
}

// CalledTask records how sending a task's request went. A refusal, unlike another failure, is not tried again.
func (r *Run) CalledTask(ref TaskRef, failure error, now time.Time) {
	// The callback may have overtaken the answer to the request.
	if t := r.Task(ref); t == nil || t.NextCall.IsZero() {
		return
	}
	_ = r.changeTask(ref, now, func(_ *Stage, t *TaskResult) { // Only a running task has a next call.
		switch {
		case failure == nil:
			t.Message = ""
			t.NextCall = time.Time{}
		case fault.CodeOf(failure) != "" || t.Calls >= MaxTaskCalls:
			t.end(StageErrored, "The task could not be called: "+fault.Message(failure), now)
		default:
			t.Message = OneLine("The last call failed: " + fault.Message(failure))
			t.NextCall = now.Add(time.Second << t.Calls).UTC()
		}
	})
}

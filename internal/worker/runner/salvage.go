package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/engine"
	"furrow/internal/worker/spool"
)

// orphanedJob is a job whose runner has ended, and which the worker finishes.
type orphanedJob struct {
	*engineSession
}

// Salvage finishes what a runner has left undone, and returns the job's result. The caller holds the
// spool's lock. If the runner died, its engine is watched to the end, and stop requests still reach it.
//
// crash says how the runner ended if the caller saw it end, and is empty if the spool was found that way.
// A job that has changed nothing fails in the first case, so that it cannot crash for ever,
// and is given back in the second.
//
// After an error, or once ctx has ended, Salvage can be called again. An error beside a result
// means only that some files could not be written or removed.
func Salvage(ctx context.Context, s *spool.Spool, crash string) (*run.Result, error) {
	session, err := open(s)
	if err != nil {
		return nil, err
	}
	j := &orphanedJob{session}
	defer j.log.Close()
	defer func() { j.workLock.Close() }()

	result, done := s.Result()
	if done {
		return &result, errors.Join(j.retakeWorkDir(ctx), j.cleanUp())
	}
	if j.progress.Began.IsZero() {
		j.progress.Began = time.Now()
	}
	defer j.watchStopRequests(nil)()
	if err := j.retakeWorkDir(ctx); err != nil {
		return nil, err
	}
	j.resumeLimits()
	defer j.group.Leave()
	defer j.watch.Stop()
	result, err = j.takeOver(ctx, crash)
	if err != nil {
		return nil, err
	}
	j.endProcesses()
	// On a full disk the result goes unrecorded, and is still reported: cleaning up may be what makes room.
	return &result, errors.Join(s.Finish(result), j.cleanUp())
}

// retakeWorkDir locks the job's work directory, unless another job has emptied it since.
func (j *orphanedJob) retakeWorkDir(ctx context.Context) error {
	for w := j.progress.Work; w != "" && ctx.Err() == nil; time.Sleep(workPoll) {
		if owner, _ := os.ReadFile(w.LockPath()); string(owner) != j.spool.Dir {
			return nil
		}
		lock, owner, err := w.TryLock()
		if err == nil && owner == j.spool.Dir {
			j.workLock = lock
			return nil
		} else if err == nil {
			lock.Close()
		} else if !errors.Is(err, spool.ErrLocked) {
			return err
		}
	}
	return ctx.Err()
}

func (j *engineSession) applied() bool {
	return j.spool.Job.Kind == protocol.JobApply && j.spool.Started()
}

func (j *orphanedJob) takeOver(ctx context.Context, crash string) (run.Result, error) {
	if j.applied() {
		return newApplyJob(j.engineSession).takeOverApply(ctx)
	}
	if j.spool.Job.Kind == protocol.JobTest && j.spool.Started() {
		return newTestJob(j.engineSession).takeOverTests(ctx)
	}
	// Nobody will use what these engines make, but they may hold a backend's lock.
	now := make(chan struct{})
	close(now)
	for _, record := range j.records() {
		if err := record.Adopt(ctx, engine.Watch{Interrupt: now, Kill: j.kill, Grace: otherGrace}); err != nil {
			return run.Result{}, err
		}
	}
	locks := &stateLocks{j.engineSession}
	locks.releaseStaleStateLock(planCall)
	switch {
	case j.spool.Started():
		return j.conclude(errors.New("the runner died during the migration; the source is untouched, so migrate again")), nil
	case crash != "":
		return j.conclude(fmt.Errorf("the runner died before it had changed anything: %s", crash)), nil
	}
	return run.Result{Outcome: run.Abandoned, Message: "The worker was restarted."}, nil
}

// linesLogged counts the lines of the apply's output that are in the log already.
func (j *engineSession) linesLogged() (int, error) {
	log, err := os.ReadFile(j.spool.LogPath())
	return bytes.Count(log[min(int(j.progress.LogStart), len(log)):], []byte("\n")), err
}

// rescue copies into the spool the state that a dead apply left in its work directory.
func (j *stateSaver) rescue() error {
	if !j.applied() {
		return nil
	}
	return j.saveLastState(j.snapshots())
}

package runner

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const (
	lockRefusal = "Error acquiring the state lock"
	// An approved plan waits this long for a lock, since a new plan would need approval again.
	lockPatience = 5 * time.Minute
	lockPoll     = 3 * time.Second
)

// stalePlan matches the engine's refusal of a plan whose state has been written since.
var stalePlan = regexp.MustCompile(`Saved plan is stale|Saved plan does not match the given state`)

// stateLocks deals with locks on the state in the user's own backend: it waits for those of others, and
// releases one that the job's own dead engine has left.
type stateLocks struct {
	*engineSession
}

// lockedBy says who holds a lock. The pg backend describes the attempt instead of the holder.
func (j *stateLocks) lockedBy(lock stateLock) string {
	if j.Inputs.Backend.Type == "pg" {
		return fmt.Sprintf("The state in %s is locked by another process.", j.Inputs.Backend)
	}
	return fmt.Sprintf("The state in %s is locked by %s, since %s (lock %s).",
		j.Inputs.Backend, lock.who, lock.created.UTC().Format(time.RFC3339), lock.id)
}

func (j *stateLocks) lockedOut(lock stateLock) error {
	j.result.StateLocked = true
	return errors.New(
		j.lockedBy(lock) + " Furrow waits for that lock, and never breaks it. " +
			"If its holder is dead, free it with the engine's force-unlock.",
	)
}

// explainLock names the holder of the lock, if that is why a call failed.
// The engine begins with the same words when it may not take a lock at all, and that error stands.
func (j *stateLocks) explainLock(err error) error {
	if !strings.Contains(err.Error(), lockRefusal) {
		return err
	}
	lock, locked := j.probeLock(j.ctx, "probe-holder")
	if !locked {
		return err
	}
	return j.lockedOut(lock)
}

// awaitLock waits, before an apply, while somebody else holds the lock of the user's own backend.
// The engine's -lock-timeout would not say who, and releaseStaleStateLock relies on an engine that never waits.
func (j *stateLocks) awaitLock() error {
	if j.Inputs.Backend.Hosted() {
		return nil
	}
	deadline := time.Now().Add(lockPatience)
	for try := 1; ; try++ {
		lock, locked := j.probeLock(j.ctx, fmt.Sprintf("await-lock-%d", try))
		switch {
		case !locked:
			return nil
		case time.Now().After(deadline):
			return j.lockedOut(lock)
		case try == 1:
			j.say("%s Waiting up to %s for it.", j.lockedBy(lock), lockPatience)
		}
		select {
		case <-j.ctx.Done():
			return context.Cause(j.ctx)
		case <-time.After(lockPoll):
		}
	}
}

// afterApplying marks the result Untouched if the apply changed nothing, because the state was locked or had changed.
// applyErr is how the apply ended.
func (j *applyJob) afterApplying(applyErr error) error {
	if applyErr == nil || j.Inputs.Backend.Hosted() {
		return applyErr
	}
	if !j.spool.Started() {
		j.result.Untouched = true
		return applyErr
	}
	refusal, ok := errors.AsType[*failure](applyErr)
	switch {
	case !ok:
		return applyErr
	case stalePlan.MatchString(refusal.message):
		j.result.Untouched = true
		return fmt.Errorf("the plan is stale: something else wrote the state in %s after it was made, so nothing was applied",
			j.Inputs.Backend)
	case strings.HasPrefix(refusal.message, lockRefusal):
		j.result.Untouched = true
		return j.locks.explainLock(applyErr)
	}
	return applyErr
}

package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/spool"
	"furrow/internal/worker/workdir"
)

// These are the runner's own files in a work directory.
const (
	stateDir = "state"
	planFile = "plan"
	varFile  = "variables.tfvars.json"
	// priorFile is the state that the plan started from, where that is known.
	priorFile = "prior.tfstate"
	// originFile holds the path at which the plan was made.
	originFile  = "origin"
	pluginCache = "plugin-cache"
)

// files is the way into the work directory once an engine has run there.
func (j *engineSession) files() sandbox.Dir { return sandbox.Dir(j.progress.Work) }

const workPoll = 25 * time.Millisecond

// enterWorkDir gives the job an empty work directory, at the same path from run to run,
// so that path.cwd makes no false drift.
func (j *engineSession) enterWorkDir() error {
	w, err := workdir.ForWorkspace(j.spool.Settings.WorkRoot, j.WorkspaceID)
	if err != nil {
		return err
	}
	for moved := false; ; {
		err := j.take(w)
		switch {
		case err == nil:
			return j.openScratch()
		case !errors.Is(err, spool.ErrLocked):
			return err
		case j.Mode == run.Speculative && !moved:
			w = w + workdir.Dir("."+filepath.Base(j.spool.Dir))
			moved = true
			continue
		}
		select {
		case <-j.ctx.Done():
			return context.Cause(j.ctx)
		case <-time.After(workPoll):
		}
	}
}

func (j *engineSession) take(w workdir.Dir) error {
	lock, err := w.TakeOver(Evict)
	if err != nil {
		return err
	}
	j.workLock = lock
	j.progress.Work = w
	if err := errors.Join(j.saveProgress(), lock.Truncate(0)); err != nil {
		return err
	}
	if _, err := lock.WriteAt([]byte(j.spool.Dir), 0); err != nil {
		return err
	}
	if err := workdir.RemoveAll(string(w)); err != nil {
		return err
	}
	return os.Mkdir(string(w), 0o700)
}

// Evict readies a work directory for deletion after the runner that used it has died.
// Its engine may still be running, and the only copy of its newest state may be there.
func Evict(ownerSpool string) error {
	s, err := spool.Open(ownerSpool)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if _, done := s.Result(); done {
		return nil
	}
	owner, err := open(s)
	if err != nil {
		return err
	}
	defer owner.log.Close()
	for _, record := range owner.records() {
		if record.Alive() {
			return spool.ErrLocked
		}
	}
	return newApplyJob(owner).saver.rescue()
}

// cleanUp removes all that the job has made outside its spool.
func (j *engineSession) cleanUp() error {
	if j.scratch.stopRefresh != nil {
		j.scratch.stopRefresh()
	}
	var err error
	// Release deletes the usual scratch directory. Without the lock, that directory may be another job's by now.
	if j.progress.Temp != j.progress.Work.Temp() {
		err = workdir.RemoveAll(j.progress.Temp)
	}
	if j.workLock != nil {
		for _, code := range j.movedIn {
			code.MoveOut()
		}
		err = errors.Join(err, j.progress.Work.Release(j.workLock))
		j.workLock = nil
	}
	if err != nil {
		return fmt.Errorf("clean up: %w", err)
	}
	if err := os.Remove(j.spool.Path(progressFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

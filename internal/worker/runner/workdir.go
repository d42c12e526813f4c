package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/spool"
)

// workDir holds a run's tree, with our own files beside it. The file of the same name with ".lock"
// added is locked by the job that uses it, and holds the path of that job's spool.
type workDir string

const (
	treeDir   = "tree"
	stateDir  = "state"
	planFile  = "plan"
	varFile   = "variables.tfvars.json"
	cliConfig = "cli.tfrc"
	// priorFile is the state that the plan started from, where that is known.
	priorFile = "prior.tfstate"
	// originFile holds the path at which the plan was made.
	originFile  = "origin"
	pluginCache = "plugin-cache"
)

func (w workDir) path(name ...string) string { return filepath.Join(string(w), filepath.Join(name...)) }

// files is the way into the work directory once an engine has run there.
func (j *job) files() sandbox.Dir { return sandbox.Dir(j.progress.Work) }

func (w workDir) lockPath() string { return string(w) + ".lock" }

const workPoll = 25 * time.Millisecond

// tryLock also returns the spool of the last job that used the directory and has not cleaned up.
func (w workDir) tryLock() (lock *os.File, owner string, err error) {
	if lock, err = spool.TryLock(w.lockPath()); err != nil {
		return nil, "", err
	}
	// The last holder may have deleted the file between our opening and locking it.
	held, err := lock.Stat()
	if named, _ := os.Stat(w.lockPath()); err == nil && !os.SameFile(held, named) {
		err = spool.ErrLocked
	}
	var content []byte
	if err == nil {
		content, err = io.ReadAll(lock)
	}
	if err != nil {
		lock.Close()
		return nil, "", err
	}
	return lock, string(content), nil
}

func usualWorkDir(settings spool.Settings, id string) (workDir, error) {
	if !filepath.IsLocal(id) || filepath.Base(id) != id || id == "." {
		return "", fault.New(fault.Invalid, "%q is not a workspace ID", id)
	}
	// A cleaner of temporary files may have removed the root since the worker started.
	root, err := PrivateDir(settings.WorkRoot)
	return workDir(filepath.Join(root, id)), err
}

// enterWorkDir gives the job an empty work directory, at the same path from run to run,
// so that path.cwd makes no false drift.
func (j *job) enterWorkDir() error {
	w, err := usualWorkDir(j.spool.Settings, j.WorkspaceID)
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
			w, moved = w+workDir("."+filepath.Base(j.spool.Dir)), true
			continue
		}
		select {
		case <-j.ctx.Done():
			return context.Cause(j.ctx)
		case <-time.After(workPoll):
		}
	}
}

func (j *job) take(w workDir) error {
	lock, owner, err := w.tryLock()
	if err != nil {
		return err
	}
	if err := evict(owner); err != nil {
		lock.Close()
		return err
	}
	j.workLock, j.progress.Work = lock, w
	if err := errors.Join(j.saveProgress(), lock.Truncate(0)); err != nil {
		return err
	}
	if _, err := lock.WriteAt([]byte(j.spool.Dir), 0); err != nil {
		return err
	}
	if err := removeAll(string(w)); err != nil {
		return err
	}
	return os.Mkdir(string(w), 0o700)
}

// evict readies a work directory for deletion after the runner that used it has died.
// Its engine may still be running, and the only copy of its newest state may be there.
func evict(ownerSpool string) error {
	if ownerSpool == "" {
		return nil
	}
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
	return owner.rescue()
}

// release deletes the directory and its scratch directory, and gives up its lock.
func (w workDir) release(lock *os.File) error {
	return errors.Join(removeAll(w.temp()), removeAll(string(w)), os.Remove(w.lockPath()), lock.Close())
}

// cleanUp removes all that the job has made outside its spool.
func (j *job) cleanUp() error {
	if j.scratch.stopRefresh != nil {
		j.scratch.stopRefresh()
	}
	var err error
	// The usual scratch directory goes with the lock, since without that it may be another job's by now.
	if j.progress.Temp != j.progress.Work.temp() {
		err = removeAll(j.progress.Temp)
	}
	if j.workLock != nil {
		err = errors.Join(err, j.progress.Work.release(j.workLock))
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

// removeAll removes a tree even if a run has made read-only directories in it.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(dir string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(dir, 0o700) // The second attempt reports what is still in the way.
		}
		return nil
	})
	return os.RemoveAll(path)
}

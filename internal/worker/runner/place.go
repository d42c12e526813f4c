package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/worker/spool"
)

// Place is a workspace's work directory, lent to a job that has no runner.
type Place struct {
	// Work is the directory, which starts empty. Temp is the scratch directory that goes with it.
	Work, Temp string

	settings spool.Settings
	lock     *os.File
}

// Borrow takes the path at which a workspace's plans are made, under the same lock as they do.
// The error is spool.ErrLocked while another job has it.
func Borrow(settings spool.Settings, workspaceID string) (*Place, error) {
	w, err := usualWorkDir(settings, workspaceID)
	if err != nil {
		return nil, err
	}
	lock, owner, err := w.tryLock()
	if err != nil {
		return nil, err
	}
	if err := evict(owner); err != nil {
		lock.Close()
		return nil, err
	}
	p := &Place{Work: string(w), settings: settings, lock: lock}
	if err = errors.Join(lock.Truncate(0), removeAll(p.Work), os.Mkdir(p.Work, 0o700)); err == nil {
		p.Temp, err = w.makeTemp()
	}
	if err != nil {
		return nil, errors.Join(err, p.Release())
	}
	return p, nil
}

// Sweep deletes the places that a killed worker had borrowed, which may hold credentials.
// A runner's directory names its spool in the lock file, and is left for Salvage.
func Sweep(settings spool.Settings) (err error) {
	locks, _ := filepath.Glob(filepath.Join(globQuote.Replace(settings.WorkRoot), "*.lock")) // The pattern is valid.
	for _, path := range locks {
		w := workDir(strings.TrimSuffix(path, ".lock"))
		lock, owner, busy := w.tryLock()
		if busy != nil {
			continue
		}
		if owner != "" {
			lock.Close()
			continue
		}
		err = errors.Join(err, w.release(lock))
	}
	return err
}

// Tree returns where the configuration belongs. It is not made.
func (p *Place) Tree() string { return workDir(p.Work).path(treeDir) }

// Environ returns the environment that a plan made here gives its providers.
func (p *Place) Environ(inputs run.Inputs, workspaceName string) []string {
	return environ(p.settings, inputs, engineWorkspace(inputs.Backend, workspaceName), workDir(p.Work), p.Temp)
}

// Release deletes both directories, and gives up the lock.
func (p *Place) Release() error { return workDir(p.Work).release(p.lock) }

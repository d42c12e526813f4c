package workdir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/worker/runenv"
	"furrow/internal/worker/spool"
)

// Lease is the use of a workspace's work directory by a job that has no runner, such as a replay.
type Lease struct {
	// Work is the directory, which starts empty. Temp is the scratch directory that goes with it.
	Work, Temp string

	settings spool.Settings
	lock     *os.File
}

// Evictor readies for deletion a directory that a dead runner has left, by saving any state in it to that runner's
// spool. It returns spool.ErrLocked while the runner's engine still works there.
type Evictor func(ownerSpool string) error

// Acquire takes the path at which a workspace's plans are made, under the same lock as they do.
// The error is spool.ErrLocked while another job has it.
func Acquire(settings spool.Settings, workspaceID string, evict Evictor) (*Lease, error) {
	w, err := ForWorkspace(settings.WorkRoot, workspaceID)
	if err != nil {
		return nil, err
	}
	lock, err := w.TakeOver(evict)
	if err != nil {
		return nil, err
	}
	lease := &Lease{Work: string(w), settings: settings, lock: lock}
	err = errors.Join(lock.Truncate(0), RemoveAll(lease.Work), os.Mkdir(lease.Work, 0o700))
	if err == nil {
		lease.Temp, err = w.MakeTemp()
	}
	if err != nil {
		return nil, errors.Join(err, lease.Release())
	}
	return lease, nil
}

// TakeOver locks the directory, and evicts its last owner if that one died. The caller may then empty it.
func (w Dir) TakeOver(evict Evictor) (*os.File, error) {
	lock, owner, err := w.TryLock()
	if err != nil {
		return nil, err
	}
	if owner == "" {
		return lock, nil
	}
	if err := evict(owner); err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

// Tree returns where the configuration belongs. It is not made.
func (l *Lease) Tree() string { return Dir(l.Work).Path(Tree) }

// Environ returns the environment that a plan made here gives its providers.
func (l *Lease) Environ(inputs run.Inputs, workspaceName string) []string {
	workspace := inputs.Backend.EngineWorkspace(workspaceName)
	return runenv.ForEngine(l.settings.Environ, inputs, workspace, Dir(l.Work).Path(CLIConfig), l.Temp)
}

// Release deletes both directories, and gives up the lock.
func (l *Lease) Release() error { return Dir(l.Work).Release(l.lock) }

// Sweep deletes the directories that a killed worker had leased, which may hold credentials.
// A runner's directory names its spool in the lock file, and is left for that job to be salvaged.
func Sweep(workRoot string) (err error) {
	entries, _ := os.ReadDir(workRoot) // A root that is missing holds nothing.
	for _, entry := range entries {
		name, isLock := strings.CutSuffix(entry.Name(), lockSuffix)
		if !isLock || name == "" {
			continue
		}
		w := Dir(filepath.Join(workRoot, name))
		lock, owner, busy := w.TryLock()
		if busy != nil {
			continue
		}
		if owner != "" {
			lock.Close()
			continue
		}
		err = errors.Join(err, w.Release(lock))
	}
	return err
}

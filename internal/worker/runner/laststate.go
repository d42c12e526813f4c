package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"furrow/internal/disk"
	"furrow/internal/protocol"
	"furrow/internal/worker/spool"
)

// roomPatience is how long an apply that has ended waits for room, if what it reserved was too little.
const roomPatience = 10 * time.Minute

// stateSaver gets an apply's state into the spool, even after a crash or on a full disk.
type stateSaver struct {
	*engineSession
	disks *diskGuard
}

// secureState saves the last state of an apply whose engine has ended, and waits for room if it must.
func (j *stateSaver) secureState(snapshots *snapshots, reserved *room) error {
	j.disks.noteFullDisks(reserved.stateSize)
	reserved.release()
	err := j.whileDiskIsFull(func() error { return j.saveLastState(snapshots) })
	if err != nil {
		return j.keepWorkDir(err)
	}
	if !j.Inputs.Backend.Hosted() && !j.hasErroredState() {
		// The state is read back next, and that fails by itself if there is still no room.
		_ = j.whileDiskIsFull(func() error { return disk.Require(j.spool.Dir, reserved.stateSize) })
	}
	return nil
}

// whileDiskIsFull repeats a step until it has room, the job is killed, its worker shuts down, or patience ends.
func (j *stateSaver) whileDiskIsFull(step func() error) error {
	err := step()
	if disk.Full(err) {
		j.say("The worker's disk is full. Waiting for room, to record the state.")
	}
	giveUp := time.After(roomPatience)
	for disk.Full(err) && !errors.Is(context.Cause(j.ctx), errShutdown) {
		select {
		case <-j.kill:
			return err
		case <-giveUp:
			return err
		case <-time.After(tendEvery):
			err = step()
		}
	}
	return err
}

// saveLastState copies into the spool the newest whole state that the engine has left anywhere. It can be repeated.
func (j *stateSaver) saveLastState(snapshots *snapshots) error {
	last, err := j.erroredState()
	if err != nil {
		return errors.Join(err, snapshots.finish())
	}
	if last.raw == nil {
		return snapshots.finish()
	}
	if snapshots.continues(last) {
		return snapshots.rescue(last)
	}
	return errors.Join(j.spool.SaveLast(protocol.ErroredState, last.raw), snapshots.finish())
}

// erroredState returns the state that the engine could not give its backend: from errored.tfstate,
// or from its output if that file is empty or cut short.
func (j *stateSaver) erroredState() (stateFile, error) {
	raw, err := j.files().ReadFile(filepath.Join(j.progress.Root, erroredFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return stateFile{}, err
	}
	last, _ := parseState(raw)
	if last.raw != nil {
		return last, nil
	}
	raw, err = j.record(applyCall).DumpedState()
	last, _ = parseState(raw)
	return last, err
}

func (j *stateSaver) hasErroredState() bool {
	_, err := os.Stat(j.spool.Output(protocol.ErroredState))
	return err == nil
}

// keepWorkDir saves from deletion the only copy of a state that the spool would not take, and says where that is.
func (j *stateSaver) keepWorkDir(cause error) error {
	problem := fmt.Sprintf("The newest state could not be saved (%v).", cause)
	file := filepath.Join(j.progress.Root, erroredFile)
	if !j.mayHoldState(file) {
		if kept := j.keepDumpedState(); kept != "" {
			return &loss{
				fmt.Sprintf("%s It is on the worker: `grep -a 'Emergency state dump' %s | jq .state` prints it, "+
					"and the engine's `state push` restores it.", problem, kept),
			}
		}
		file = j.statePath()
	}
	if !j.mayHoldState(file) {
		return &loss{problem + " No whole copy of it is left on the worker."}
	}
	w := string(j.progress.Work)
	kept := w + ".unsaved-" + filepath.Base(j.spool.Dir)
	if os.Rename(w, kept) == nil {
		_ = spool.Sync(filepath.Dir(w)) // The rename holds without the sync, unless the power fails.
		file = kept + file[len(w):]
	} else {
		j.workLock.Close()
		j.workLock = nil
	}
	return &loss{fmt.Sprintf("%s It is on the worker; restore it with the engine's `state push %s`.", problem, file)}
}

// mayHoldState is false for a file that is absent, empty or cut short. One that cannot be read now may be whole.
func (j *stateSaver) mayHoldState(path string) bool {
	raw, err := j.files().ReadFile(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	found, _ := parseState(raw)
	return found.raw != nil
}

// keepDumpedState gives the engine's output a name outside the spool, if it holds the state, and returns that name.
func (j *stateSaver) keepDumpedState() string {
	record := j.record(applyCall)
	if raw, _ := record.DumpedState(); raw == nil {
		return ""
	}
	dir := filepath.Join(j.spool.Settings.DataDir, "unsaved")
	if os.MkdirAll(dir, 0o700) != nil {
		dir = j.spool.Settings.DataDir // On a full disk, a hard link may fit where a directory does not.
	}
	kept := filepath.Join(dir, filepath.Base(j.spool.Dir)+".output")
	if err := os.Link(record.OutputPath(), kept); err != nil && !errors.Is(err, fs.ErrExist) {
		return ""
	}
	return kept
}

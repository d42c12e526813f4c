package runner

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"furrow/internal/disk"
)

// room is what an apply has set aside on the worker's disks.
//
// No room can be tied to the engine's state file or to errored.tfstate, because the engine truncates both.
// For those there is ballast, which is given back when the disk fills, and which another writer may take first.
// If both fail, the engine prints the state. Its output and the spool's spare files own their blocks,
// so that way to the server stays open whatever others write.
type room struct {
	job *diskGuard
	// stateSize is a generous guess at the size of the state after the apply.
	stateSize   int64
	output, log *disk.Reservation
	ballast     []io.Closer
	// due is when tend may act again.
	due time.Time
}

const (
	// logRoom is kept ahead of the output and of the log.
	logRoom = 512 << 10
	// The ballast is given back in parts, a tendEvery apart, because what fills a disk usually stops once it has.
	ballastParts = 2
	tendEvery    = 500 * time.Millisecond
)

// diskGuard reserves room for an apply's state, and notices when a disk fills.
type diskGuard struct {
	*engineSession
}

// reserveRoom comes before the apply is marked, so a failure has changed nothing.
func (j *diskGuard) reserveRoom() (*room, error) {
	r := &room{job: j, stateSize: j.expectedStateSize(), log: &disk.Reservation{Path: j.spool.LogPath()}}
	err := r.reserve()
	if err == nil {
		return r, nil
	}
	r.release()
	if !disk.Full(err) {
		return nil, fmt.Errorf("reserve room for the state: %w", err)
	}
	needed := (2+2*ballastParts)*r.stateSize + 3*logRoom
	return nil, fmt.Errorf("the apply was not started, and nothing was changed: "+
		"the worker's disk is too full to reserve %s for its state. "+
		"Free some room under %s and %s (%w)", humanize.IBytes(
		uint64(needed),
	), j.spool.Settings.DataDir, j.spool.Settings.WorkRoot, err)
}

func (r *room) reserve() (err error) {
	j := r.job
	if err := r.log.Keep(logRoom); err != nil {
		return err
	}
	r.output, err = j.record(applyCall).ReserveOutput(r.stateSize + logRoom)
	if err != nil {
		return err
	}
	if err := j.spool.Reserve(r.stateSize); err != nil {
		return err
	}
	for range ballastParts {
		// The engine writes a backup beside its state.
		part, err := disk.Ballast(j.spool.Settings.WorkRoot, 2*r.stateSize)
		if err != nil {
			return err
		}
		r.ballast = append(r.ballast, part)
	}
	return nil
}

// expectedStateSize adds to the prior state a multiple of the planned changes, which are packed, and lack what only the
// apply learns.
func (j *diskGuard) expectedStateSize() int64 {
	const least, growth = 512 << 10, 4
	file, err := j.files().Open(j.progress.Work.Path(planFile))
	if err != nil {
		return least // The engine will say what is wrong with the plan.
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return least
	}
	plan, err := zip.NewReader(file, info.Size())
	if err != nil {
		// An encrypted plan shows only its compressed size.
		return least + growth*growth*info.Size()
	}
	size := int64(least)
	for _, entry := range plan.File {
		switch entry.Name {
		case "tfstate":
			size += int64(entry.UncompressedSize64)
		case "tfplan":
			size += growth * int64(entry.UncompressedSize64)
		}
	}
	return size
}

// tend keeps the reservations ahead of the output, and gives ballast back when the engine is short of room.
func (r *room) tend() {
	short := r.job.noteFullDisks(r.stateSize)
	if time.Now().Before(r.due) {
		return
	}
	if !short {
		// After a failure, what was reserved before is still there.
		_, _ = r.output.Keep(r.stateSize+logRoom), r.log.Keep(logRoom)
		return
	}
	r.due = time.Now().Add(tendEvery)
	if len(r.ballast) > 0 && disk.Require(r.job.spool.Settings.WorkRoot, r.stateSize) != nil {
		r.ballast[0].Close()
		r.ballast = r.ballast[1:]
	}
}

// release gives back the ballast. The rest goes with the spool.
func (r *room) release() {
	for _, part := range r.ballast {
		part.Close()
	}
	r.ballast = nil
}

// watchedDisk is a directory that an apply writes to, and the file in the spool that says its disk has been full.
type watchedDisk struct{ dir, marker string }

func (j *diskGuard) watchedDisks() []watchedDisk {
	return []watchedDisk{
		{j.spool.Settings.WorkRoot, j.spool.Path("work-root-was-full")},
		{j.spool.Settings.DataDir, j.spool.Path("data-was-full")},
	}
}

// noteFullDisks reports whether a disk has less than that free, and leaves a note that outlasts the runner.
func (j *diskGuard) noteFullDisks(size int64) (short bool) {
	for _, watched := range j.watchedDisks() {
		if disk.Require(watched.dir, size) != nil {
			short = true
			_ = os.WriteFile(watched.marker, nil, 0o600) // An empty file needs no room, and is only for the message.
		}
	}
	return short
}

// blameDisk names the disk in the error of an apply during which it was full. The engine's own words
// may be lost, or be about whatever failed first.
func (j *diskGuard) blameDisk(err error) error {
	if err == nil {
		return nil
	}
	j.noteFullDisks(logRoom)
	for _, watched := range j.watchedDisks() {
		_, statErr := os.Stat(watched.marker)
		if statErr == nil || disk.Require(watched.dir, logRoom) != nil {
			return j.prefixed(
				fmt.Sprintf("The worker's disk was full during the apply, under %s; free some room there.", watched.dir),
				err,
			)
		}
	}
	return err
}

// prefixed puts a sentence before an apply's error, and keeps the error's kind.
func (j *engineSession) prefixed(sentence string, err error) error {
	if lost, ok := errors.AsType[*loss](err); ok {
		lost.message = sentence + " " + lost.message
		return lost
	}
	if failed, ok := errors.AsType[*failure](err); ok {
		j.say("\n%s", sentence)
		failed.message = sentence + " " + failed.message
		return failed
	}
	return fmt.Errorf("%s %w", sentence, err)
}

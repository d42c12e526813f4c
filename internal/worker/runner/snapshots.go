package runner

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"time"

	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/spool"
)

// snapshots copies hosted state into the spool as the engine writes it. The engine rewrites its file
// in place, so the file is often empty or partial, and stays so if the engine is killed.
type snapshots struct {
	spool *spool.Spool
	work  sandbox.Dir
	// path is empty if the state is in the user's own backend.
	path string
	// prior is the state before the apply, and saved is the copy in the spool.
	prior, saved stateFile
	seen         fs.FileInfo
	// due is when poll may read the file again.
	due time.Time
	// damaged says that the engine's last write was not a whole state.
	damaged bool
	// unsaved is a version that poll read and could not save. The engine may never write a whole one again.
	unsaved stateFile
	// rescued says that the engine could not write its file, and that its last state was saved from elsewhere.
	rescued bool
}

func (j *stateSaver) snapshots() *snapshots {
	s := &snapshots{
		spool: j.spool,
		work:  j.files(),
		prior: readState(j.files(), j.progress.Work.Path(priorFile)),
		saved: j.savedState(),
	}
	if j.Inputs.Backend.Hosted() {
		s.path = j.statePath()
	}
	return s
}

// savedState returns the newest state in the spool.
func (j *stateSaver) savedState() stateFile {
	return readState(sandbox.Dir(j.spool.Dir), j.spool.Output(protocol.State))
}

// newest returns the last state known to be whole.
func (s *snapshots) newest() stateFile {
	if s.saved.raw != nil {
		return s.saved
	}
	return s.prior
}

// advances reports whether the engine counts next as a new version.
func (s *snapshots) advances(next stateFile) bool {
	last := s.newest()
	return next.raw != nil && (last.raw == nil || next.Lineage != last.Lineage || next.Serial > last.Serial)
}

// save saves the last state of an apply, in the room that was reserved for it if there is no other.
func (s *snapshots) save(next stateFile) error {
	err := s.spool.SaveLast(protocol.State, next.raw)
	if err == nil {
		s.saved = next
	}
	return err
}

// Terraform rewrites the whole file after each resource. To copy every version of a large one would
// take a core from the apply, so poll rests after a copy for a time that grows with its size.
const (
	restPerByte = 250 * time.Millisecond >> 20
	longestRest = 2 * time.Second
)

// poll saves the file if it holds a new version.
func (s *snapshots) poll() {
	if time.Now().Before(s.due) {
		return
	}
	info, err := os.Stat(s.path)
	if err != nil || info.Size() == 0 || spool.Unchanged(s.seen, info) {
		return
	}
	next := readState(s.work, s.path)
	if next.raw == nil {
		return
	}
	if s.advances(next) {
		// After a failure, the next poll tries again, and finish reports it if it lasts.
		if s.spool.Save(protocol.State, next.raw) != nil {
			s.unsaved = next
			return
		}
		s.saved = next
		s.unsaved = stateFile{}
	}
	s.seen = info
	s.due = time.Now().Add(min(time.Duration(len(next.raw))*restPerByte, longestRest))
}

// continues reports whether a state that the engine left outside its file is the latest of the hosted state.
func (s *snapshots) continues(last stateFile) bool {
	known := s.newest()
	if s.path == "" || last.Lineage == "" {
		return false
	}
	if known.raw == nil {
		return true
	}
	serial := last.Serial
	if !last.Encrypted {
		serial++ // As rescue numbers it.
	}
	return last.Lineage == known.Lineage && last.Encrypted == known.Encrypted && serial >= known.Serial
}

// rescue saves a state that the engine left outside its file. Its serial may equal that of the last
// successful write, so it is raised by one.
func (s *snapshots) rescue(last stateFile) (err error) {
	if !last.Encrypted {
		last.Serial++
		last.raw, err = state.Renumber(last.raw, last.Serial, last.Lineage)
		if err != nil {
			return err
		}
	}
	if !bytes.Equal(last.raw, s.saved.raw) {
		err = s.save(last)
	}
	s.rescued = err == nil
	return err
}

// finish saves the file as the engine left it.
func (s *snapshots) finish() error {
	if s.path == "" {
		return nil
	}
	raw, err := s.work.ReadFile(s.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	next, _ := parseState(raw)
	switch {
	case next.raw == nil:
		s.damaged = len(raw) > 0 || s.newest().raw != nil
		if s.advances(s.unsaved) {
			return s.save(s.unsaved)
		}
		return nil
	case s.advances(next):
		return s.save(next)
	case s.saved.raw == nil || next.Serial < s.saved.Serial || bytes.Equal(raw, s.saved.raw):
		return nil
	}
	// The engine raises the serial only while the state differs from the one that it first read. So after
	// replacing a resource with an identical one, it reuses the serial of the copy that lacks the resource.
	if !next.Encrypted {
		next.Serial++
		next.raw, err = state.Renumber(raw, next.Serial, next.Lineage)
		if err != nil {
			return err
		}
	}
	return s.save(next)
}

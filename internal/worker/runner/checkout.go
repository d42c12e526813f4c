package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/workdir"
)

// These take the place of the tree in a plan's archive.
const (
	// patchFile holds what the plan changed in its tree.
	patchFile = "tree.patch"
	// baseFile holds the digest of the tree that the patch is for.
	baseFile = "tree.base"
)

// checkout is the job's code, which the worker has lent it.
func (j *engineSession) checkout() checkout.Borrowed {
	return j.borrowed(protocol.Configuration, workdir.Tree)
}

// borrowed is one of the job's trees, at a name in the work directory.
func (j *engineSession) borrowed(name protocol.Artifact, dir string) checkout.Borrowed {
	return checkout.Borrowed{Index: j.spool.Index(name), Dir: j.progress.Work.Path(dir)}
}

// moveIn puts a tree into the work directory. cleanUp hands it back.
func (j *engineSession) moveIn(code checkout.Borrowed) error {
	err := code.MoveIn()
	if errors.Is(err, checkout.ErrGone) {
		// Nothing has been changed, so the job goes back to the queue.
		j.interrupt(errShutdown)
	}
	if err != nil {
		return fmt.Errorf("take the job's code: %w", err)
	}
	j.movedIn = append(j.movedIn, code)
	return nil
}

func (j *engineSession) baseDigest() string {
	return j.spool.Job.Trees[protocol.Configuration].String()
}

// packTreeChanges puts into the work directory all that an apply needs to make the plan's tree from the code.
func (j *planJob) packTreeChanges() error {
	w := j.progress.Work
	if err := j.files().WriteFile(w.Path(baseFile), []byte(j.baseDigest()), 0o600); err != nil {
		return err
	}
	patch, err := j.files().Create(w.Path(patchFile), 0o600)
	if err != nil {
		return err
	}
	return writeBounded(j.ctx, patch, func(out io.Writer) error { return j.checkout().WritePatch(out) })
}

// restoreTree makes the plan's tree, once its archive has been unpacked.
func (j *applyJob) restoreTree() error {
	w := j.progress.Work
	if _, err := os.Lstat(w.Path(workdir.Tree)); !errors.Is(err, fs.ErrNotExist) {
		// The plan was saved by a release that archived the whole tree.
		return err
	}
	base, err := j.files().ReadFile(w.Path(baseFile))
	if err != nil {
		return err
	}
	if string(base) != j.baseDigest() {
		return fault.New(fault.Invalid, "the code that the plan was made from is no longer stored; plan again")
	}
	if err := j.moveIn(j.checkout()); err != nil {
		return err
	}
	patch, err := j.files().Open(w.Path(patchFile))
	if err != nil {
		return err
	}
	defer patch.Close()
	if err := checkout.ApplyPatch(interruptibleReader{j.ctx, patch}, w.Path(workdir.Tree)); err != nil {
		return fmt.Errorf("restore the plan's files: %w", err)
	}
	return os.Remove(w.Path(patchFile))
}

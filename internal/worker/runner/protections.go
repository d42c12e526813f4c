package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/terraform/tfmodule"
	"furrow/internal/worker/workdir"
)

// newerDir holds the workspace's newer code while a destroy's plan reads it.
const newerDir = "newer"

// noteProtections adds to the evidence what the code keeps from being destroyed. It comes after init.
// In a destroy the engine guards the code that it runs, so only the newer code is read.
func (j *evidenceCollector) noteProtections() (err error) {
	switch {
	case j.ReadsNewerCode():
		j.result.Evidence.Protected, err = j.newerProtections()
	case j.Mode != run.Speculative:
		j.result.Evidence.Protected, err = j.protectionsIn(j.progress.Work.Path(workdir.Tree), j.progress.Root)
	}
	if err != nil {
		return fmt.Errorf("look for prevent_destroy: %w", err)
	}
	return nil
}

func (j *evidenceCollector) newerProtections() (found []run.Protection, err error) {
	code := j.Inputs.Newer
	tree := j.progress.Work.Path(newerDir)
	if err := j.moveIn(j.borrowed(protocol.NewerCode, newerDir)); err != nil {
		return nil, err
	}
	root, ok := directoryIn(tree, code.Subdir)
	if !ok {
		matches, _ := fs.Glob(os.DirFS(tree), code.Subdir) // A malformed pattern matches nothing.
		matches = slices.DeleteFunc(matches, func(name string) bool {
			_, isDirectory := directoryIn(tree, name)
			return !isDirectory
		})
		if len(matches) == 0 {
			// The module's directory has been deleted, as is usual before its workspace is.
			return nil, nil
		}
		root, _ = directoryIn(tree, matches[0])
	}
	if err := addFiles(root, code.Files); err != nil {
		return nil, err
	}
	found, err = j.protectionsIn(tree, root)
	unread := func(p run.Protection) bool {
		return p.Rule == run.MayProtect && strings.HasPrefix(p.Address, "module.")
	}
	if err != nil || !slices.ContainsFunc(found, unread) {
		return found, err
	}
	c := j.inRoot("get-newer", j.withVars("get", "-no-color")...)
	c.dir = root
	e, err := j.exec(j.ctx, c)
	if err != nil {
		return nil, err
	}
	if e.Code != 0 {
		// Those modules stay unread, and the server decides whether that matters.
		message, _, _ := e.digest.Failure()
		j.say("Warning: not every module of the workspace's newer code could be installed, to look for prevent_destroy. %s",
			message)
	}
	return j.protectionsIn(tree, root)
}

// addFiles writes the spec's configuration files into the root module, over any of the same name.
func addFiles(dir string, files map[string]string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		if !tfmodule.IsConfiguration(name) {
			continue
		}
		if err := errors.Join(
			root.MkdirAll(path.Dir(name), 0o755), root.WriteFile(name, []byte(content), 0o644),
		); err != nil {
			return err
		}
	}
	return nil
}

func (j *evidenceCollector) protectionsIn(tree, root string) ([]run.Protection, error) {
	subdir, err := filepath.Rel(tree, root)
	if err != nil {
		return nil, fmt.Errorf("locate the root module within the code: %w", err)
	}
	confined, err := os.OpenRoot(tree)
	if err != nil {
		return nil, err
	}
	defer confined.Close()
	return tfmodule.Protections(diskTree{confined}, subdir, j.engine.Binary), nil
}

// diskTree is a tfmodule.Tree that follows no link out of its root.
type diskTree struct{ *os.Root }

func (t diskTree) Names(dir string) []string {
	entries, _ := fs.ReadDir(t.FS(), dir) // A directory that is missing protects nothing.
	var names []string
	for _, entry := range entries {
		info, err := t.Stat(path.Join(dir, entry.Name()))
		if err == nil && info.Mode().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	return names
}

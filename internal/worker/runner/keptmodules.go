package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/modules"
	"furrow/internal/worker/workdir"
)

// keptModulesDir is where, in the work directory, the checkout of the kept modules lies while it is being copied.
const keptModulesDir = "kept-modules"

// moduleKeeper gives init the modules of an earlier run, and keeps those that init leaves for later runs.
type moduleKeeper struct {
	*engineSession
	// before are the modules that were in place before init, and installed is what init has left.
	before    []run.Module
	installed modules.Installation
}

// openInWork opens a directory of the work directory, and follows no link out of that.
func (j *engineSession) openInWork(dir string) (*os.Root, error) {
	work, err := os.OpenRoot(string(j.progress.Work))
	if err != nil {
		return nil, err
	}
	defer work.Close()
	name, err := filepath.Rel(work.Name(), dir)
	if err != nil {
		return nil, fmt.Errorf("find %s in the work directory: %w", dir, err)
	}
	return work.OpenRoot(name)
}

// placeModules comes before init.
func (j *moduleKeeper) placeModules() error {
	root, err := j.openInWork(j.progress.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	_, stored := j.spool.Job.Trees[protocol.Modules]
	switch {
	case stored:
		return j.placeKept(root)
	case j.Options.Upgrade:
		return root.RemoveAll(modules.Dir)
	case j.Inputs.Modules.Tree != "":
		j.warn("The server no longer has the modules of the last apply, so init downloads them again.")
	}
	// The stock CLI uploads the modules that it has installed. The engine explains a manifest that it cannot read.
	uploaded, _ := modules.ReadManifest(root.FS())
	j.before = slices.DeleteFunc(uploaded, func(m run.Module) bool {
		_, err := root.Stat(m.Dir)
		return err != nil
	})
	return nil
}

func (j *moduleKeeper) placeKept(root *os.Root) error {
	kept := j.borrowed(protocol.Modules, keptModulesDir)
	if err := j.moveIn(kept); err != nil {
		return err
	}
	if err := errors.Join(root.RemoveAll(modules.Dir), root.MkdirAll(modules.Dir, 0o755)); err != nil {
		return err
	}
	into, err := root.OpenRoot(modules.Dir)
	if err != nil {
		return err
	}
	defer into.Close()
	if err := modules.Copy(into, os.DirFS(kept.Dir)); err != nil {
		return err
	}
	// The checkout goes back at once, so that no engine can reach it and no plan's archive holds it.
	kept.MoveOut()
	j.movedIn = slices.DeleteFunc(j.movedIn, func(other checkout.Borrowed) bool { return other == kept })
	if err := workdir.RemoveAll(kept.Dir); err != nil {
		return err
	}
	j.before = j.Inputs.Modules.Installed
	if earlier := j.Inputs.Earlier; earlier != nil {
		j.before = modules.ForEngine(j.before, earlier.Engine, j.engine.Binary)
	}
	return root.WriteFile(modules.ManifestFile, modules.Manifest(j.before), 0o644)
}

// recordModules comes straight after init, before anything can have written into the modules.
func (j *moduleKeeper) recordModules() error {
	root, err := j.openInWork(j.progress.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	j.installed, err = modules.Read(root.FS(), j.before)
	if err != nil {
		return fmt.Errorf("read the modules that init installed: %w", err)
	}
	j.result.Modules.Installed = j.installed.Modules
	j.result.Evidence.Downloaded = j.installed.Downloaded
	// No later run repeats a person's speculative plan.
	mayBeRepeated := j.Mode != run.Speculative || j.Whole
	switch {
	case len(j.installed.Modules) == 0:
	case j.installed.Files.Root == j.spool.Job.Trees[protocol.Modules]:
		j.result.Modules.Tree = j.Inputs.Modules.Tree
	case mayBeRepeated:
		return j.spoolModules(j.installed.Files.FS())
	}
	return nil
}

// spoolModules leaves a copy for the worker to send, since the work directory does not outlast the runner's job.
func (j *moduleKeeper) spoolModules(files fs.FS) error {
	dir := j.spool.Output(protocol.Modules)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	into, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer into.Close()
	return modules.Copy(into, files)
}

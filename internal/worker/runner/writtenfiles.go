package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"

	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/worker/modules"
	"furrow/internal/worker/workdir"
	"furrow/internal/worker/written"
)

// moduleFilesFile, in a plan's archive, lists the downloaded modules' own files, so that the apply can tell them from
// those that a run has written among them.
const moduleFilesFile = "module-files.json"

// openModule opens the job's tree for package written. The caller closes its Tree.
func (j *engineSession) openModule() (written.Module, error) {
	top := j.progress.Work.Path(workdir.Tree)
	dir, err := filepath.Rel(top, j.progress.Root)
	if err != nil {
		return written.Module{}, fmt.Errorf("find the root module in its tree: %w", err)
	}
	opened, err := j.openInWork(top)
	return written.Module{Tree: opened, Dir: dir}, err
}

// restoreWrittenFiles comes after init, which would empty the directory of a module that it downloads.
func (j *planJob) restoreWrittenFiles() error {
	if !j.HasWrittenFiles {
		return nil
	}
	packed, err := os.Open(j.spool.Input(protocol.WrittenFiles))
	if err != nil {
		return err
	}
	defer packed.Close()
	module, err := j.openModule()
	if err != nil {
		return err
	}
	defer module.Tree.Close()
	var replaced []string
	if earlier := j.Inputs.Earlier; earlier != nil {
		replaced = modules.Replaced(earlier.Modules, j.modules.installed.Modules)
	}
	if err := module.Restore(interruptibleReader{j.ctx, packed}, replaced); err != nil {
		return fmt.Errorf("put back the files that the last apply wrote: %w", err)
	}
	return nil
}

// listModuleFiles writes moduleFilesFile.
func (j *planJob) listModuleFiles() error {
	if j.Mode == run.Speculative {
		return nil
	}
	names := []string{}
	err := j.modules.installed.Files.Walk(func(name string, _ tree.Entry) error {
		names = append(names, path.Join(modules.Dir, name))
		return nil
	})
	if err != nil {
		return fmt.Errorf("list the modules' files: %w", err)
	}
	encoded, _ := json.Marshal(names) // Strings always encode.
	return j.files().WriteFile(j.progress.Work.Path(moduleFilesFile), encoded, 0o600)
}

// givenFiles returns a test for the paths, from the root module, that the run was given besides its code.
func (j *applyJob) givenFiles() (func(name string) bool, error) {
	given := map[string]bool{}
	for name := range j.Inputs.Files {
		for name = path.Clean(name); name != "."; name = path.Dir(name) {
			given[name] = true
		}
	}
	encoded, err := j.files().ReadFile(j.progress.Work.Path(moduleFilesFile))
	if err != nil {
		return nil, err
	}
	var names []string
	if err := json.Unmarshal(encoded, &names); err != nil {
		return nil, fmt.Errorf("read %s: %w", moduleFilesFile, err)
	}
	for _, name := range names {
		given[name] = true
	}
	return func(name string) bool { return given[name] }, nil
}

// keepWrittenFiles comes once the apply's engine has ended, however it did. Nothing here fails the apply.
func (j *applyJob) keepWrittenFiles() {
	if !j.spool.Started() {
		return
	}
	given, err := j.givenFiles()
	if errors.Is(err, fs.ErrNotExist) {
		// The first release made the plan, and so did not give it the files that are kept.
		return
	}
	if err == nil {
		err = j.spoolWrittenFiles(given)
	}
	if err != nil {
		j.warn("The files that this apply wrote could not be kept, so the next plan lacks them: %v", err)
	}
}

func (j *applyJob) spoolWrittenFiles(given func(name string) bool) error {
	changes, err := j.checkout().Changes()
	if err != nil {
		return err
	}
	var added []string
	for _, change := range changes {
		if change.Kind == tree.Added {
			added = append(added, change.Path)
		}
	}
	module, err := j.openModule()
	if err != nil {
		return err
	}
	defer module.Tree.Close()
	found, err := module.Find(added, given)
	if err != nil {
		j.warn("Some files that this apply wrote cannot be listed, and are not kept: %v", err)
	}
	if len(found) == 0 && !j.HasWrittenFiles {
		return nil
	}
	limits := written.DefaultLimits
	kept, left := written.Choose(found, limits)
	if len(left) > 0 {
		j.warn("The files that applies have written are over the limit of %s in %s entries. The next plan lacks %s.",
			humanize.IBytes(uint64(limits.Bytes)), humanize.Comma(int64(limits.Entries)), nameFiles(left))
	}
	unreadable, err := j.packWrittenFiles(module, kept)
	if len(unreadable) > 0 {
		j.warn("The next plan lacks these files of the apply, which cannot be read: %s.", nameFiles(unreadable))
	}
	return err
}

// packWrittenFiles publishes the archive whole or not at all, since half of one would replace what is kept.
func (j *applyJob) packWrittenFiles(module written.Module, files []written.File) ([]written.File, error) {
	final := j.spool.Output(protocol.WrittenFiles)
	partial, err := os.OpenFile(final+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	unreadable, err := module.Pack(partial, files)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(partial.Name()))
	}
	return unreadable, os.Rename(partial.Name(), final)
}

func nameFiles(files []written.File) string {
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.Name
	}
	slices.Sort(names)
	return shortlist.Join(names, 5)
}

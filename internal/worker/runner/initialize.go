package runner

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"furrow/internal/protocol"
	"furrow/internal/worker/providers"
)

// initializer runs init in the root module, with providers from the worker's store.
type initializer struct {
	*engineSession
	// kept is set if the lock file holds providers at the versions of an earlier run.
	kept *providers.KeptLock
}

func (j *engineSession) providerStore() providers.Store {
	return providers.Store(filepath.Join(j.spool.Settings.DataDir, "providers"))
}

func (j *initializer) providerInstall() *providers.Install {
	// The engine takes terraform.d/plugins in the root module for a mirror.
	_, err := os.Lstat(filepath.Join(j.progress.Root, "terraform.d"))
	steered := slices.ContainsFunc(slices.Collect(maps.Keys(j.Inputs.Env)), steersInstall.MatchString)
	return &providers.Install{
		Store: j.providerStore(), Dir: j.progress.Root, Cache: j.progress.Work.Path(pluginCache), Work: j.files(),
		Source: j.spool.Settings.ProviderInstallation, Trusted: errors.Is(err, fs.ErrNotExist) && !steered,
	}
}

// initialize runs init in the root module. Unless verbose, its output is logged only if it fails.
func (j *initializer) initialize(verbose bool, flags ...string) error {
	install := j.providerInstall()
	c := j.inRoot("init", slices.Concat(j.withVars("init", "-no-color"), j.pinFlags(), flags)...)
	var err error
	c.env, err = install.Prepare()
	if err != nil {
		return err
	}
	output := &initOutput{verbose: verbose, log: j.logLine, holdErrors: j.kept != nil}
	c.line = output.take
	restore, err := j.hideLocalState()
	if err != nil {
		return err
	}
	e, err := j.exec(j.ctx, c)
	if err == nil && e.Code != 0 && lacksWorkspace(output.lines) {
		// That workspace has no state, so it needs no other provider. The backend makes it on first use.
		c.name = "init-default"
		c.workspace = defaultWorkspace
		output.flush()
		output.reset()
		j.say("The backend has no workspace %q yet.", j.engineWorkspace())
		e, err = j.exec(j.ctx, c)
	}
	if err == nil {
		e, err = j.retryUnlocked(c, e, output)
	}
	output.flush()
	if err = errors.Join(err, restore()); err != nil {
		return err
	}
	if e.Code != 0 {
		mismatch := checksumMismatch(output.lines)
		if !verbose {
			e.withheld = output.lastLines
		}
		f := j.failed(c, e)
		if j.adviseUpgrade(f, output.lines) {
			f.terminal = f.terminal || mismatch
		} else if mismatch {
			advice := "The lock file has no checksum for the package that this worker gets; run `" + string(j.engine.Binary) +
				" providers lock -platform=" + providers.Platform + "` and commit the result."
			j.say("%s", advice)
			f.message = f.message + "\n" + advice
			f.terminal = true
		}
		j.adviseWorkingDirectory(f)
		return f
	}
	// An apply uses the backend that is in its plan.
	if err := verifyBackend(j.files(), j.progress.Root, j.target()); err != nil && j.spool.Job.Kind != protocol.JobApply {
		return err
	}
	return install.Collect()
}

// moduleAbove matches init's error about a local module that is missing from a directory above the root.
var moduleAbove = regexp.MustCompile(`Unreadable module directory.* lstat \.\.[/:]`)

// adviseWorkingDirectory explains a module that the stock CLI finds on its own machine, and did not upload.
func (j *initializer) adviseWorkingDirectory(f *failure) {
	if j.Inputs.Hostname == "" || filepath.Clean(j.Inputs.Subdir) != "." || !moduleAbove.MatchString(f.message) {
		return
	}
	const advice = "The CLI uploaded only the current directory. For ../ modules, apply a Workspace document whose " +
		"spec.workingDirectory is this directory's path from the top of the repository, such as envs/prod."
	j.say("%s", advice)
	f.message += "\n" + advice
}

// missingWorkspace matches init's refusal of a CLI workspace that the backend does not list, and its offer to choose
// another.
var missingWorkspace = regexp.MustCompile(`selected workspace \S+ does not exist|No existing workspaces`)

func lacksWorkspace(output [][]byte) bool { return slices.ContainsFunc(output, missingWorkspace.Match) }

func checksumMismatch(output [][]byte) bool {
	// The engine wraps its lines.
	words := bytes.Join(bytes.Fields(bytes.Join(output, []byte(" "))), []byte(" "))
	return bytes.Contains(words, []byte("match any of the checksums")) ||
		bytes.Contains(words, []byte("match the checksums"))
}

// hideLocalState moves state files that came with the module out of the way of init, which would ask
// whether to copy them over the workspace's. They are put back, since the module may read them.
func (j *initializer) hideLocalState() (restore func() error, err error) {
	var hidden []string
	restore = func() (err error) {
		for _, name := range hidden {
			err = errors.Join(err, j.files().Rename(j.progress.Work.Path(name), filepath.Join(j.progress.Root, name)))
		}
		return err
	}
	for _, name := range []string{localStateFile, localStateFile + ".d"} {
		if err := j.files().Rename(filepath.Join(j.progress.Root, name), j.progress.Work.Path(name)); err == nil {
			hidden = append(hidden, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if !readState(j.files(), j.progress.Work.Path(localStateFile)).blank() {
		j.say("Warning: the configuration comes with a %s, which is not this workspace's state and is not used; "+
			"to adopt it, use `state push`.", localStateFile)
	}
	return restore, nil
}

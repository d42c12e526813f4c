package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/lfs"
	"furrow/internal/protocol"
	"furrow/internal/terraform/tfmodule"
	"furrow/internal/worker/workdir"
)

// requireConfiguration refuses to plan a root module that has no configuration file, as the engine would
// if Furrow added no files of its own. The engine needs none to destroy, to query or to run tests.
func (j *configuration) requireConfiguration(readsTofuFiles bool) error {
	if j.spool.Job.Kind != protocol.JobPlan || j.Options.Destroy || j.Query {
		return nil
	}
	names, err := tfmodule.ConfigurationFiles(j.progress.Root, readsTofuFiles)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(names, func(name string) bool { return !j.isProfileFile(name) }) {
		return nil
	}
	where := "the top directory"
	kinds := ".tf or .tf.json file (only OpenTofu 1.8 and later read .tofu files)"
	if dir := filepath.Clean(j.Inputs.Subdir); dir != "." {
		where = "the directory " + dir
	}
	if readsTofuFiles {
		kinds = ".tf, .tf.json, .tofu or .tofu.json file"
	}
	return fault.New(
		fault.Invalid, "No configuration files: %s has no %s, and a plan without any would destroy everything. "+
			"Restore the files, or correct the source's subdirectory or the working directory. "+
			"To destroy everything, delete the workspace or run a destroy",
		where, kinds,
	)
}

// isProfileFile reports whether a file of the root module is the one that holds the profiles' providers.
func (j *configuration) isProfileFile(name string) bool {
	if j.Inputs.Providers == "" || !strings.HasPrefix(name, providersStem) {
		return false
	}
	content, err := j.files().ReadFile(filepath.Join(j.progress.Root, name))
	return err == nil && string(content) == j.Inputs.Providers
}

// refuseLFSPointers keeps a git LFS pointer from being deployed in place of its file. A module can read any
// file of the tree, so all of it is searched, with the modules that init has installed. A destroy deploys nothing.
func (j *configuration) refuseLFSPointers() error {
	if j.Options.Destroy {
		return nil
	}
	work, err := os.OpenRoot(string(j.progress.Work))
	if err != nil {
		return err
	}
	defer work.Close()
	tree, err := work.OpenRoot(workdir.Tree)
	if err != nil {
		return err
	}
	defer tree.Close()
	pointers, err := j.checkout().Pointers()
	if err != nil {
		return err
	}
	unused := lfs.ParseUnused(j.Inputs.Env[lfs.UnusedVariable])
	var needed []string
	for _, name := range pointers {
		if !unused.Covers(name) {
			needed = append(needed, name)
			continue
		}
		// A module that reads the file after all must not get the pointer.
		if err := tree.Remove(name); err != nil {
			return err
		}
	}
	if len(needed) == 0 {
		return nil
	}
	j.reads.Blame(needed)
	remedy := "Run `git lfs pull` before you upload or pack the code. " +
		"For a git source, run `furrow retry` to fetch it again"
	if strings.Contains(needed[0], ".terraform/modules/") {
		remedy = "Take that module from git, and on the worker install git-lfs and run `git lfs install --system`"
	}
	return fault.New(fault.Invalid, "%s. %s. %s", lfs.Describe(needed), remedy, lfs.UnusedAdvice)
}

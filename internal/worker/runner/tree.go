package runner

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/archive"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/terraform/tfmodule"
	"furrow/internal/worker/providers"
	"furrow/internal/worker/workdir"
)

// configuration builds the job's tree, with its variables, and refuses one that cannot be run.
type configuration struct {
	*engineSession
	evidence *evidenceCollector
	// root is the root module as it came. prepareModule sets it.
	root *tfmodule.Root
}

// unpack extracts a downloaded archive. The server has applied its own limit to the packed size.
func (j *engineSession) unpack(name protocol.Artifact, dir string, opts archive.UnpackOptions) error {
	f, err := os.Open(j.spool.Input(name))
	if err != nil {
		return err
	}
	defer f.Close()
	opts.Limits.Packed = math.MaxInt64
	return archive.Unpack(interruptibleReader{j.ctx, f}, dir, opts)
}

// providersStem begins the name of the file that holds the profiles' providers.
const providersStem = "furrow_providers"

// findRoot sets the root module's directory in the tree.
func (j *configuration) findRoot() error {
	defer j.trackReads()
	tree := j.progress.Work.Path(workdir.Tree)
	subdir := j.Inputs.Subdir
	if _, err := os.Lstat(filepath.Join(tree, subdir)); err != nil {
		matches := j.matchSubdir(tree)
		if len(matches) > 1 {
			return fault.New(fault.Invalid,
				"the subdirectory %q matches both %q and %q; write a pattern that matches one directory", subdir,
				matches[0], matches[1])
		}
		if len(matches) == 1 {
			subdir = matches[0]
		}
	}
	root, ok := directoryIn(tree, subdir)
	if !ok {
		return fault.New(fault.Invalid,
			"No configuration files: there is no directory %q; correct the source's subdirectory or the workspace's "+
				"working directory",
			subdir)
	}
	j.progress.Root = root
	return nil
}

// matchSubdir reads the subdirectory as a pattern, such as */app for a forge's tarball, and returns the directories
// that match.
func (j *configuration) matchSubdir(tree string) []string {
	matches, _ := fs.Glob(os.DirFS(tree), j.Inputs.Subdir) // A malformed pattern matches nothing.
	return slices.DeleteFunc(matches, func(match string) bool {
		// The plan may have made more directories that match, but it initialised only one.
		if j.spool.Job.Kind == protocol.JobApply {
			match += "/.terraform"
		}
		_, ok := directoryIn(tree, match)
		return !ok
	})
}

// directoryIn returns the real path of name, if that is a directory inside tree.
func directoryIn(tree, name string) (string, bool) {
	dir, err := filepath.EvalSymlinks(filepath.Join(tree, name))
	if err != nil {
		return "", false
	}
	info, err := os.Stat(dir)
	return dir, err == nil && info.IsDir() && strings.HasPrefix(dir+"/", tree+"/")
}

// buildTree takes the job's code and adds the run's files to it.
func (j *configuration) buildTree() error {
	if err := j.moveIn(j.checkout()); err != nil {
		return err
	}
	if err := j.findRoot(); err != nil {
		return err
	}
	root, err := os.OpenRoot(j.progress.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := dropEngineData(root); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(j.Inputs.Files)) {
		if err := addFile(root, name, []byte(j.Inputs.Files[name])); err != nil {
			return err
		}
	}
	if err := j.requireConfiguration(j.Inputs.Engine.Binary != engine.Terraform); err != nil {
		return err
	}
	if j.Inputs.Providers != "" {
		names, err := listDir(j.progress.Root)
		if err != nil {
			return err
		}
		if err := root.WriteFile(unusedName(names, providersStem), []byte(j.Inputs.Providers), 0o600); err != nil {
			return err
		}
	}
	if j.Inputs.LockFile == "" {
		return nil
	}
	if err := root.RemoveAll(providers.LockFile); err != nil {
		return err
	}
	return root.WriteFile(providers.LockFile, []byte(j.Inputs.LockFile), 0o644)
}

// dropEngineData removes what an init elsewhere left, except modules, which the stock CLI uploads on purpose.
func dropEngineData(root *os.Root) error {
	const dir = ".terraform"
	if info, err := root.Lstat(dir); err != nil || !info.IsDir() {
		return root.RemoveAll(dir)
	}
	entries, err := fs.ReadDir(root.FS(), dir)
	for _, e := range entries {
		if e.Name() != "modules" {
			err = errors.Join(err, root.RemoveAll(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

func addFile(root *os.Root, name string, content []byte) error {
	if first, _, _ := strings.Cut(filepath.Clean(name), "/"); !filepath.IsLocal(name) || first == ".terraform" {
		return fault.New(fault.Invalid,
			"the file %q cannot be added there; give a path inside the root module, and outside .terraform", name)
	}
	if _, err := root.Lstat(name); err == nil {
		if shipped, err := root.ReadFile(name); err == nil && bytes.Equal(shipped, content) {
			return nil
		}
		return fault.New(fault.Invalid,
			"the file %q is in the module already, with other content; rename or remove one of the two", name)
	}
	err := root.MkdirAll(filepath.Dir(name), 0o755)
	if err == nil {
		err = root.WriteFile(name, content, 0o644)
	}
	if err != nil {
		return fmt.Errorf("add the file %q: %w", name, err)
	}
	return nil
}

func listDir(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

// unusedName returns the name of a .tf file that replaces none of names, and that no .tofu file hides.
func unusedName(names []string, stem string) string {
	for slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(strings.ToLower(name), stem+".") }) {
		stem += "_"
	}
	return stem + ".tf"
}

// overrideName returns the name of an override file that sorts after every other, and so wins.
func overrideName(names []string) string {
	ours := "zz_furrow_override.tf"
	for _, name := range slices.SortedFunc(slices.Values(names), cmp.Compare) {
		if strings.Contains(name, "override.") && name >= ours {
			ours = name + "_override.tf"
		}
	}
	return ours
}

// prepareModule builds the job's tree, reads its root module, and finds an engine for it.
func (j *configuration) prepareModule() (*tfmodule.Module, error) {
	if err := j.begin(); err != nil {
		return nil, err
	}
	if err := j.buildTree(); err != nil {
		return nil, err
	}
	module, err := tfmodule.Load(j.progress.Root, j.Inputs.Engine.Binary)
	if err != nil {
		return nil, err
	}
	root, err := tfmodule.ReadRoot(j.progress.Root, j.Inputs.Engine.Binary)
	if err != nil {
		return nil, err
	}
	j.root = root
	j.evidence.beginEvidence(root)
	if err := j.findEngine(j.progress.Work.Path(workdir.Tree), j.progress.Root, module.RequiredVersions); err != nil {
		return nil, err
	}
	// Only now is it known whether this version reads .tofu files.
	return module, j.requireConfiguration(j.engine.Choice().Has(engine.TofuFiles))
}

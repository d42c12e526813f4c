package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/archive"
	"furrow/internal/core/engine"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/node"
	"furrow/internal/terraform/tfmodule"
)

// tree is what must be uploaded for one local source. Its paths are absolute and free of links.
type tree struct {
	// module is where the engine runs.
	module string
	// dirs are packed whole: first the source's directory, then the called modules outside it.
	dirs []string
	// files are the variable files outside dirs.
	files []string
	// root is the top of the archive: the nearest directory that holds all of dirs.
	root string
	// empty says that the module has no configuration files.
	empty bool
	// invalid is a syntax error, if neither engine could read the module.
	invalid error
	// If the source is an archive already, only file and subdir are set. The engine runs in subdir.
	file, subdir string
}

// sources finds and packs local sources, each once.
type sources struct {
	fsys filesys.FS
	// calledModules adds to a tree the local modules that its module calls.
	calledModules func(*tree) error
	trees         map[[2]string]*tree
	// packed is keyed by a tree's directories, so workspaces in subdirectories of one source share an archive.
	packed map[string]packed
}

type packed struct {
	digest string
	err    error
}

func newSources(fsys filesys.FS) *sources {
	return &sources{
		fsys: fsys, calledModules: (*tree).addCalledModules, trees: map[[2]string]*tree{}, packed: map[string]packed{},
	}
}

// resolve follows the links in a path on the disk, which is the only place that is packed.
func resolve(path string) string { return filesys.Disk{}.Resolve(path) }

const noConfiguration = "%s holds no .tf or .tofu file (No configuration files); " +
	"name the module's directory, relative to this document"

// find returns the tree of a local address, and nil for any other.
func (s *sources) find(address, from string) (*tree, error) {
	a, _ := source.Parse(address) // a bad address is for validation to report
	if host, module := a.Module(); a.Kind == source.Registry && host == "" {
		// A local directory has this name, so the user probably left out "./". Refuse, rather than fetch a stranger's
		// module of the same name from a registry.
		if _, err := s.fsys.Stat(filepath.Join(from, module)); err == nil {
			return nil, errors.New(
				"is a directory here, but reads as a module in the public registry; put ./ before it, or the registry's host",
			)
		}
	}
	if a.Kind != source.Local {
		return nil, nil
	}
	dir := filepath.FromSlash(a.URL)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(from, dir)
	}
	dir = s.fsys.Resolve(dir)
	key := [2]string{dir, a.Subdir}
	if t := s.trees[key]; t != nil {
		return t, nil
	}
	if info, err := s.fsys.Stat(dir); err == nil && info.Mode().IsRegular() {
		return &tree{file: dir, subdir: a.Subdir}, nil
	}
	t := &tree{module: s.fsys.Resolve(filepath.Join(dir, a.Subdir)), dirs: []string{dir}, root: dir}
	if !within(dir, t.module) {
		return nil, errors.New("has a subdirectory that links to a place outside it; name that place")
	}
	entries, err := s.fsys.ReadDir(t.module)
	if err != nil {
		return nil, node.Unreadable(err)
	}
	t.empty = !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && draft.IsConfiguration(entry.Name())
	})
	if err := s.calledModules(t); err != nil {
		return nil, err
	}
	s.trees[key] = t
	return t, nil
}

// addCalledModules adds the local modules that the tree's module calls. It reads the module as each engine would,
// because a profile on the server may choose either engine.
func (t *tree) addCalledModules() error {
	var called []string
	var invalid []error
	for _, binary := range []engine.Binary{engine.Tofu, engine.Terraform} {
		m, err := tfmodule.Load(t.module, binary)
		if err != nil {
			return fmt.Errorf("cannot be read (%w); check its permissions", err)
		}
		called = append(called, m.LocalModules...)
		invalid = append(invalid, m.Invalid)
	}
	if !slices.Contains(invalid, nil) {
		t.invalid = invalid[0]
	}
	slices.Sort(called)
	for _, dir := range called {
		if !t.holds(dir) {
			t.dirs = append(t.dirs, dir)
		}
		for !within(t.root, dir) && t.root != filepath.Dir(t.root) {
			t.root = filepath.Dir(t.root)
		}
	}
	return nil
}

func (t *tree) holds(path string) bool {
	return slices.ContainsFunc(t.dirs, func(dir string) bool { return within(dir, path) })
}

func leadsTo(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// packAll sets spec.upload of each workspace with a local source, and returns the archives by digest.
func (s *sources) packAll(d *draft.Draft, files []*file) map[string][]byte {
	archives, documents := map[string][]byte{}, map[string]bool{}
	for _, f := range files {
		documents[f.path] = true
		documents[resolve(f.path)] = true
	}
	d.EachWorkspace(func(spec *workspace.Spec, origin draft.Origin) {
		at := origin.Find("spec", "source")
		t, err := s.find(spec.Source, origin.Dir)
		switch {
		case errors.Is(err, fs.ErrNotExist) && spec.Upload != nil:
			d.Warnf(at, "%s is not here, so the copy on the server is kept", spec.Source)
		case err != nil:
			d.Errorf(at, "%s %v", spec.Source, err)
		case t == nil:
			inspectInline(d, spec, origin)
		case t.invalid != nil:
			d.Errorf(at, "in %s, %v", spec.Source, t.invalid)
		case t.empty && !addsConfiguration(spec.Files):
			d.Errorf(at, noConfiguration, spec.Source)
		default:
			t = s.withVarFiles(d, t, spec, origin)
			spec.Upload, err = s.upload(t, documents, archives)
			if err != nil {
				d.Errorf(at, "%s: %v", spec.Source, err)
				return
			}
			t.inspect(d, spec, origin)
		}
	})
	return archives
}

// addsConfiguration reports whether any of a spec's files would be loaded by an engine.
func addsConfiguration(files map[string]string) bool {
	for name := range files {
		name = filepath.ToSlash(filepath.Clean(name))
		if draft.IsConfiguration(name) && !strings.Contains(name, "/") && !strings.HasPrefix(name, ".") {
			return true
		}
	}
	return false
}

func (s *sources) upload(t *tree, documents map[string]bool, archives map[string][]byte) (*workspace.Upload, error) {
	key := t.file + strings.Join(slices.Concat(t.dirs, t.files), "\x00")
	p, done := s.packed[key]
	if !done {
		var data []byte
		data, p.err = t.pack(documents)
		if p.err == nil {
			p.digest = archive.Digest(data)
			archives[p.digest] = data
		}
		s.packed[key] = p
	}
	return &workspace.Upload{Digest: p.digest, Subdir: cmp.Or(t.subdir, relative(t.root, t.module))}, p.err
}

// relative returns the slash-separated way from dir down to path, which is empty for dir itself.
func relative(dir, path string) string {
	return strings.TrimPrefix(filepath.ToSlash(strings.TrimPrefix(path, dir)), "/")
}

func readArchive(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, node.Unreadable(err)
	}
	defer f.Close()
	data, err := archive.ReadAll(f, archive.Limits{})
	if err != nil {
		return nil, err
	}
	return archive.Normalize(data, archive.Limits{})
}

func (t *tree) pack(documents map[string]bool) ([]byte, error) {
	if t.file != "" {
		return readArchive(t.file)
	}
	ignored, err := readIgnoreFiles(t.dirs)
	if err != nil {
		return nil, err
	}
	var escape error
	skip := func(rel string, entry fs.DirEntry) bool {
		path, link := filepath.Join(t.root, rel), entry.Type() == fs.ModeSymlink
		switch {
		case entry.IsDir() && leadsTo(path, t.dirs), leadsTo(path, t.files):
			return false
		case !t.holds(path):
			return !link || !t.linksToModule(path)
		case documents[path] || LocalOnly(entry.Name()) || ignored.excludes(path, entry.IsDir()):
			return true
		case link && escape == nil:
			escape = t.checkLink(path)
		}
		return false
	}
	var out archive.Buffer
	if err := archive.Pack(&out, t.root, archive.PackOptions{Skip: skip}); escape == nil {
		return out.Bytes(), err
	}
	return nil, escape
}

// linksToModule reports whether a link beside the packed directories may be how a module is called.
func (t *tree) linksToModule(link string) bool {
	target, err := os.Readlink(link)
	return err == nil && !filepath.IsAbs(target) && within(t.root, resolve(link)) && leadsTo(resolve(link), t.dirs[1:])
}

// checkLink refuses a link that works on this machine but whose target is not packed. Package archive cannot catch
// this: when the archive's root lies above the source, such a link just looks dangling.
func (t *tree) checkLink(link string) error {
	target := resolve(link)
	if t.holds(target) || within(t.root, target) && leadsTo(target, t.dirs) {
		return nil
	}
	return fmt.Errorf(
		"%q is a link that leads outside the source; replace it with a copy, or name a wider source, as in ..//app",
		relative(t.root, link),
	)
}

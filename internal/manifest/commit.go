package manifest

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	merkle "furrow/internal/core/tree"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/filesys"
	"furrow/internal/terraform/tfmodule"
)

// LoadCommit is Load for a directory of a commit's tree. Nothing is packed: a local source becomes a directory of that
// same tree, and its spec.upload names the Repository. What is wrong with the commit is a fault.Invalid.
func LoadCommit(t merkle.Tree, dir, repository string) (*Bundle, error) {
	commit := filesys.NewCommit(t)
	info, err := commit.Stat(dir)
	if commit.Err() == nil && (err != nil || !info.IsDir()) {
		return nil, fault.New(fault.Invalid,
			"%s: the commit has no such directory; put it back, or correct documents in Repository %s", dir, repository)
	}
	l := newLoader(commit, "")
	files := l.collect([]string{dir}, nil)
	l.sources.calledModules = func(*tree) error { return nil }
	if l.anyBelowModule(files) {
		// Only then can a file be a called module's data. To read every module at every commit would delay each run.
		l.sources.calledModules = func(t *tree) error { return t.addCalledIn(commit) }
	}
	bundle, err := l.bundle([]string{dir}, files, func([]*file) map[string][]byte {
		l.draft.EachWorkspace(func(spec *workspace.Spec, origin draft.Origin) {
			l.pointAtCommit(commit, repository, spec, origin)
		})
		return nil
	})
	if commit.Err() != nil {
		return nil, commit.Err()
	}
	return bundle, err
}

// anyBelowModule reports whether a module's directory holds any of the files, at any depth.
func (l *loader) anyBelowModule(files []*file) bool {
	modules := newModuleDirs(l.fsys)
	return slices.ContainsFunc(files, func(f *file) bool {
		for dir := f.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if modules.has(dir) {
				return true
			}
		}
		return len(f.links) > 0
	})
}

func (t *tree) addCalledIn(fsys filesys.FS) error {
	for _, binary := range []engine.Binary{engine.Tofu, engine.Terraform} {
		for _, called := range tfmodule.Directories(moduleFiles{fsys}, t.module, binary) {
			dir := fsys.Resolve(called)
			if !t.holds(dir) {
				t.dirs = append(t.dirs, dir)
			}
		}
	}
	return nil
}

// moduleFiles implements tfmodule.Tree.
type moduleFiles struct{ fsys filesys.FS }

func (m moduleFiles) Names(dir string) (names []string) {
	entries, _ := m.fsys.ReadDir(dir) // The engine reports a module that is missing.
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (m moduleFiles) ReadFile(name string) ([]byte, error) { return filesys.ReadFile(m.fsys, name) }

func (l *loader) pointAtCommit(commit *filesys.Commit, repository string, spec *workspace.Spec, origin draft.Origin) {
	d, at := l.draft, origin.Find("spec", "source")
	// A printed document may name an upload, but the commit says what the code is.
	spec.Upload = nil
	t, err := l.sources.find(spec.Source, origin.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d.Errorf(at, "%s is not in the commit; name the module's directory, relative to this document", spec.Source)
	case err != nil:
		d.Errorf(at, "%s %v", spec.Source, err)
	case t == nil:
		inspectInline(d, spec, origin)
	case t.file != "":
		d.Errorf(at, "%s is a file, and a followed document takes only a directory; commit it unpacked", spec.Source)
	case t.empty && !addsConfiguration(spec.Files):
		d.Errorf(at, noConfiguration, spec.Source)
	default:
		subdir, _ := commit.Within(t.module) // It has been read.
		spec.Upload = &workspace.Upload{Repository: repository, Subdir: subdir}
		if subdir == "." {
			spec.Upload.Subdir = ""
		}
		for i := range spec.VarFiles {
			l.sources.varFile(d, t, spec, i, origin)
		}
	}
}

package manifest

import (
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/firestartr"
	"furrow/internal/manifest/node"
)

const stdinName = "<stdin>"

// file is one parsed input.
type file struct {
	// name is for messages. path is absolute and free of links, and empty for standard input.
	name, path string
	// dir is where the file's relative paths start, and top the directory through which it was found.
	dir, top string
	// argument is the path that the user gave, which is the file or a directory above it.
	argument string
	// links are the links to directories through which the file was reached, each free of other links.
	links []string
	// named says that the user named the file itself.
	named bool
	docs  []*node.Node
	// report has the file's own errors. They count only once the file is known to be a document and not a module's
	// data.
	report node.Report
}

func (f *file) parse(data []byte, err error) {
	if err != nil {
		f.report.ErrorAt(node.Pos{File: f.name}, "%v", err)
		return
	}
	for _, doc := range f.report.Parse(f.name, data) {
		switch {
		case doc.Kind == node.List:
			f.docs = append(f.docs, doc.Items...)
		case doc.TextAt("apiVersion") == "v1" && doc.TextAt("kind") == "List": // as kubectl prints several objects
			f.docs = append(f.docs, doc.ItemsAt("items")...)
		default:
			f.docs = append(f.docs, doc)
		}
	}
	for _, doc := range f.docs {
		mergeDefaults(&f.report, doc)
	}
}

// collector lists files, each once however often it is reached.
type collector struct {
	fsys   filesys.FS
	report *node.Report
	files  []*file
	byPath map[string]*file
	// skipped collects the notices about files that may hold documents but are not read.
	skipped *node.Report
	// entered has each directory that has been listed, and hidden those that were passed over for their name.
	entered map[string]bool
	hidden  []string
}

func (l *loader) collect(paths []string, stdin io.Reader) []*file {
	c := collector{
		fsys: l.fsys, report: &l.draft.Report, skipped: &l.skipped, byPath: map[string]*file{}, entered: map[string]bool{},
	}
	for _, name := range paths {
		if name == "-" {
			c.addStdin(stdin)
		} else if info, err := c.fsys.Stat(name); err != nil {
			c.report.ErrorAt(node.Pos{File: name}, "%v", node.Unreadable(err))
		} else if info.IsDir() {
			c.addDir(name, file{argument: name, top: c.fsys.Resolve(name)})
		} else {
			c.add(name, file{argument: name, top: c.fsys.Resolve(filepath.Dir(name)), named: true})
		}
	}
	c.noteHidden()
	return c.files
}

func (c *collector) addStdin(stdin io.Reader) {
	if stdin == nil {
		c.report.ErrorAt(node.Pos{File: stdinName}, "there is no standard input; name a file")
		return
	}
	f := &file{name: stdinName, argument: "-", dir: c.fsys.Resolve("."), top: c.fsys.Resolve("."), named: true}
	f.parse(node.Read(stdin))
	c.files = append(c.files, f)
}

// addDir adds the files below a directory. Each begins as a copy of found, which says how it was reached.
func (c *collector) addDir(dir string, found file) {
	if c.entered[c.fsys.Resolve(dir)] {
		return
	}
	c.entered[c.fsys.Resolve(dir)] = true
	entries, err := c.fsys.ReadDir(dir)
	if err != nil {
		c.report.ErrorAt(node.Pos{File: dir}, "%v", node.Unreadable(err))
	}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
			c.hidden = append(c.hidden, name)
		case entry.IsDir():
			c.addDir(name, found)
		case mayHoldDocuments(entry.Name()):
			c.add(name, found)
		case entry.Type() == fs.ModeSymlink:
			c.addLink(name, found)
		}
	}
}

func mayHoldDocuments(name string) bool {
	name = strings.ToLower(name)
	switch filepath.Ext(name) {
	case ".yaml", ".yml":
		return true
	case ".json":
		inner := filepath.Ext(strings.TrimSuffix(name, ".json"))
		return !draft.IsConfiguration(name) &&
			!slices.Contains([]string{".tfvars", ".tftest", ".tofutest", ".tfstate", ".schema"}, inner)
	}
	return false
}

func (c *collector) add(name string, found file) {
	dir := c.fsys.Resolve(filepath.Dir(name))
	path := filepath.Join(dir, filepath.Base(name))
	if f := c.byPath[c.fsys.Resolve(name)]; f != nil {
		f.named = f.named || found.named
		return
	}
	f := &found
	f.name = name
	f.path = path
	f.dir = dir
	if f.named {
		f.parse(filesys.ReadStream(c.fsys, name))
	} else {
		f.parse(filesys.ReadFile(c.fsys, name))
	}
	c.files = append(c.files, f)
	c.byPath[c.fsys.Resolve(name)] = f
}

// withoutData drops the files that were found in a directory but belong to a module. Furrow's own documents inside a
// module are kept in two cases: the module's directory also holds the document that names it as a source, or no
// document names the module at all. Other tools' manifests inside a module are always dropped.
func (l *loader) withoutData(files []*file) []*file {
	modules, shared := map[string]bool{}, map[string]bool{}
	for _, f := range files {
		for _, doc := range f.docs {
			for _, path := range l.dataPaths(doc, f.dir) {
				if within(path, f.dir) {
					shared[path] = true
				} else {
					modules[path] = true
				}
			}
		}
	}
	isModule := newModuleDirs(l.fsys)
	return slices.DeleteFunc(files, func(f *file) bool {
		first := slices.IndexFunc(f.docs, func(doc *node.Node) bool { return formatOf(doc).accepted() })
		switch {
		case f.named:
			return false
		case f.under(modules):
			if first >= 0 {
				l.skipped.Warnf(f.docs[first], "not read, because the file belongs to a module; name it with -f to apply it")
			}
			return true
		case slices.ContainsFunc(f.docs, isOwnDocument), f.settings(), f.brokenDocument(l.fsys):
			return false
		case !f.under(shared) && (!f.isManifest() || !isModule.above(f)):
			return false
		case first >= 0:
			l.skipped.Warnf(f.docs[first], "not read, because the file belongs to a module; name it with -f to apply it")
		}
		return true
	})
}

// brokenDocument reports whether a file that does not parse was meant as a document, and not as a template.
func (f *file) brokenDocument(fsys filesys.FS) bool {
	if f.report.Err() == nil {
		return false
	}
	data, _ := filesys.ReadFile(fsys, f.path)
	text, _ := new(node.Report).DecodeText(f.name, data)
	return documentMark.MatchString(text)
}

// dataPaths returns the directories and files that a document takes as a module's content.
func (l *loader) dataPaths(doc *node.Node, dir string) (paths []string) {
	var addresses []string
	switch formatOf(doc) {
	case firestartrFormat:
		module, files := firestartr.Inputs(doc)
		addresses = append(addresses, module)
		for _, name := range files {
			paths = append(paths, filepath.Join(dir, name))
		}
	case nativeFormat, convergeFormat:
		addresses = append(addresses, doc.TextAt("spec", "source"))
		for _, child := range doc.ItemsAt("spec", "workspaces") {
			addresses = append(addresses, child.TextAt("spec", "source"))
		}
	}
	for _, address := range addresses {
		if t, err := l.sources.find(address, dir); t != nil && err == nil {
			paths = append(paths, t.dirs...)
		}
	}
	return paths
}

// within reports whether path is dir or lies beneath it.
func within(dir, path string) bool {
	const separator = string(filepath.Separator)
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, separator)+separator)
}

// under reports whether path is within any of dirs.
func under(dirs map[string]bool, path string) bool {
	for !dirs[path] {
		parent := filepath.Dir(path)
		if parent == path {
			return false
		}
		path = parent
	}
	return true
}

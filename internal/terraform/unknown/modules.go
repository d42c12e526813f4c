package unknown

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/terraform/tfmodule"
)

const (
	manifestFile = ".terraform/modules/modules.json"
	dependsOn    = "depends_on"
	// maxCalls bounds the module calls that are followed. A few directories that call each other can make very many.
	maxCalls = 20_000
)

// module is the files of one directory. Several calls may share it.
type module struct {
	// dir is its real path.
	dir   string
	files []*file
	// objects are by the names that refer to them, such as var.x, data.x.y and module.x.
	objects map[string]*object
	locals  map[string]*argument
	// unreadable is the name of a file that could not be read or parsed, if there is one.
	unreadable string
}

// object is a block together with those that override it.
type object struct{ blocks []*block }

// call is the root module, or a module as one module block calls it.
type call struct {
	*module
	// path is the directory as the engine names it in messages.
	path     string
	parent   *call
	block    *object
	children map[string]*call
}

// manifest is init's record of where each module is.
type manifest struct {
	Modules []installed `json:"Modules"`
}

type installed struct {
	Key     string `json:"Key"`
	Source  string `json:"Source"`
	Version string `json:"Version,omitempty"`
	Dir     string `json:"Dir"`
}

// configuration is a root module and all that it calls.
type configuration struct {
	dirs     Dirs
	manifest manifest
	modules  map[string]*module
	// calls begins with the root.
	calls []*call
}

// Dirs says where a configuration is.
type Dirs struct {
	// Work bounds all that is read and written. Its name has no links in it.
	Work *os.Root
	// Root is the real path of the root module.
	Root string
	// TofuFiles says that the engine loads .tofu files.
	TofuFiles bool
}

// read follows links, but reads only a regular file in the work directory.
func (d Dirs) read(name string) (resolved string, src []byte, ok bool) {
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", nil, false
	}
	if info, err := d.Work.Stat(d.inWork(resolved)); err != nil || !info.Mode().IsRegular() {
		return "", nil, false
	}
	src, err = d.Work.ReadFile(d.inWork(resolved))
	return resolved, src, err == nil
}

// inWork returns the name by which Work knows a path. Work refuses it if it lies outside.
func (d Dirs) inWork(name string) string { return strings.TrimPrefix(name, d.Work.Name()+"/") }

// write replaces a file, and never writes through a link to another.
func (d Dirs) write(name, content string) error {
	name = d.inWork(name)
	if err := d.Work.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if err := d.Work.RemoveAll(name); err != nil {
		return err
	}
	return d.Work.WriteFile(name, []byte(content), 0o600)
}

// load reads the root module and what it calls. Before init, only local modules are found.
func load(dirs Dirs) *configuration {
	c := &configuration{dirs: dirs, modules: map[string]*module{}}
	if _, src, ok := dirs.read(filepath.Join(dirs.Root, manifestFile)); ok {
		_ = json.Unmarshal(src, &c.manifest) // The engine explains a manifest that it cannot read.
	}
	places := map[string]string{}
	for _, m := range c.manifest.Modules {
		places[m.Key] = m.Dir
	}
	c.addCall(&call{module: c.loadModule("."), path: "."}, "", places)
	return c
}

func (c *configuration) root() *call { return c.calls[0] }

func (c *configuration) addCall(caller *call, keyPrefix string, places map[string]string) {
	c.calls = append(c.calls, caller)
	caller.children = map[string]*call{}
	for _, address := range slices.Sorted(maps.Keys(caller.objects)) {
		name, ok := strings.CutPrefix(address, "module.")
		if !ok {
			continue
		}
		child := &call{parent: caller, block: caller.objects[address]}
		child.path, ok = places[keyPrefix+name]
		if !ok {
			child.path, ok = child.block.localSource(caller.path)
		}
		if ok && len(c.calls) < maxCalls {
			child.module = c.loadModule(child.path)
		}
		if child.module == nil || caller.isWithin(child.module) {
			child.module = &module{unreadable: address}
		}
		caller.children[name] = child
		c.addCall(child, keyPrefix+name+".", places)
	}
}

func (c *call) isWithin(m *module) bool { return c != nil && (c.module == m || c.parent.isWithin(m)) }

func (o *object) localSource(from string) (string, bool) {
	source, ok := o.constant("source")
	if !ok || source.Type() != cty.String || source.IsNull() {
		return "", false
	}
	text := source.AsString()
	return path.Join(from, text), strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../")
}

func (c *configuration) loadModule(place string) *module {
	dir := place
	if !filepath.IsAbs(dir) {
		dir = c.dirs.Root + "/" + dir
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil || !strings.HasPrefix(dir, c.dirs.Work.Name()+"/") {
		return &module{unreadable: place}
	}
	if m, ok := c.modules[dir]; ok {
		return m
	}
	m := &module{dir: dir, objects: map[string]*object{}, locals: map[string]*argument{}}
	c.modules[dir] = m
	names, err := tfmodule.ConfigurationFiles(dir, c.dirs.TofuFiles)
	if err != nil {
		m.unreadable = place
	}
	for _, name := range names {
		resolved, src, readable := c.dirs.read(filepath.Join(dir, name))
		f, valid := parseFile(name, src)
		if !readable || !valid {
			m.unreadable = path.Join(place, name)
			continue
		}
		f.real = resolved
		m.add(f)
	}
	return m
}

// add takes the files in the order in which the engine merges them.
func (m *module) add(f *file) {
	m.files = append(m.files, f)
	for _, b := range f.blocks {
		if b.kind == "locals" {
			for _, a := range b.arguments {
				m.locals[a.name] = a
			}
		}
		address := b.address()
		if address == "" {
			continue
		}
		if m.objects[address] == nil {
			m.objects[address] = &object{}
		}
		m.objects[address].blocks = append(m.objects[address].blocks, b)
	}
}

// address returns the name by which expressions refer to the block, or "" if they cannot.
func (b *block) address() string {
	if len(b.labels) != labelCounts[b.kind] {
		return ""
	}
	name := strings.Join(b.labels, ".")
	switch b.kind {
	case "variable":
		return "var." + name
	case "resource":
		return name
	case "data", "ephemeral", "module", "output":
		return b.kind + "." + name
	}
	return ""
}

// argument returns the argument that counts after overrides, or nil.
func (o *object) argument(name string) (found *argument) {
	for _, a := range o.arguments() {
		if a.name == name {
			found = a
		}
	}
	return found
}

// arguments includes those that are overridden.
func (o *object) arguments() (all []*argument) {
	for _, b := range o.blocks {
		all = append(all, b.arguments...)
	}
	return all
}

// constant returns null for an argument that is not given.
func (o *object) constant(name string) (cty.Value, bool) {
	a := o.argument(name)
	if a == nil {
		return cty.NullVal(cty.DynamicPseudoType), true
	}
	return a.constant()
}

func (o *object) isRepeated() bool {
	return o.argument("count") != nil || o.argument("for_each") != nil
}

// blocksOf returns the module's blocks of one kind.
func (m *module) blocksOf(kind string) (blocks []*block) {
	for _, f := range m.files {
		for _, b := range f.blocks {
			if b.kind == kind {
				blocks = append(blocks, b)
			}
		}
	}
	return blocks
}

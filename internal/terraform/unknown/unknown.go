// Package unknown lets the unmodified engines plan with inputs that are not known yet. It rewrites a preview's own copy
// of an initialised configuration, finds what cannot be planned that way, and takes its traces out of what users see.
//
// A variable's block moves to a small module, which is given the planned value and outputs it. A data source that reads
// a planned state is pointed at a file of the known outputs. References to either go to a local value, which has the
// unknown parts in place. Every line of the user's files keeps its number.
package unknown

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/run"
)

// Deferral is the error of a configuration that cannot be planned until its upstreams have been applied.
type Deferral struct{ Reason string }

func (d *Deferral) Error() string { return d.Reason }

func deferral(format string, args ...any) error { return &Deferral{fmt.Sprintf(format, args...)} }

// Rewrite is one configuration, and the planned values that it is to get.
type Rewrite struct {
	*configuration
	locator Locator
	// prefix begins every name that is made up, and occurs nowhere in the configuration.
	prefix string
	// variables has those of the root module that have unknown parts.
	variables map[string]cty.Value
	upstreams []upstream
	// readers are the data blocks that may read an upstream's state.
	readers map[*object]*reader
	// origins has the user's file for each file that was rewritten or made up, by the names that the engine shows.
	origins map[string]origin
}

// origin is a file of the user's, and the name that the engine would show for it.
type origin struct {
	name string
	file *file
}

// Load reads a configuration, and changes nothing.
func Load(dirs Dirs, preview run.Preview, locator Locator) (*Rewrite, error) {
	return prepare(load(dirs), preview, locator)
}

func prepare(c *configuration, preview run.Preview, locator Locator) (*Rewrite, error) {
	r := &Rewrite{
		configuration: c, locator: locator, prefix: "furrow_preview_",
		variables: map[string]cty.Value{}, readers: map[*object]*reader{}, origins: map[string]origin{},
	}
	for r.mentions(r.prefix) {
		r.prefix += "x_"
	}
	for name, planned := range preview.Vars {
		if r.root().objects["var."+name] == nil || planned.Known() {
			continue
		}
		value, err := decodeValue(planned)
		if err != nil {
			return nil, fmt.Errorf("read the planned value of %s: %w", name, err)
		}
		r.variables[name] = value
	}
	for _, planned := range preview.States {
		decoded, err := decodeUpstream(planned)
		if err != nil {
			return nil, err
		}
		r.upstreams = append(r.upstreams, decoded)
	}
	r.guessReads(preview.LastRead)
	return r, nil
}

func (r *Rewrite) mentions(text string) bool {
	for _, m := range r.modules {
		for _, f := range m.files {
			if strings.Contains(f.name, text) || bytes.Contains(f.src, []byte(text)) {
				return true
			}
		}
	}
	return false
}

// dataPath returns the path of a file that is not configuration, from the root module.
func (r *Rewrite) dataPath(name string) string { return path.Join(".terraform", r.prefix, name) }

// readData returns the expression for a JSON file that draft.addData has written.
func (r *Rewrite) readData(name string) string {
	return fmt.Sprintf("jsondecode(file(%q))", r.dataPath(name))
}

// draft is all that one call of Write changes.
type draft struct {
	*Rewrite
	edits map[*file][]edit
	// written has the content of files, by their full paths.
	written map[string]string
	helpers []installed
}

func (r *Rewrite) newDraft() *draft {
	return &draft{Rewrite: r, edits: map[*file][]edit{}, written: map[string]string{}}
}

// Write rewrites the configuration for the next plan. It comes after init, which need not be run again.
// If it returns a *Deferral, nothing has been written.
func (r *Rewrite) Write() error {
	if len(r.variables) == 0 && len(r.readers) == 0 {
		return nil
	}
	d := r.newDraft()
	if err := d.compose(); err != nil {
		return err
	}
	for name, content := range d.written {
		if err := r.dirs.write(name, content); err != nil {
			return fmt.Errorf("rewrite the configuration for the preview: %w", err)
		}
	}
	return nil
}

func (d *draft) compose() error {
	if err := d.checkReadable(); err != nil {
		return err
	}
	for _, dir := range slices.Sorted(maps.Keys(d.modules)) {
		if err := d.redirectReferences(d.modules[dir]); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.variables)) {
		if err := d.moveVariable(name); err != nil {
			return err
		}
	}
	for _, reader := range d.sortedReaders() {
		if err := d.reroute(reader); err != nil {
			return err
		}
	}
	d.addEditedFiles()
	d.addManifest()
	return nil
}

// checkReadable defers if a reference, or a provider block, could be in a file that was not read.
func (d *draft) checkReadable() error {
	flow := d.follow(unknownParts)
	for _, c := range d.calls {
		if c.unreadable == "" {
			continue
		}
		reads := slices.ContainsFunc(d.sortedReaders(), func(r *reader) bool { return r.call.module == c.module })
		if c.parent == nil || reads || flow.object(c.parent, c.block) != "" {
			return deferral("%s cannot be read, so it cannot be given the planned values.", c.unreadable)
		}
	}
	return nil
}

func (d *draft) addEditedFiles() {
	replaced := map[string]bool{}
	for _, c := range d.calls {
		for _, f := range c.files {
			if len(d.edits[f]) == 0 {
				continue
			}
			name := filepath.Join(c.dir, f.name)
			replaced[name] = true
			d.written[name] = f.edited(span{0, len(f.src)}, d.edits[f])
			d.origins[path.Join(c.path, f.name)] = origin{path.Join(c.path, f.name), f}
		}
	}
	// A link could lead, perhaps through others, to a file that has been rewritten for another module.
	for _, m := range d.modules {
		for _, f := range m.files {
			if name := filepath.Join(m.dir, f.name); f.real != name && !replaced[name] {
				d.written[name] = string(f.src)
			}
		}
	}
}

func (d *draft) addManifest() {
	if len(d.helpers) == 0 {
		return
	}
	modules := d.manifest.Modules
	if len(modules) == 0 {
		modules = []installed{{Dir: "."}}
	}
	d.written[filepath.Join(d.dirs.Root, manifestFile)] = string(encodeJSON(manifest{slices.Concat(modules, d.helpers)}))
}

func (d *draft) addData(name string, content []byte) {
	d.written[filepath.Join(d.dirs.Root, d.dataPath(name))] = string(content)
}

// generated is an object in a made-up file. Its values are strings, raw JSON, or more of the same.
type generated map[string]any

// interpolate returns an expression as JSON syntax takes it.
func interpolate(format string, args ...any) string { return "${" + fmt.Sprintf(format, args...) + "}" }

// The endings of the names of made-up files.
const (
	primaryFile  = ".tf.json"
	overrideFile = "_override.tf.json"
)

// addCompanion adds a file to a module, for the sake of one of its blocks. The content is all on the block's first
// line, so that an error in it can be shown as an error there.
func (d *draft) addCompanion(m *module, b *block, id, ending string, content generated) {
	// Override files are merged in the order of their names, and this one must be the last.
	name := "~" + d.prefix + id + ending
	for _, f := range m.files {
		if f.isOverride() && f.name > name {
			name = f.name + name
		}
	}
	d.written[filepath.Join(m.dir, name)] = b.lineBreaksBefore() + string(encodeJSON(content))
	for _, c := range d.calls {
		if c.module == m {
			d.origins[path.Join(c.path, name)] = origin{path.Join(c.path, b.file.name), b.file}
		}
	}
}

func (b *block) lineBreaksBefore() string { return strings.Repeat("\n", b.file.lineAt(b.span.start)-1) }

// where names a place in a file for people.
func (c *call) where(f *file, offset int) string {
	return fmt.Sprintf("%s:%d", path.Join(c.path, f.name), f.lineAt(offset))
}

// firstCall returns one of the calls of a module.
func (c *configuration) firstCall(m *module) *call {
	return c.calls[slices.IndexFunc(c.calls, func(other *call) bool { return other.module == m })]
}

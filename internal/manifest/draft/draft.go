// Package draft collects native documents as they are read, and remembers where each field came from.
package draft

import (
	"errors"
	"strconv"
	"strings"

	"furrow/internal/core/backend"
	"furrow/internal/core/document"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
	"furrow/internal/terraform/tfmodule"
)

// Origin says what a native document was made from.
type Origin struct {
	// Root is the document as it was written.
	Root *node.Node
	// Dir is where its relative paths start.
	Dir string
	// Fields maps the dotted path of a native field to the value that gave it.
	// Any other field is looked for at its own path.
	Fields map[string]*node.Node
}

// Find returns the written value nearest to the native field at path.
func (o Origin) Find(path ...string) *node.Node {
	for i := len(path); i > 0; i-- {
		if n := o.Fields[strings.Join(path[:i], ".")]; n != nil {
			return n.Nearest(path[i:]...)
		}
	}
	return o.Root.Nearest(path...)
}

type identity struct {
	kind protocol.Kind
	name string
}

// Draft is the documents read so far, and what is wrong with them.
type Draft struct {
	node.Report
	// FS has the documents, and the files that they name.
	FS        filesys.FS
	Documents protocol.Documents
	origins   map[identity]Origin
}

// declare reserves a document's name. A document without a usable name is left out of the draft, because problems are
// traced to their files by name.
func (d *Draft) declare(kind protocol.Kind, name string, origin Origin) bool {
	at := origin.Find("metadata", "name")
	if name == "" {
		if !d.Faulty(at) {
			d.Errorf(at, "the %s has no name; give it one", kind)
		}
		return false
	}
	if first, twice := d.origins[identity{kind, name}]; twice {
		d.Errorf(at, "%s %s is declared twice, first at %s; rename or remove one",
			kind, name, first.Find("metadata", "name").Pos)
		return false
	}
	if d.origins == nil {
		d.origins = map[identity]Origin{}
	}
	d.origins[identity{kind, name}] = origin
	return true
}

// Add adds a document whose spec needs no more checks than its own Validate.
func (d *Draft) Add(kind protocol.Kind, meta protocol.Metadata, spec document.Spec, origin Origin) {
	if d.declare(kind, meta.Name, origin) {
		d.Documents.Add(kind, meta, spec)
	}
}

// AddWorkspace adds a Workspace, with its defaults written out.
func (d *Draft) AddWorkspace(meta protocol.Metadata, spec workspace.Spec, origin Origin) {
	d.checkSpec(spec, origin)
	d.Add(protocol.KindWorkspace, meta, spec.WithDefaults(), origin)
}

// AddStack adds a Stack, with the defaults of its workspaces written out.
func (d *Draft) AddStack(meta protocol.Metadata, spec workspace.Stack, origin Origin) {
	complete := true
	for i, child := range spec.Workspaces {
		root := origin.Find("spec", "workspaces", strconv.Itoa(i))
		own := Origin{Root: root, Dir: origin.Dir, Fields: map[string]*node.Node{"metadata": root}}
		d.checkSpec(child.Spec, own)
		complete = d.declare(protocol.KindWorkspace, child.Name, own) && complete
		spec.Workspaces[i].Spec = child.Spec.WithDefaults()
	}
	if d.declare(protocol.KindStack, meta.Name, origin) && complete {
		d.Documents.Add(protocol.KindStack, meta, spec)
	}
}

// AddProfile adds a Profile.
func (d *Draft) AddProfile(meta protocol.Metadata, spec workspace.Profile, origin Origin) {
	d.checkHCL(
		"providers.tf", backend.SecretPlaceholder.ReplaceAllString(spec.Providers, "secret"),
		origin.Find("spec", "providers"),
	)
	for _, warning := range (workspace.Spec{Sync: spec.Sync}).Warnings() {
		d.Warnf(origin.Find("spec", "sync"), "%s", warning)
	}
	d.Add(protocol.KindProfile, meta, spec, origin)
}

func (d *Draft) checkSpec(spec workspace.Spec, origin Origin) {
	d.checkHCL("main.tf", spec.Module, origin.Find("spec", "module"))
	for name, text := range spec.Files {
		if IsConfiguration(name) && !strings.Contains(strings.TrimPrefix(name, "./"), "/") {
			d.checkHCL(name, text, origin.Find("spec", "files", name))
		}
	}
	for _, warning := range spec.Warnings() {
		d.Warnf(origin.Find("spec", "sync"), "%s", warning)
	}
}

// IsConfiguration reports whether either engine would load a file of this name.
func IsConfiguration(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return strings.HasSuffix(name, ".tf") || strings.HasSuffix(name, ".tofu")
}

func (d *Draft) checkHCL(filename, text string, at *node.Node) {
	if text == "" || d.Faulty(at) {
		return
	}
	if err, ok := errors.AsType[*tfmodule.SyntaxError](tfmodule.CheckSyntax(filename, []byte(text))); ok {
		d.ErrorAt(at.TextPos(err.Line), "%s: invalid HCL on its line %d: %s", at.Path(), err.Line, err.Cause)
	}
}

// EachWorkspace visits the spec of every workspace, those of stacks included.
func (d *Draft) EachWorkspace(visit func(*workspace.Spec, Origin)) {
	for i := range d.Documents.Workspaces {
		doc := &d.Documents.Workspaces[i]
		visit(&doc.Spec, d.origins[identity{protocol.KindWorkspace, doc.Metadata.Name}])
	}
	for _, stack := range d.Documents.Stacks {
		for i := range stack.Spec.Workspaces {
			child := &stack.Spec.Workspaces[i]
			visit(&child.Spec, d.origins[identity{protocol.KindWorkspace, child.Name}])
		}
	}
}

// Validate records the problems of the documents, less those that only echo an earlier error.
func (d *Draft) Validate() {
	var found node.Report
	for _, p := range d.Documents.Validate() {
		at := d.origins[identity{protocol.Kind(p.Kind), p.Name}].Find(p.Path...)
		if !d.Faulty(at) {
			found.Errorf(at, "%s", p.Message)
		}
	}
	d.Absorb(&found)
}

// Locate words a problem as FILE:LINE: cause, if it is in one of the documents.
func (d *Draft) Locate(p fault.Problem) string {
	origin, ok := d.origins[identity{protocol.Kind(p.Kind), p.Name}]
	if !ok {
		return p.String()
	}
	var one node.Report
	one.Errorf(origin.Find(p.Path...), "%s", p.Message)
	return one.Err().Error()
}

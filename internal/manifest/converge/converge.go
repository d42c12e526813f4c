// Package converge translates the stdterraform documents of salesforce/converge into native ones.
package converge

import (
	"cmp"
	"slices"

	"furrow/internal/core/fault"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
)

const (
	// Kind is the one kind that is translated. It is also the class of its workspaces.
	Kind = "stdterraform"
	// AppName is the name, less its extension, of the file that names an app.
	AppName = "converge"
	// AppLabel holds the name of a workspace's app.
	AppLabel = "converge.sh/app"
)

// Type is the type of a document.
type Type string

// The types.
const (
	Resource       Type = "resource"
	ProviderConfig Type = "providerconfig"
	Manifest       Type = "manifest"
	ReactorBinding Type = "reactorbinding"
)

var spellings = map[Type][]string{
	Resource:       {"resource", "resources", "res"},
	ProviderConfig: {"providerconfig", "providerconfigs", "config", "configs", "pc"},
	Manifest:       {"manifest", "manifests", "kind", "kinds", "crd", "crds"},
	ReactorBinding: {"reactorbinding", "reactorbindings", "binding", "bindings", "rb"},
}

// ParseType reads a type as conctl does. The empty string is no type.
func ParseType(s string) (Type, error) {
	for t, names := range spellings {
		if slices.Contains(names, s) {
			return t, nil
		}
	}
	if s == "" {
		return "", nil
	}
	return "", fault.New(fault.Invalid, "type %.64q is unknown; %s",
		s, node.Suggest(s, []string{string(Resource), string(ProviderConfig), string(Manifest)}))
}

// Recognizes reports whether a document without an apiVersion is converge's.
func Recognizes(doc *node.Node) bool {
	t, _ := ParseType(doc.TextAt("type"))
	return doc.TextAt("kind") == Kind || hasAny(doc, "kind_version", "watch_kind") ||
		t != "" && hasAny(doc, "kind", "name")
}

func hasAny(doc *node.Node, fields ...string) bool {
	return slices.ContainsFunc(fields, func(name string) bool { return doc.Get(name) != nil })
}

func typeByShape(doc *node.Node) Type {
	switch spec := doc.Get("spec"); {
	case hasAny(doc, "watch_kind", "reactor"):
		return ReactorBinding
	case hasAny(doc, "reactions", "spec_schema", "finalizer_name"):
		return Manifest
	case hasAny(spec, "source", "vars", "tf_version"):
		return Resource
	case hasAny(doc, "is_default", "data"), hasAny(spec, "backend", "state_prefix", "binary", "s3", "azurerm", "gcs"):
		return ProviderConfig
	}
	return Resource
}

// Translator adds converge's documents to a draft.
type Translator struct {
	draft *draft.Draft
	// fallback is the type of documents that give none.
	fallback Type
	// defaultConfig is the is_default field of the default providerconfig.
	defaultConfig *node.Node
}

// New returns a Translator. Without a fallback, a document that gives no type is judged by its shape.
func New(d *draft.Draft, fallback Type) *Translator { return &Translator{draft: d, fallback: fallback} }

// header is what every document has.
type header struct {
	Type        string `json:"type"`
	Kind        string `json:"kind"`
	KindVersion int    `json:"kind_version"`
}

// App returns the app that the content of a converge.yaml names. It is empty for nil.
func (t *Translator) App(content *node.Node) string {
	var file struct {
		App string `json:"app"`
	}
	if content != nil {
		t.draft.Decode(content, &file)
		t.draft.Require(content, "app")
	}
	return file.App
}

// Add translates one document. A resource is labelled with app, if there is one.
func (t *Translator) Add(origin draft.Origin, app string) {
	d, doc := t.draft, origin.Root
	own, err := ParseType(doc.TextAt("type"))
	if err != nil {
		d.Errorf(doc.Get("type"), "%v", err)
		return
	}
	docType := cmp.Or(own, t.fallback, typeByShape(doc))
	if docType == ReactorBinding {
		d.Errorf(doc, "reactorbinding %.64q is not supported; use a Notification to hear of changes", doc.TextAt("name"))
		return
	}
	if kind := doc.TextAt("kind"); kind != "" && kind != Kind {
		d.Errorf(doc.Get("kind"), "converge kind %.64q is not supported; only %s is, and a Stack can compose its workspaces",
			kind, Kind)
		return
	}
	var h header
	switch docType {
	case ProviderConfig:
		h = t.addConfig(origin)
	case Manifest:
		h = t.addManifest(origin)
	default:
		h = t.addResource(origin, app)
	}
	if at := doc.Get("kind_version"); !at.Absent() && !d.Faulty(at) && h.KindVersion != 1 {
		d.Errorf(at, "%s has no version %d; write 1", Kind, h.KindVersion)
	}
}

package manifest

import (
	"maps"
	"slices"

	"furrow/internal/core/document"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
)

// stackSpec is a Stack's spec as it is written. The defaults are merged into each workspace's spec as the file is read,
// since only a file tells a field that is left out from one that is written as empty.
type stackSpec struct {
	workspace.Stack
	Defaults *workspace.Spec `json:"defaults,omitempty" doc:"Beneath each workspace's own spec. Maps merge by key. A list, or a value that is written as empty, replaces the default."`
}

func readStack(d *draft.Draft, origin draft.Origin) {
	meta, spec := decode[stackSpec](d, origin)
	d.AddStack(meta, spec.Stack, origin)
}

// mergeDefaults gives each workspace of a Stack the fields that it inherits. They keep their own lines, so an error in
// a default is reported once, where it was written. Whatever is malformed is left for decoding to report.
func mergeDefaults(report *node.Report, doc *node.Node) {
	defaults := doc.Get("spec", "defaults")
	isStack := formatOf(doc) == nativeFormat && doc.TextAt("kind") == string(document.Stack)
	if !isStack || defaults == nil || defaults.Kind != node.Map {
		return
	}
	children := doc.ItemsAt("spec", "workspaces")
	values, text := 0, 0
	defaults.Walk(func(n *node.Node) {
		values += len(children)
		text += len(children) * len(n.Text)
	})
	if values > node.MaxValues || text > node.MaxExpanded {
		report.Errorf(defaults, "repeated for %d workspaces, this passes the limit of %d values or %d MiB; "+
			"move what is large into a module or a variable file", len(children), node.MaxValues, node.MaxExpanded>>20)
		return
	}
	for _, child := range children {
		switch own := child.Get("spec"); {
		case child.Kind != node.Map:
		case own.Absent():
			child.Fields["spec"] = defaults
		case own.Kind == node.Map:
			child.Fields["spec"] = mergeSpec(defaults, own)
		}
	}
}

// variableFields are the fields of a spec that give input variables. A variable may be in only one of them.
var variableFields = []string{"vars", "textVars", "varsFrom"}

// displaces lists, for a field of a spec or of its sync block, the defaults that cannot stand beside it.
var displaces = map[string][]string{
	"source":   {"module", "upload"},
	"module":   {"source", "sourceSecret", "upload"},
	"stateKey": {"stateID"},
	"stateID":  {"stateKey"},
	"period":   {"schedule", "timezone"},
	"schedule": {"period"},
}

func mergeSpec(defaults, own *node.Node) *node.Node {
	inherited := without(defaults, displacedBy(own))
	var ownVariables []string
	for _, field := range variableFields {
		if given := own.Get(field); given != nil {
			ownVariables = append(ownVariables, given.Keys()...)
		}
	}
	for name, value := range inherited.Fields {
		switch {
		case slices.Contains(variableFields, name):
			// A null in the same field must still find the default that it removes.
			elsewhere := slices.DeleteFunc(slices.Clone(ownVariables), func(key string) bool {
				return own.Get(name, key) != nil
			})
			inherited.Fields[name] = without(value, elsewhere)
		case name == "sync":
			inherited.Fields[name] = without(value, displacedBy(own.Get(name)))
		case name == "engine" && otherEngine(value, own.Get(name)):
			inherited.Fields[name] = without(value, []string{"version"})
		}
	}
	merged := overlay(inherited, own)
	for name, value := range own.Fields {
		beneath := inherited.Get(name)
		if beneath != nil && beneath.Kind == node.Map && value.Kind == node.Map && len(value.Fields) > 0 {
			merged.Fields[name] = overlay(beneath, value)
		}
	}
	return merged
}

func displacedBy(own *node.Node) (names []string) {
	for name, others := range displaces {
		if !own.Get(name).Absent() {
			names = append(names, others...)
		}
	}
	return names
}

// otherEngine reports whether a workspace names another engine than the default, whose version then means nothing.
func otherEngine(inherited, own *node.Node) bool {
	a, b := inherited.TextAt("binary"), own.TextAt("binary")
	return a != "" && b != "" && a != b
}

// overlay returns a mapping with the entries of both. A null that is spelt out removes the entry beneath it. A key with
// nothing after it says nothing, so that a half-written line drops no default.
func overlay(beneath, own *node.Node) *node.Node {
	merged := *own
	merged.Fields = map[string]*node.Node{}
	maps.Copy(merged.Fields, beneath.Fields)
	for key, value := range own.Fields {
		switch {
		case value.Kind != node.Null || beneath.Fields[key] == nil:
			merged.Fields[key] = value
		case value.Text != "":
			delete(merged.Fields, key)
		}
	}
	return &merged
}

// without returns a copy of a mapping that lacks some keys.
func without(n *node.Node, keys []string) *node.Node {
	rest := *n
	rest.Fields = maps.Clone(n.Fields)
	maps.DeleteFunc(rest.Fields, func(key string, _ *node.Node) bool { return slices.Contains(keys, key) })
	return &rest
}

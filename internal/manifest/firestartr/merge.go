package firestartr

import (
	"maps"
	"slices"

	"furrow/internal/manifest/node"
)

// withDefaults returns n with the fields that it lacks, at any depth. A sync block is taken whole or not at all.
func withDefaults(n, defaults *node.Node) *node.Node {
	switch {
	case defaults == nil:
		return n
	case n == nil:
		return defaults
	case n.Kind != node.Map || n.Path() == "providers.terraform.sync":
		return n
	}
	merged := *n
	merged.Fields = maps.Clone(n.Fields)
	for key, value := range defaults.Fields {
		merged.Fields[key] = withDefaults(n.Fields[key], value)
	}
	return &merged
}

// withOverrides returns n with every value that over gives. Lists are merged by index.
func withOverrides(n, over *node.Node) *node.Node {
	if n == nil || n.Kind != over.Kind || n.Kind != node.Map && n.Kind != node.List {
		return over
	}
	merged := *n
	merged.Fields = maps.Clone(n.Fields)
	merged.Items = slices.Clone(n.Items)
	for key, value := range over.Fields {
		merged.Fields[key] = withOverrides(n.Fields[key], value)
	}
	for i, item := range over.Items {
		if i < len(n.Items) {
			merged.Items[i] = withOverrides(n.Items[i], item)
		} else {
			merged.Items = append(merged.Items, item)
		}
	}
	return &merged
}

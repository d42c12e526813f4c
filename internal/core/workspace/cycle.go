package workspace

import (
	"maps"
	"slices"
	"strings"
)

// Cycle is a path of workspaces, each depending on the next, that ends where it began.
type Cycle []string

func (c Cycle) String() string {
	return "these workspaces depend on each other in a cycle: " + strings.Join(c, " -> ") +
		"; remove one of the dependencies"
}

// FindCycle returns a cycle in the graph of each workspace's upstreams, or nil if it has none.
func FindCycle(upstreams map[string][]string) Cycle {
	var path []string
	onPath, cleared := map[string]bool{}, map[string]bool{}
	var visit func(names []string) Cycle
	visit = func(names []string) Cycle {
		for _, name := range names {
			if onPath[name] {
				return append(slices.Clone(path[slices.Index(path, name):]), name)
			}
			if cleared[name] {
				continue
			}
			path = append(path, name)
			onPath[name] = true
			if cycle := visit(upstreams[name]); cycle != nil {
				return cycle
			}
			path = path[:len(path)-1]
			onPath[name] = false
			cleared[name] = true
		}
		return nil
	}
	return visit(slices.Sorted(maps.Keys(upstreams)))
}

package web

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"furrow/internal/core/state"
)

const resourcePageSize = 100

type resourcesView struct {
	workspaceView
	Search   string
	Matching []state.Resource
	Drifted  map[string]bool
	window   window
	// Blocks counts the resource blocks that match. With too many, there is no picture.
	Blocks  int
	Picture *picture
}

func (ui *UI) resources(r *http.Request, ws workspaceView) (_ templ.Component, err error) {
	v := resourcesView{workspaceView: ws, Search: r.URL.Query().Get("q"), Drifted: map[string]bool{}}
	v.window, err = windowOf(r, resourcePageSize)
	if err != nil {
		return nil, err
	}
	all, err := ui.service.Operations.Resources(r.Context(), v.caller, v.at.ref())
	text := strings.ToLower(strings.TrimSpace(v.Search))
	v.Matching = slices.DeleteFunc(all.Resources, func(r state.Resource) bool {
		return !strings.Contains(strings.ToLower(r.Address), text)
	})
	if drift := v.Shown.Drift; drift != nil {
		for _, change := range drift.Changes {
			v.Drifted[change.Address] = true
		}
	}
	blocks := map[string][]state.Resource{}
	for _, resource := range v.Matching {
		blocks[resource.Block] = append(blocks[resource.Block], resource)
	}
	v.Blocks = len(blocks)
	if v.Blocks > 0 && v.Blocks <= maxGraphNodes {
		v.Picture = new(v.draw(blocks))
	}
	return resourcesTab(v), err
}

// draw shows each resource block once, however many instances it has, within its module.
func (v resourcesView) draw(blocks map[string][]state.Resource) picture {
	var nodes []node
	needs := map[string][]string{}
	for _, block := range slices.Sorted(maps.Keys(blocks)) {
		instances := blocks[block]
		n := node{
			look:  look{tonePlain, "box", counted(len(instances), "instance")},
			Name:  block,
			Group: moduleOf(block),
			URL:   withQuery(v.at.url("resources"), "q", searchFor(block)),
		}
		n.Faint = instances[0].Data
		if n.Faint {
			n.Icon = "search"
			n.Word = "Data source"
		}
		for _, instance := range instances {
			if v.Drifted[instance.Address] {
				n.look = look{toneWarn, "warn", "Drifted"}
			}
			needs[block] = append(needs[block], instance.DependsOn...)
		}
		slices.Sort(needs[block])
		needs[block] = slices.DeleteFunc(slices.Compact(needs[block]), func(other string) bool {
			return blocks[other] == nil || other == block
		})
		nodes = append(nodes, n)
	}
	// A state lists indirect dependencies too, and drawing them would hide the shape.
	var edges []edge
	for _, n := range nodes {
		for _, needed := range needs[n.Name] {
			if !slices.ContainsFunc(needs[n.Name], func(via string) bool {
				_, implied := slices.BinarySearch(needs[via], needed)
				return implied
			}) {
				edges = append(edges, edge{From: needed, To: n.Name})
			}
		}
	}
	return draw(nodes, edges)
}

// moduleOf returns the module part of a block's address, such as module.a.module.b.
func moduleOf(block string) string {
	steps, n := strings.Split(block, "."), 0
	for n+2 < len(steps) && steps[n] == "module" {
		n += 2
	}
	return strings.Join(steps[:n], ".")
}

// searchFor returns text that all of a block's instances contain, although their modules have keys.
func searchFor(block string) string {
	return cmp.Or(strings.TrimPrefix(block, moduleOf(block)+"."), block)
}

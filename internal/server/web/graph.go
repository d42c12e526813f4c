package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/session"
	"furrow/internal/server/views"
	"furrow/internal/server/web/layered"
)

// maxGraphNodes is how many workspaces or resources are drawn. More could not be read.
const maxGraphNodes = 120

// node is a box of a picture.
type node struct {
	look
	Name, Group, URL string
	// Faint nodes are there only for their edges, and the Focus is what the picture is about.
	Faint, Focus bool
}

// edge joins two nodes by their names.
type edge struct {
	From, To string
	Labels   []string
}

// picture is a graph that has been laid out.
type picture struct {
	layered.Layout
	nodes []node
	edges []edge
	index map[string]int
	// group returns the address of a group, if groups have pages.
	group func(string) string
}

// The server cannot measure text, so these allow for the widest of the usual fonts.
const (
	nameCharWidth, longestName   = 7.3, 32
	labelCharWidth, longestLabel = 6.4, 24
	nodePadding, nodeHeight      = 52.0, 48.0
	pictureWidth                 = 1180.0
)

func draw(nodes []node, edges []edge) picture {
	p := picture{nodes: nodes, index: map[string]int{}}
	g := layered.Graph{NodeWidth: 150, NodeHeight: nodeHeight, Width: pictureWidth}
	for i, n := range nodes {
		p.index[n.Name] = i
		g.Groups = append(g.Groups, n.Group)
		g.NodeWidth = max(
			g.NodeWidth, nodePadding+nameCharWidth*float64(max(utf8.RuneCountInString(n.title()), len(n.Word)*5/6)),
		)
	}
	for _, e := range edges {
		from, hasFrom := p.index[e.From]
		if to, hasTo := p.index[e.To]; hasFrom && hasTo {
			width := 0.0
			if len(e.Labels) > 0 {
				width = 12 + labelCharWidth*float64(utf8.RuneCountInString(e.label()))
			}
			p.edges = append(p.edges, e)
			g.Edges = append(g.Edges, layered.Edge{From: from, To: to, LabelWidth: width})
		}
	}
	p.Layout = layered.Place(g)
	return p
}

// shorten drops the middle of a name, whose end is often what tells it from its siblings.
func shorten(name string, most int) string {
	if letters := []rune(name); len(letters) > most {
		return string(letters[:most/2]) + "…" + string(letters[len(letters)-(most-most/2-1):])
	}
	return name
}

func (n node) title() string {
	return shorten(strings.TrimPrefix(n.Name, n.Group+"."), longestName)
}

func (e edge) label() string {
	if all := strings.Join(e.Labels, ", "); len(all) <= longestLabel*3/4 || len(e.Labels) == 1 {
		return shorten(all, longestLabel)
	}
	return shorten(e.Labels[0], longestLabel-4) + " +" + strconv.Itoa(len(e.Labels)-1)
}

// flowing reports whether an edge's outputs are being put to use now.
func (p picture) flowing(e edge) bool { return p.nodes[p.index[e.To]].Tone == toneBusy }

// pending reports whether an edge leads to a workspace that waits.
func (p picture) pending(e edge) bool {
	return p.nodes[p.index[e.To]].look == phaseLook(workspace.Waiting)
}

func (p picture) undrawn() (n int) {
	for _, route := range p.Routes {
		if route.Points == nil {
			n++
		}
	}
	return n
}

// px writes a coordinate.
func px(x float64) string { return strings.TrimSuffix(strconv.FormatFloat(x, 'f', 1, 64), ".0") }

// trace returns an SVG path along a route, which ends short of its node to leave room for an arrow.
func trace(route layered.Route) string {
	const arrow = 6
	var path strings.Builder
	for i, command := 0, "M"; i < len(route.Points); i, command = i+2, "L" {
		from, to := route.Points[i], route.Points[i+1]
		if i == len(route.Points)-2 {
			to.X -= arrow
		}
		middle := px((from.X + to.X) / 2)
		fmt.Fprintf(&path, "%s%s %sC%s %s %s %s %s %s",
			command, px(from.X), px(from.Y), middle, px(from.Y), middle, px(to.Y), px(to.X), px(to.Y))
	}
	return path.String()
}

func arrowhead(route layered.Route) string {
	tip := route.Points[len(route.Points)-1]
	return "M" + px(tip.X-1) + " " + px(tip.Y) + "l-6 -3.5v7z"
}

type graphView struct {
	views.FleetGraph
	selection
	// Around is the workspace whose neighbours are shown, in place of a selection.
	Around  string
	Picture picture
}

func (ui *UI) graph(r *http.Request) (page, error) {
	ctx, caller := r.Context(), session.Caller(r.Context())
	chosen, filter, err := selectionOf(r)
	if err != nil {
		return page{}, err
	}
	v := graphView{selection: chosen, Around: r.URL.Query().Get("around")}
	if v.Around != "" {
		v.FleetGraph, err = ui.service.Views.GraphAround(ctx, caller, authz.Ref{Org: v.Org, Name: v.Around}, maxGraphNodes)
	} else {
		v.FleetGraph, err = ui.service.Views.FleetGraph(ctx, caller, v.Org, filter, maxGraphNodes)
	}
	var nodes []node
	var edges []edge
	for i, ws := range slices.Concat(v.Workspaces.Items, v.Beyond) {
		n := node{
			look:  phaseLook(ws.Phase),
			Name:  ws.Name,
			Group: ws.Stack,
			URL:   place{v.Org, ws.Name}.url(),
			Faint: i >= len(v.Workspaces.Items),
			Focus: ws.Name == v.Around,
		}
		if ws.Phase == "" {
			n.look = look{tonePlain, "void", "Not found"}
			n.URL = ""
		}
		nodes = append(nodes, n)
		for _, up := range ws.Upstreams {
			edges = append(edges, edge{From: up.Name, To: ws.Name, Labels: up.Carries()})
		}
	}
	v.Picture = draw(nodes, edges)
	v.Picture.group = func(stack string) string { return selection{Org: v.Org, Stack: stack}.url(sectionFleet) }
	return page{Title: "Graph", Section: sectionGraph, Org: v.Org, Body: graphPage(v)}, err
}

// tally counts the workspaces of each phase that are drawn.
func (v graphView) tally() map[workspace.Phase]int {
	counts := map[workspace.Phase]int{}
	for _, ws := range v.Workspaces.Items {
		counts[ws.Phase]++
	}
	return counts
}

func (v graphView) about() string {
	if v.Around != "" {
		return "Everything upstream and downstream of " + v.Around + "."
	}
	return "Outputs flow from left to right."
}

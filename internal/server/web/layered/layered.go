// Package layered lays out a directed graph from left to right, with its groups in boxes of their
// own. No two nodes, labels or boxes overlap, and no edge passes behind a node. The same graph
// always gets the same layout.
package layered

import (
	"cmp"
	"slices"
)

// Graph is what is to be laid out. Nodes are numbered from zero, and all have one size.
type Graph struct {
	// Groups has each node's group, or "" for none.
	Groups                []string
	Edges                 []Edge
	NodeWidth, NodeHeight float64
	// Width is how far unconnected parts may spread before they start a new row.
	Width float64
}

// Edge leads from one node to another, which is then to its right.
type Edge struct {
	From, To int
	// LabelWidth is zero for an edge with no label.
	LabelWidth float64
}

// Point is a place in the picture.
type Point struct{ X, Y float64 }

// Rect is an area of the picture.
type Rect struct{ X, Y, Width, Height float64 }

// Box surrounds a group, and has room for a title at its top.
type Box struct {
	Rect
	Group string
}

// Route is the way of an edge.
type Route struct {
	// Points come in pairs that are to be joined by a curve, with a level line from pair to pair.
	// There are none for an edge that closes a cycle, or that is beyond MaxBends.
	Points []Point
	Label  Rect
}

// Layout is where everything goes. Nodes and Routes are in the order of the graph's.
type Layout struct {
	Nodes         []Rect
	Routes        []Route
	Boxes         []Box
	Width, Height float64
	Crossings     int
}

const (
	// MaxBends bounds the work: it is how many columns all edges together may pass through.
	MaxBends = 4000
	// LabelHeight is that of every label.
	LabelHeight = 18.0
	// TitleHeight is the room above a group's first node.
	TitleHeight = 40.0

	nodeGap   = 26.0
	labelGap  = 10.0
	bendGap   = 14.0
	columnGap = 46.0
	boxMargin = 20.0
	partGap   = 28.0
	// groupColumns is how many columns a group's unconnected nodes may fill.
	groupColumns = 4
)

// Place lays a graph out.
func Place(g Graph) Layout {
	layout := Layout{Nodes: make([]Rect, len(g.Groups)), Routes: make([]Route, len(g.Edges))}
	ranks, edges := rank(g)
	parts := split(g, ranks, edges)
	for _, p := range parts {
		layout.Crossings += p.arrange()
	}
	// The large parts tell the story, and the small ones fill rows below them.
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(b.height, a.height) })
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(min(b.edges, 1), min(a.edges, 1)) })
	limit := g.Width
	for _, p := range parts {
		limit = max(limit, p.width)
	}
	var at Point
	for _, p := range parts {
		if at.X+p.width > limit {
			at = Point{0, layout.Height + partGap}
		}
		p.draw(&layout, at)
		layout.Width = max(layout.Width, at.X+p.width)
		layout.Height = max(layout.Height, at.Y+p.height)
		at.X += p.width + partGap
	}
	layout.spreadArrivals(g, edges)
	return layout
}

// spreadArrivals gives each edge its own place on the side of the node that it leads to.
func (l *Layout) spreadArrivals(g Graph, edges []int) {
	const apart = 11.0
	arrivals := map[int][][]Point{}
	for _, i := range edges {
		points := l.Routes[i].Points
		arrivals[g.Edges[i].To] = append(arrivals[g.Edges[i].To], points[len(points)-2:])
	}
	for _, ends := range arrivals {
		slices.SortStableFunc(ends, func(a, b []Point) int { return cmp.Compare(a[0].Y, b[0].Y) })
		n := float64(len(ends))
		for i, end := range ends {
			end[1].Y += (float64(i) - (n-1)/2) * min(apart, 0.7*g.NodeHeight/n)
		}
	}
}

// rank gives each node its column among the nodes, and returns the edges that can be drawn.
func rank(g Graph) (ranks []int, edges []int) {
	n := len(g.Groups)
	into := make([][]int, n)
	for i, e := range g.Edges {
		into[e.To] = append(into[e.To], i)
	}
	const unseen, visiting = -2, -1
	ranks = slices.Repeat([]int{unseen}, n)
	var visit func(node int)
	visit = func(node int) {
		if ranks[node] != unseen {
			return
		}
		ranks[node] = visiting
		best := 0
		for _, i := range into[node] {
			visit(g.Edges[i].From)
			if ranks[g.Edges[i].From] != visiting {
				best = max(best, ranks[g.Edges[i].From]+1)
				edges = append(edges, i)
			}
		}
		ranks[node] = best
	}
	for node := range n {
		visit(node)
	}
	pullSources(g, ranks, edges)
	length := func(i int) int { return 2*(ranks[g.Edges[i].To]-ranks[g.Edges[i].From]) - 1 }
	slices.SortStableFunc(edges, func(a, b int) int { return length(a) - length(b) })
	bends := 0
	return ranks, slices.DeleteFunc(edges, func(i int) bool {
		bends += length(i)
		return bends > MaxBends
	})
}

// pullSources moves each node that nothing leads to as far right as it can go, which shortens its
// edges. One in a group stays, unless it leads to another of the group, so that boxes stay narrow.
func pullSources(g Graph, ranks, edges []int) {
	nearest, tied := map[int]int{}, map[int]bool{}
	for _, i := range edges {
		if e := g.Edges[i]; ranks[e.From] == 0 {
			nearest[e.From] = min(cmp.Or(nearest[e.From], ranks[e.To]), ranks[e.To])
			tied[e.From] = tied[e.From] || g.Groups[e.From] == "" || g.Groups[e.From] == g.Groups[e.To]
		}
	}
	for node, next := range nearest {
		if tied[node] {
			ranks[node] = next - 1
		}
	}
}

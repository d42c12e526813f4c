package layered

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

const slack = 1e-6

func overlap(a, b Rect) bool {
	return a.X+slack < b.X+b.Width && b.X+slack < a.X+a.Width && a.Y+slack < b.Y+b.Height && b.Y+slack < a.Y+a.Height
}

func within(a, b Rect) bool {
	return a.X+slack >= b.X && a.Y+slack >= b.Y && a.X+a.Width <= b.X+b.Width+slack && a.Y+a.Height <= b.Y+b.Height+slack
}

func graphOf(groups []string, edges ...Edge) Graph {
	return Graph{Groups: groups, Edges: edges, NodeWidth: 160, NodeHeight: 48, Width: 1200}
}

func TestNothingOverlaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := graphOf(rapid.SliceOfN(rapid.SampledFrom([]string{"", "", "a", "b", "c"}), 1, 16).Draw(t, "groups"))
		node, acyclic := rapid.IntRange(0, len(g.Groups)-1), rapid.Bool().Draw(t, "acyclic")
		for range rapid.IntRange(0, 24).Draw(t, "edges") {
			if e := (Edge{
				node.Draw(t, "from"), node.Draw(t, "to"), float64(40 * rapid.IntRange(0, 2).Draw(t, "label")),
			}); !acyclic || e.From < e.To {
				g.Edges = append(g.Edges, e)
			}
		}
		layout := Place(g)
		if !reflect.DeepEqual(layout, Place(g)) {
			t.Fatal("the same graph got two layouts")
		}
		picture, solid := Rect{Width: layout.Width, Height: layout.Height}, append([]Rect{}, layout.Nodes...)
		for i, route := range layout.Routes {
			if route.Points == nil {
				if acyclic {
					t.Fatalf("edge %d is not drawn", i)
				}
				continue
			}
			from, to := layout.Nodes[g.Edges[i].From], layout.Nodes[g.Edges[i].To]
			if first, last := route.Points[0], route.Points[len(route.Points)-1]; first.X != from.X+from.Width ||
				last.X != to.X || first.X >= last.X {
				t.Fatalf("edge %d goes from %v to %v, between %v and %v", i, first, last, from, to)
			}
			if g.Edges[i].LabelWidth > 0 {
				solid = append(solid, route.Label)
			}
			for j, end := range route.Points[1:] {
				start := route.Points[j]
				piece := Rect{start.X, min(start.Y, end.Y), end.X - start.X, max(start.Y, end.Y) - min(start.Y, end.Y)}
				for _, n := range layout.Nodes {
					if overlap(piece, n) || !within(piece, picture) {
						t.Fatalf("edge %d passes behind %v, or leaves the picture, at %v", i, n, piece)
					}
				}
			}
		}
		for i, a := range solid {
			for _, b := range solid[:i] {
				if overlap(a, b) || !within(a, picture) {
					t.Fatalf("%v overlaps %v, or leaves %v", a, b, picture)
				}
			}
		}
		for i, box := range layout.Boxes {
			for n, area := range layout.Nodes {
				if member := g.Groups[n] == box.Group; member != within(area, box.Rect) || member != overlap(area, box.Rect) {
					t.Fatalf("node %d at %v, and box %v", n, area, box)
				}
			}
			for _, other := range layout.Boxes[:i] {
				if overlap(box.Rect, other.Rect) || !within(box.Rect, picture) {
					t.Fatalf("%v overlaps %v, or leaves %v", box, other, picture)
				}
			}
		}
	})
}

func TestATreeHasNoCrossings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order := make([]int, rapid.IntRange(2, 30).Draw(t, "nodes"))
		for i := range order {
			order[i] = i
		}
		order = rapid.Permutation(order).Draw(t, "order")
		g := graphOf(make([]string, len(order)))
		for i := 1; i < len(order); i++ {
			g.Edges = append(g.Edges, Edge{From: order[rapid.IntRange(0, i-1).Draw(t, "parent")], To: order[i]})
		}
		if n := Place(g).Crossings; n != 0 {
			t.Fatalf("%d crossings", n)
		}
	})
}

func TestADenseGraphIsBounded(t *testing.T) {
	g := graphOf(make([]string, 150))
	for to := range g.Groups {
		for from := range to {
			g.Edges = append(g.Edges, Edge{From: from, To: to})
		}
	}
	bends := 0
	for i, route := range Place(g).Routes {
		if e := g.Edges[i]; route.Points == nil && e.To == e.From+1 {
			t.Fatalf("the short edge %v is not drawn", e)
		}
		bends += max(len(route.Points)/2-1, 0)
	}
	if bends > MaxBends {
		t.Fatalf("%d bends", bends)
	}
}

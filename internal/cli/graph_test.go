package cli

import (
	"maps"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestWorkspaceTree(t *testing.T) {
	var out strings.Builder
	workspaceGraph(protocol.Graph{Workspaces: []protocol.GraphNode{
		{Name: "net", Phase: workspace.Ready},
		{
			Name:      "db",
			Phase:     workspace.Ready,
			Upstreams: []protocol.GraphEdge{{Name: "net", Outputs: []string{"vpc", "zones"}}},
		},
		{
			Name:      "web",
			Phase:     workspace.Waiting,
			Stack:     "shop",
			Upstreams: []protocol.GraphEdge{{Name: "db"}, {Name: "net"}, {Name: "tls"}},
		},
	}}).writeTree(&out)
	assertText(t, out.String(), `net  (Ready)
├── db  (Ready)  uses vpc, zones
│   └── web  (Waiting, stack shop)
└── web  (Waiting, stack shop)  [see above]
tls  (missing)
└── web  (Waiting, stack shop)  [see above]
`)
}

func TestResourceGraphIsReducedAndQuoted(t *testing.T) {
	var out strings.Builder
	resourceGraph([]state.Resource{
		{Block: `a"\`},
		{Block: "b", DependsOn: []string{`a"\`, "absent"}},
		{Block: "b", DependsOn: []string{`a"\`, "b"}},
		{Block: "c", DependsOn: []string{`a"\`, "b"}},
	}).writeDOT(&out)
	assertText(t, out.String(), `digraph {
  node [shape=box];
  "a\"\\";
  "b" [label="b\n2 instances"];
  "c";
  "a\"\\" -> "b";
  "b" -> "c";
}
`)
}

func TestReduceKeepsPathsAndNoSpareEdge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, cycles := digraph{}, rapid.Bool().Draw(t, "cycles")
		for _, pair := range rapid.SliceOf(rapid.IntRange(0, 63)).Draw(t, "edges") {
			if from, to := pair/8, pair%8; from < to || cycles && from > to {
				g.node(strconv.Itoa(to))
				g.node(strconv.Itoa(from)).next[strconv.Itoa(to)] = ""
			}
		}
		before := pathsOf(g)
		g.reduce()
		if !maps.Equal(before, pathsOf(g)) {
			t.Fatalf("paths were %v, and are %v", before, pathsOf(g))
		}
		for from, node := range g {
			for to := range maps.Clone(node.next) {
				delete(node.next, to)
				if !cycles && maps.Equal(before, pathsOf(g)) {
					t.Fatalf("%s -> %s is implied", from, to)
				}
				node.next[to] = ""
			}
		}
	})
}

func pathsOf(g digraph) map[[2]string]bool {
	paths := map[[2]string]bool{}
	var walk func(from, at string)
	walk = func(from, at string) {
		if !paths[[2]string{from, at}] {
			paths[[2]string{from, at}] = true
			for next := range g[at].next {
				walk(from, next)
			}
		}
	}
	for name := range g {
		walk(name, name)
	}
	return paths
}

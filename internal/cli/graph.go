package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
)

func graphCommand() *cobra.Command {
	var format console.Format
	cmd := &cobra.Command{
		Use:   "graph [NAME]",
		Short: "Draw the workspace graph, or one workspace's resource graph",
		Long: `Draw how workspaces depend on each other, with the outputs that flow between them.
"remote state" marks a workspace whose plans read the state of the one above it.
With NAME, draw the resources in that workspace's state, without the edges that others imply.
What must come first is at the top.`,
		Example: `  furrow graph
  furrow graph network -o dot | dot -Tsvg > network.svg`,
		Args: takesName(0, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			g, err := s.readGraph(ctx, args)
			switch {
			case err != nil:
				return err
			case format == console.AsDOT:
				g.writeDOT(s.stdout)
			case len(g) == 0:
				s.note("There is nothing to draw.")
			default:
				g.writeTree(s.stdout)
			}
			return nil
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTree, console.AsDOT)
	return cmd
}

func (s *session) readGraph(ctx context.Context, args []string) (digraph, error) {
	if len(args) == 0 {
		answer, err := s.client.Graph(ctx)
		return workspaceGraph(answer), err
	}
	answer, err := s.client.Resources(ctx, args[0])
	return resourceGraph(answer.Resources), err
}

// digraph holds nodes by name.
type digraph map[string]*vertex

type vertex struct {
	note string
	// next maps each node that depends on this one to the label of the edge.
	next map[string]string
}

func (g digraph) node(name string) *vertex {
	if g[name] == nil {
		g[name] = &vertex{next: map[string]string{}}
	}
	return g[name]
}

func workspaceGraph(graph protocol.Graph) digraph {
	g := digraph{}
	for _, ws := range graph.Workspaces {
		for _, upstream := range ws.Upstreams {
			g.node(upstream.Name).note = "missing"
			g.node(upstream.Name).next[ws.Name] = strings.Join(upstream.Carries(), ", ")
		}
	}
	for _, ws := range graph.Workspaces {
		g.node(ws.Name).note = string(ws.Phase) + console.TextIf(ws.Stack != "", ", stack "+ws.Stack)
	}
	return g
}

func resourceGraph(resources []state.Resource) digraph {
	g, instances := digraph{}, map[string]int{}
	for _, r := range resources {
		instances[r.Block]++
		g.node(r.Block).note = console.TextIf(instances[r.Block] > 1, console.CountOf(instances[r.Block], "instance"))
	}
	for _, r := range resources {
		for _, upstream := range r.DependsOn {
			// A block whose count is zero can be named as a dependency although it is not in the state.
			if g[upstream] != nil && upstream != r.Block {
				g[upstream].next[r.Block] = ""
			}
		}
	}
	g.reduce()
	return g
}

// reduce removes each edge that a longer path implies. State lists a resource's indirect
// dependencies too, which would hide the shape. Even with cycles, what was reachable stays so.
func (g digraph) reduce() {
	for _, name := range slices.Sorted(maps.Keys(g)) {
		direct, seen := g[name].next, map[string]bool{name: true}
		for _, first := range slices.Sorted(maps.Keys(direct)) {
			if seen[first] {
				continue
			}
			seen[first] = true
			for stack := []string{first}; len(stack) > 0; {
				from := stack[len(stack)-1]
				stack = stack[:len(stack)-1]
				for to := range g[from].next {
					if to != first {
						delete(direct, to)
					}
					if !seen[to] {
						seen[to] = true
						stack = append(stack, to)
					}
				}
			}
		}
	}
}

// writeTree draws each node below the nodes that it depends on. A node that appears several times has its dependents
// drawn only the first time.
func (g digraph) writeTree(w io.Writer) {
	drawn, dependent := map[string]bool{}, map[string]bool{}
	var draw func(name, label, branch, indent string)
	draw = func(name, label, branch, indent string) {
		node := g[name]
		fmt.Fprintln(w, branch+console.OneLine(console.JoinSet("  ", name, console.TextIf(node.note != "", "("+node.note+")"),
			console.TextIf(label != "", "uses "+label), console.TextIf(drawn[name], "[see above]"))))
		if drawn[name] {
			return
		}
		drawn[name] = true
		for i, next := range slices.Sorted(maps.Keys(node.next)) {
			if i == len(node.next)-1 {
				draw(next, node.next[next], indent+"└── ", indent+"    ")
			} else {
				draw(next, node.next[next], indent+"├── ", indent+"│   ")
			}
		}
	}
	for _, node := range g {
		for next := range node.next {
			dependent[next] = true
		}
	}
	// The second pass finds cycles, which have no root.
	for _, rootsOnly := range []bool{true, false} {
		for _, name := range slices.Sorted(maps.Keys(g)) {
			if !drawn[name] && (!rootsOnly || !dependent[name]) {
				draw(name, "", "", "")
			}
		}
	}
}

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func dotString(text string) string { return `"` + dotEscapes.Replace(console.Printable(text)) + `"` }

func (g digraph) writeDOT(w io.Writer) {
	fmt.Fprintln(w, "digraph {\n  node [shape=box];")
	names := slices.Sorted(maps.Keys(g))
	for _, name := range names {
		fmt.Fprintf(
			w, "  %s%s;\n", dotString(name),
			console.TextIf(g[name].note != "", " [label="+dotString(name+"\n"+g[name].note)+"]"),
		)
	}
	for _, name := range names {
		for _, next := range slices.Sorted(maps.Keys(g[name].next)) {
			label := g[name].next[next]
			fmt.Fprintf(
				w, "  %s -> %s%s;\n", dotString(name), dotString(next),
				console.TextIf(label != "", " [label="+dotString(label)+"]"),
			)
		}
	}
	fmt.Fprintln(w, "}")
}

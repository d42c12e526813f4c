package partial

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Call is a call of a function.
type Call struct {
	*hclsyntax.FunctionCallExpr
	Scope Scope
	// Guarded says that try or can catches the call's failure.
	Guarded bool
}

// Calls returns the calls in a block's own arguments.
func (s Scope) Calls(block *Block) []Call {
	var calls []Call
	for _, name := range slices.Sorted(maps.Keys(block.Arguments)) {
		for _, expr := range block.Arguments[name] {
			// In JSON, the address that an import names is a bare expression.
			if block.Type == "import" && name == "to" {
				expr = bare(expr)
			}
			calls = append(calls, s.CallsIn(expr)...)
		}
	}
	return calls
}

// CallsIn returns the calls in an expression.
func (s Scope) CallsIn(expr hclsyntax.Expression) []Call {
	finder := &callFinder{open: []visit{{scope: s}}}
	_ = hclsyntax.Walk(expr, finder)
	return finder.calls
}

// callFinder walks an expression, and knows the scope at each node.
type callFinder struct {
	open  []visit
	calls []Call
}

type visit struct {
	node    hclsyntax.Node
	scope   Scope
	guarded bool
}

func (f *callFinder) Enter(node hclsyntax.Node) hcl.Diagnostics {
	parent := f.open[len(f.open)-1]
	here := visit{node: node, scope: parent.scope, guarded: parent.guarded}
	switch node := node.(type) {
	case hclsyntax.ChildScope:
		if loop, ok := parent.node.(*hclsyntax.ForExpr); ok {
			here.scope = parent.scope.within(loop)
		}
	case *hclsyntax.FunctionCallExpr:
		f.calls = append(f.calls, Call{FunctionCallExpr: node, Scope: here.scope, Guarded: here.guarded})
		here.guarded = here.guarded || FunctionName(node) == "try" || FunctionName(node) == "can"
	}
	f.open = append(f.open, here)
	return nil
}

func (f *callFinder) Exit(hclsyntax.Node) hcl.Diagnostics {
	f.open = f.open[:len(f.open)-1]
	return nil
}

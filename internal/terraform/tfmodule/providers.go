package tfmodule

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// ProviderArgument is an argument or a nested block of one of the root's provider blocks.
type ProviderArgument struct {
	// Provider is as in aws or aws.virginia.
	Provider, Name string
	// Text is the argument's source text, together with the text of every local value that it uses.
	Text string
	// Variables are the input variables that it uses, directly or not.
	Variables []string
}

// expression is some HCL, with the variables and local values that it names.
type expression struct {
	text              string
	variables, locals []string
}

// ProviderArguments lists what the root's provider blocks set, in order.
func (r *Root) ProviderArguments() []ProviderArgument {
	var all []ProviderArgument
	for _, key := range slices.Sorted(maps.Keys(r.providers)) {
		provider, name, _ := strings.Cut(key, " ")
		a := ProviderArgument{Provider: provider, Name: name}
		seen := map[string]bool{}
		for queue := []expression{r.providers[key]}; len(queue) > 0; queue = queue[1:] {
			a.Text += queue[0].text + "\n"
			a.Variables = append(a.Variables, queue[0].variables...)
			for _, local := range queue[0].locals {
				if !seen[local] {
					seen[local] = true
					queue = append(queue, r.locals[local])
				}
			}
		}
		all = append(all, a)
	}
	return all
}

func (r *Root) mergeProvider(block *hcl.Block, src []byte) {
	provider := block.Labels[0]
	if alias := constantArgument(block.Body, "alias"); alias != "" {
		provider += "." + alias
	}
	for name, e := range expressionsIn(block.Body, src) {
		r.providers[provider+" "+name] = e
	}
}

// expressionsIn returns a body's arguments by name, and its nested blocks by type.
func expressionsIn(body hcl.Body, src []byte) map[string]expression {
	found := map[string]expression{}
	attributes, _ := body.JustAttributes() // A nested block is an error, beside the attributes.
	for name, attribute := range attributes {
		var e expression
		e.add(attribute.Expr, src)
		found[name] = e
	}
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		return found
	}
	for _, block := range native.Blocks {
		e := found[block.Type]
		inner := expressionsIn(block.Body, src)
		for _, name := range slices.Sorted(maps.Keys(inner)) {
			e.text += name + "=" + inner[name].text + ";"
			e.variables = append(e.variables, inner[name].variables...)
			e.locals = append(e.locals, inner[name].locals...)
		}
		found[block.Type] = e
	}
	return found
}

func (e *expression) add(expr hcl.Expression, src []byte) {
	e.text = strings.Join(strings.Fields(string(expr.Range().SliceBytes(src))), " ")
	for _, traversal := range expr.Variables() {
		if len(traversal) < 2 {
			continue
		}
		step, ok := traversal[1].(hcl.TraverseAttr)
		switch {
		case ok && traversal.RootName() == "var":
			e.variables = append(e.variables, step.Name)
		case ok && traversal.RootName() == "local":
			e.locals = append(e.locals, step.Name)
		}
	}
}

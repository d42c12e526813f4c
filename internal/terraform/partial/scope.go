package partial

import (
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// maxWork and maxDepth bound one evaluation, since references may fan out or form a cycle.
const (
	maxWork  = 20000
	maxDepth = 200
)

// evaluation is what the scopes of one configuration share.
type evaluation struct {
	work, depth int
	// mentioned, while it is not nil, collects the texts that went into values which could not be worked out.
	mentioned *[]string
}

// Scope says what the names in an expression mean.
type Scope struct {
	module *Module
	lookup func(name string) value
}

// with returns the scope in which one more name has a meaning.
func (s Scope) with(name string, v value) Scope {
	return Scope{module: s.module, lookup: func(wanted string) value {
		if wanted == name {
			return v
		}
		return s.lookup(wanted)
	}}
}

// Texts returns what the expressions may evaluate to. For a collection, it returns all the texts within.
func (s Scope) Texts(exprs ...hclsyntax.Expression) []string {
	s.module.evaluation.work = 0
	return s.values(exprs)(nil)
}

// Mentions returns Texts, and also the pieces from which their unknown parts are made.
func (s Scope) Mentions(exprs ...hclsyntax.Expression) []string {
	var pieces []string
	s.module.evaluation.mentioned = &pieces
	texts := s.Texts(exprs...)
	s.module.evaluation.mentioned = nil
	return append(texts, pieces...)
}

// Template returns the scope of a template that is rendered with these variables.
func (s Scope) Template(variables hclsyntax.Expression) Scope {
	given := s.value(variables)
	return Scope{module: s.module, lookup: func(name string) value { return given.part(named(name)) }}
}

// Nested returns the scope within a nested block.
func (s Scope) Nested(block *Block) Scope {
	if block.Type != "dynamic" {
		return s
	}
	name := block.Label()
	for _, expr := range block.Arguments["iterator"] {
		name = hcl.ExprAsKeyword(bare(expr))
	}
	return s.with(name, iterator(s.values(block.Arguments["for_each"]), toKeys))
}

// within returns the scope of the result and the condition of a for expression.
func (s Scope) within(loop *hclsyntax.ForExpr) Scope {
	collection := s.value(loop.CollExpr)
	inner := s.with(loop.KeyVar, collection.part(step{kind: toKeys}))
	return inner.with(loop.ValVar, collection.part(step{kind: toAny}))
}

func (s Scope) values(exprs []hclsyntax.Expression) value {
	values := make([]value, len(exprs))
	for i, expr := range exprs {
		values[i] = s.value(expr)
	}
	return either(values...)
}

func (s Scope) value(expr hclsyntax.Expression) value {
	return func(steps []step) []string {
		e := s.module.evaluation
		e.work++
		if e.work > maxWork || e.depth > maxDepth {
			return anything()
		}
		e.depth++
		defer func() { e.depth-- }()
		return s.meaning(expr)(steps)
	}
}

func (s Scope) meaning(expr hclsyntax.Expression) value {
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return scalar(func() []string { return literalTexts(expr.Val) })
	case *hclsyntax.ParenthesesExpr:
		return s.value(expr.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return s.value(expr.Wrapped)
	case *hclsyntax.TemplateExpr:
		return scalar(func() []string { return s.joined(expr.Parts, "") })
	case *hclsyntax.TemplateJoinExpr:
		return s.opaque(expr.Tuple)
	case *hclsyntax.ConditionalExpr:
		return either(s.value(expr.TrueResult), s.value(expr.FalseResult))
	case *hclsyntax.ScopeTraversalExpr:
		return s.lookup(expr.Traversal.RootName()).part(stepsOf(expr.Traversal[1:])...)
	case *hclsyntax.RelativeTraversalExpr:
		return s.value(expr.Source).part(stepsOf(expr.Traversal)...)
	case *hclsyntax.IndexExpr:
		return s.value(expr.Collection).part(named(s.value(expr.Key)(nil)...))
	case *hclsyntax.TupleConsExpr:
		return s.tuple(expr.Exprs)
	case *hclsyntax.ObjectConsExpr:
		members := make([]member, len(expr.Items))
		for i, item := range expr.Items {
			members[i] = member{s.value(item.KeyExpr), s.value(item.ValueExpr)}
		}
		return object(members...)
	case *hclsyntax.ObjectConsKeyExpr:
		if name := hcl.ExprAsKeyword(expr.Wrapped); name != "" && !expr.ForceNonLiteral {
			return constant(name)
		}
		return s.value(expr.Wrapped)
	case *hclsyntax.ForExpr:
		return s.loop(expr)
	case *hclsyntax.FunctionCallExpr:
		return s.call(expr)
	}
	return unknown
}

func (s Scope) tuple(members []hclsyntax.Expression) value {
	return func(steps []step) []string {
		if len(steps) > 0 && steps[0].kind == toNamed && len(steps[0].names) == 1 {
			index, err := strconv.Atoi(steps[0].names[0])
			if err == nil && index >= 0 && index < len(members) {
				return s.value(members[index])(steps[1:])
			}
		}
		return list(s.values(members))(steps)
	}
}

func (s Scope) loop(expr *hclsyntax.ForExpr) value {
	inner := s.within(expr)
	result := inner.value(expr.ValExpr)
	switch {
	case expr.KeyExpr == nil:
		return list(result)
	case expr.Group:
		result = list(result)
	}
	return object(member{inner.value(expr.KeyExpr), result})
}

// joined returns the texts that the parts make, one after another.
func (s Scope) joined(parts []hclsyntax.Expression, separator string) []string {
	texts := []string{""}
	for i, part := range parts {
		if i > 0 && separator != "" {
			texts = concatenate(texts, []string{separator})
		}
		texts = concatenate(texts, s.value(part)(nil))
	}
	return texts
}

// opaque returns the unknown value that is made from some expressions.
func (s Scope) opaque(from ...hclsyntax.Expression) value {
	return func([]step) []string {
		if pieces := s.module.evaluation.mentioned; pieces != nil {
			for _, expr := range from {
				texts := s.value(expr)(nil)
				*pieces = append(*pieces, texts...)
			}
		}
		return anything()
	}
}

func literalTexts(v cty.Value) []string {
	if v.IsNull() {
		return nil
	}
	text, err := convert.Convert(v, cty.String)
	if err != nil || !text.IsKnown() {
		return anything()
	}
	return []string{text.AsString()}
}

func stepsOf(traversal hcl.Traversal) []step {
	steps := make([]step, len(traversal))
	for i, t := range traversal {
		switch t := t.(type) {
		case hcl.TraverseAttr:
			steps[i] = named(t.Name)
		case hcl.TraverseIndex:
			steps[i] = named(literalTexts(t.Key)...)
		default:
			steps[i] = step{kind: toAny}
		}
	}
	return steps
}

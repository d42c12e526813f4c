package partial

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/terraform/tfmodule"
)

// jsonMode says what the strings of a JSON file are.
type jsonMode int

const (
	// asValues takes strings as they are.
	asValues jsonMode = iota
	// asConfiguration takes strings for templates, and some objects for blocks.
	asConfiguration
)

// topLabels has the number of labels of each type of block in a file. A type that it lacks has none.
var topLabels = map[string]int{
	"resource": 2, "data": 2, "ephemeral": 2, "action": 2,
	"module": 1, "variable": 1, "output": 1, "provider": 1, "check": 1,
}

// nestedLabels has the nested blocks that must be told from arguments. Any other is read as an object.
var nestedLabels = map[string]int{"provisioner": 1, "dynamic": 1, "backend": 1, "content": 0}

// jsonExpression returns the native expression that means what a JSON text does. The text's depth has been checked.
func jsonExpression(src []byte, mode jsonMode) (hclsyntax.Expression, error) {
	decoder := json.NewDecoder(bytes.NewReader(src))
	decoder.UseNumber()
	return nextExpression(decoder, mode)
}

func nextExpression(decoder *json.Decoder, mode jsonMode) (hclsyntax.Expression, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, fmt.Errorf("read JSON: %w", err)
	}
	switch token := token.(type) {
	case json.Delim:
		return nextCollection(decoder, token, mode)
	case string:
		return stringExpression(token, mode), nil
	case json.Number:
		// A fraction has several spellings as a string.
		if strings.ContainsAny(token.String(), ".eE") {
			return Literal(Unknown), nil
		}
		return Literal(token.String()), nil
	case bool:
		return Literal(fmt.Sprint(token)), nil
	}
	return &hclsyntax.LiteralValueExpr{Val: cty.NullVal(cty.DynamicPseudoType)}, nil
}

func nextCollection(decoder *json.Decoder, opening json.Delim, mode jsonMode) (hclsyntax.Expression, error) {
	var members []hclsyntax.Expression
	for decoder.More() {
		member, err := nextExpression(decoder, mode)
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	if _, err := decoder.Token(); err != nil {
		return nil, fmt.Errorf("read JSON: %w", err)
	}
	if opening == '[' {
		return &hclsyntax.TupleConsExpr{Exprs: members}, nil
	}
	object := &hclsyntax.ObjectConsExpr{}
	for pair := range slices.Chunk(members, 2) {
		object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: pair[0], ValueExpr: pair[1]})
	}
	return object, nil
}

func stringExpression(text string, mode jsonMode) hclsyntax.Expression {
	if mode == asConfiguration && isTemplate(text) {
		if template, ok := tfmodule.ParseTemplate([]byte(text)); ok {
			return template
		}
	}
	return Literal(text)
}

func isTemplate(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "%{")
}

// Literal returns the expression of a text, which may have Unknown in it.
func Literal(text string) hclsyntax.Expression {
	return &hclsyntax.LiteralValueExpr{Val: cty.StringVal(text)}
}

// Items calls visit with each named member of an object, or of the objects in a list, as JSON spells blocks.
func Items(expr hclsyntax.Expression, visit func(name string, value hclsyntax.Expression)) {
	switch expr := expr.(type) {
	case *hclsyntax.TupleConsExpr:
		for _, member := range expr.Exprs {
			Items(member, visit)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range expr.Items {
			key, diags := item.KeyExpr.Value(nil)
			if !diags.HasErrors() && key.Type() == cty.String && key.IsKnown() && !key.IsNull() {
				visit(key.AsString(), item.ValueExpr)
			}
		}
	}
}

func (b *Block) addJSON(body hclsyntax.Expression, mode jsonMode) {
	Items(body, func(name string, value hclsyntax.Expression) {
		labels, isBlock := b.nestedJSON(name)
		switch {
		case mode == asConfiguration && name == "//":
		case mode == asConfiguration && isBlock && isCollection(value):
			b.addJSONBlocks(name, nil, labels, value)
		default:
			b.Arguments[name] = append(b.Arguments[name], value)
		}
	})
}

// nestedJSON says whether a member of the block is a block, and with how many labels.
func (b *Block) nestedJSON(name string) (labels int, isBlock bool) {
	switch {
	case b.Type == "", b.Type == "check" && name == "data":
		return topLabels[name], true
	case b.Type == "locals", b.Type == "module", name == "content" && b.Type != "dynamic":
		return 0, false
	}
	labels, isBlock = nestedLabels[name]
	return labels, isBlock
}

func isCollection(expr hclsyntax.Expression) bool {
	switch expr.(type) {
	case *hclsyntax.ObjectConsExpr, *hclsyntax.TupleConsExpr:
		return true
	}
	return false
}

func (b *Block) addJSONBlocks(kind string, labels []string, wanted int, value hclsyntax.Expression) {
	if list, ok := value.(*hclsyntax.TupleConsExpr); ok {
		for _, member := range list.Exprs {
			b.addJSONBlocks(kind, labels, wanted, member)
		}
		return
	}
	if len(labels) == wanted {
		block := newBlock(kind, labels)
		block.addJSON(value, asConfiguration)
		b.Blocks = append(b.Blocks, block)
		return
	}
	Items(value, func(label string, value hclsyntax.Expression) {
		b.addJSONBlocks(kind, append(slices.Clone(labels), label), wanted, value)
	})
}

// bare returns the expression that JSON spells as a string without ${}, such as a type.
func bare(expr hclsyntax.Expression) hclsyntax.Expression {
	if literal, ok := expr.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.String {
		if parsed, ok := tfmodule.ParseExpression([]byte(literal.Val.AsString())); ok {
			return parsed
		}
	}
	return expr
}

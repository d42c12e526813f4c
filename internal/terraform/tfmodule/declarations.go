package tfmodule

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/core/engine"
)

// From this version on, OpenTofu takes a required_version in a .tf file to be meant for Terraform.
const tofuIgnoresSharedFiles = "1.12.0"

var (
	fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "language"},
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
	}}
	encryptionSchema     = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "encryption"}}}
	compatibleWithSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "compatible_with"}}}
)

// declarations is what the files of one module have declared so far.
type declarations struct {
	invalid    error
	tofu       bool
	variables  map[string]Variable
	calls      map[string]moduleCall // by name
	required   []engine.Requirement  // required_version
	compatible []engine.Requirement  // OpenTofu's language block
	encrypted  bool
	backend    Backend
	hostname   string // of a cloud or remote block
}

// moduleCall is a module block. An argument that is not a constant is "".
type moduleCall struct {
	source, version string
	where           hcl.Range
}

func newDeclarations(tofu bool) *declarations {
	return &declarations{tofu: tofu, variables: map[string]Variable{}, calls: map[string]moduleCall{}}
}

// merge adds one file. An override file replaces only the arguments that it sets.
func (d *declarations) merge(f file, body hcl.Body) {
	var required []engine.Requirement
	for _, block := range blocks(body, fileSchema) {
		switch block.Type {
		case "terraform":
			d.encrypted = d.encrypted || len(blocks(block.Body, encryptionSchema)) > 0
			d.mergeBackend(block.Body)
			if q, ok := requirement(block.Body, "required_version"); ok {
				if d.tofu && !f.tofuOnly {
					q.IgnoredFrom = tofuIgnoresSharedFiles
				}
				required = append(required, q)
			}
		case "language":
			for _, compatible := range blocks(block.Body, compatibleWithSchema) {
				if q, ok := requirement(compatible.Body, "opentofu"); ok && d.tofu {
					d.compatible = append(d.compatible, q)
				}
			}
		case "variable":
			d.mergeVariable(block.Labels[0], block.Body)
		case "module":
			d.mergeCall(block)
		}
	}
	if f.override && len(required) > 0 {
		d.required = nil
	}
	d.required = append(d.required, required...)
}

func (d *declarations) mergeCall(block *hcl.Block) {
	call := d.calls[block.Labels[0]]
	if expr := argument(block.Body, "source"); expr != nil {
		call.source, _ = constantString(expr)
	}
	if expr := argument(block.Body, "version"); expr != nil {
		call.version, _ = constantString(expr)
	}
	call.where = block.DefRange
	d.calls[block.Labels[0]] = call
}

func (d *declarations) mergeVariable(name string, body hcl.Body) {
	v, declared := d.variables[name]
	if !declared {
		v.Literal = true
	}
	if expr := argument(body, "type"); expr != nil {
		keyword := hcl.ExprAsKeyword(expr)
		v.Literal = keyword == "string" || keyword == "number" || keyword == "bool"
	}
	if expr := argument(body, "sensitive"); expr != nil {
		v.Sensitive = isTrue(expr)
	}
	if expr := argument(body, "ephemeral"); expr != nil {
		v.Ephemeral = isTrue(expr)
	}
	d.variables[name] = v
}

func requirement(body hcl.Body, name string) (engine.Requirement, bool) {
	expr := argument(body, name)
	if expr == nil {
		return engine.Requirement{}, false
	}
	constraint, ok := constantString(expr)
	return engine.Requirement{Constraint: constraint, File: expr.Range().Filename, Line: expr.Range().Start.Line}, ok
}

func blocks(body hcl.Body, schema *hcl.BodySchema) hcl.Blocks {
	content, _, _ := body.PartialContent(schema)
	return content.Blocks
}

// argument returns nil if body does not set name.
func argument(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attr, ok := content.Attributes[name]; ok {
		return attr.Expr
	}
	return nil
}

func constantString(expr hcl.Expression) (string, bool) {
	v, ok := constant(expr, cty.String)
	if !ok {
		return "", false
	}
	return v.AsString(), true
}

func isTrue(expr hcl.Expression) bool {
	v, ok := constant(expr, cty.Bool)
	return ok && v.True()
}

func isFalse(expr hcl.Expression) bool {
	v, ok := constant(expr, cty.Bool)
	return ok && v.False()
}

func constant(expr hcl.Expression, want cty.Type) (cty.Value, bool) {
	v, diags := expr.Value(nil)
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	v, err := convert.Convert(v, want)
	return v, err == nil && v.IsKnown() && !v.IsNull()
}

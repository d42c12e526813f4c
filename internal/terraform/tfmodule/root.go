package tfmodule

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/engine"
	"furrow/internal/core/hclsize"
)

// Root is what a root module takes and gives, and where it says that its state and its resources are.
type Root struct {
	// Types has every input variable. One with no type has cty.DynamicPseudoType.
	Types map[string]cty.Type
	// Outputs are sorted.
	Outputs []string
	// BackendType is the label of the backend block, or "cloud", or "".
	BackendType string
	// Hostname is that of a cloud or remote block, and StatePath the path of a local one, if it gives one.
	Hostname, StatePath string

	locals    map[string]expression
	providers map[string]expression
}

var rootSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "terraform"},
	{Type: "locals"},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "output", LabelNames: []string{"name"}},
	{Type: "provider", LabelNames: []string{"name"}},
}}

// ReadRoot reads the root module in dir. Whatever is invalid is passed over, for the engine to report.
func ReadRoot(dir string, binary engine.Binary) (*Root, error) {
	r := &Root{Types: map[string]cty.Type{}, locals: map[string]expression{}, providers: map[string]expression{}}
	err := readFiles(dir, binary != engine.Terraform, func(f file, src []byte) {
		body, _ := parse(f.name, src) // As much as can be read will do.
		if body != nil {
			r.merge(body, src)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("read module: %w", err)
	}
	slices.Sort(r.Outputs)
	r.Outputs = slices.Compact(r.Outputs)
	return r, nil
}

func (r *Root) merge(body hcl.Body, src []byte) {
	for _, block := range blocks(body, rootSchema) {
		switch block.Type {
		case "terraform":
			r.mergeBackend(block.Body)
		case "locals":
			maps.Copy(r.locals, expressionsIn(block.Body, src))
		case "variable":
			r.mergeType(block.Labels[0], block.Body)
		case "output":
			r.Outputs = append(r.Outputs, block.Labels[0])
		case "provider":
			r.mergeProvider(block, src)
		}
	}
}

func (r *Root) mergeBackend(body hcl.Body) {
	for _, block := range blocks(body, backendSchema) {
		r.BackendType = backendType(block)
		r.Hostname = constantArgument(block.Body, "hostname")
		r.StatePath = ""
		if r.BackendType == "local" {
			r.StatePath = constantArgument(block.Body, "path")
		}
	}
}

func constantArgument(body hcl.Body, name string) string {
	expr := argument(body, name)
	if expr == nil {
		return ""
	}
	text, _ := constantString(expr)
	return text
}

func (r *Root) mergeType(name string, body hcl.Body) {
	if _, declared := r.Types[name]; !declared {
		r.Types[name] = cty.DynamicPseudoType
	}
	expr := argument(body, "type")
	if expr == nil {
		return
	}
	kind, _, diags := typeexpr.TypeConstraintWithDefaults(expr)
	if !diags.HasErrors() {
		r.Types[name] = kind
	}
}

// DeclaredVariables lists the input variables that one file declares.
func DeclaredVariables(filename string, src []byte) []string {
	// Skip text that is too costly to parse. Validation refuses such a document elsewhere.
	if hclsize.Check(src) != nil {
		return nil
	}
	body, _ := parse(filename, src) // As much as can be read will do.
	if body == nil {
		return nil
	}
	var names []string
	for _, block := range blocks(body, rootSchema) {
		if block.Type == "variable" {
			names = append(names, block.Labels[0])
		}
	}
	return names
}

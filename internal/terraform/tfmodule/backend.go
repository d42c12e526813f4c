package tfmodule

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/core/engine"
)

var backendSchema = &hcl.BodySchema{
	Blocks: []hcl.BlockHeaderSchema{{Type: "cloud"}, {Type: "backend", LabelNames: []string{"type"}}},
}

// Backend is the backend or cloud block of a root module. The zero Backend stands for none.
type Backend struct {
	// Type is the block's label, or "cloud".
	Type string
	// Where is the block's file and line.
	Where string
	// Arguments are the names of those that the block sets.
	Arguments []string
}

// BackendHostname returns the constant hostname in the cloud or remote block of the module in dir, or "".
func BackendHostname(dir string, binary engine.Binary) string {
	d, err := readDir(dir, dir, binary != engine.Terraform)
	if err != nil {
		return ""
	}
	return d.hostname
}

// BackendFileArguments returns the names of the arguments in a file for -backend-config, or a *SyntaxError.
func BackendFileArguments(filename string, src []byte) ([]string, error) {
	body, err := parse(filename, src)
	if err != nil {
		return nil, err
	}
	return argumentNames(body), nil
}

// backendType returns the label of a backend block, or "cloud".
func backendType(block *hcl.Block) string {
	if block.Type == "backend" {
		return block.Labels[0]
	}
	return block.Type
}

func argumentNames(body hcl.Body) []string {
	attributes, _ := body.JustAttributes() // A nested block is an error, beside the attributes.
	return slices.Sorted(maps.Keys(attributes))
}

// mergeBackend reads a terraform block. A block in an override file replaces the whole of an earlier one,
// but another kind of backend leaves the hostname as it was.
func (d *declarations) mergeBackend(body hcl.Body) {
	for _, block := range blocks(body, backendSchema) {
		kind := backendType(block)
		where := fmt.Sprintf("%s:%d", block.DefRange.Filename, block.DefRange.Start.Line)
		d.backend = Backend{Type: kind, Where: where, Arguments: argumentNames(block.Body)}
		if expr := argument(block.Body, "hostname"); expr != nil && (kind == "cloud" || kind == "remote") {
			d.hostname, _ = constantString(expr)
		}
	}
}

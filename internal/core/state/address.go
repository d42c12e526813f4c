package state

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// HCLAddress rewrites the address of a resource instance, as an engine prints it, in one form that
// is also valid HCL. It returns false for anything that is not names and literal keys.
func HCLAddress(address string) (string, bool) {
	steps, diags := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	if diags.HasErrors() {
		return address, false
	}
	return string(hclwrite.TokensForTraversal(steps).Bytes()), true
}

// ImportBlock returns the block that adopts the object with the ID at an address, or "" if the address cannot be written.
func ImportBlock(address, id string) string {
	to, ok := HCLAddress(address)
	if !ok {
		return ""
	}
	return fmt.Sprintf("import {\n  to = %s\n  id = %s\n}\n", to, quoteHCL(id))
}

func quoteHCL(text string) string {
	return strings.TrimSpace(string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()))
}

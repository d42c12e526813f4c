package tfmodule

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// ParseTemplate parses the text of a template, and reports whether it is valid.
func ParseTemplate(src []byte) (hclsyntax.Expression, bool) {
	tokens, _ := hclsyntax.LexTemplate(src, "", hcl.InitialPos)
	if _, deep := tooDeepTokens(tokens); deep {
		return nil, false
	}
	expr, diags := hclsyntax.ParseTemplate(src, "", hcl.InitialPos)
	return expr, !diags.HasErrors()
}

// ParseExpression parses the text of one expression, and reports whether it is valid.
func ParseExpression(src []byte) (hclsyntax.Expression, bool) {
	if _, deep := tooDeepNative(src); deep {
		return nil, false
	}
	expr, diags := hclsyntax.ParseExpression(src, "", hcl.InitialPos)
	return expr, !diags.HasErrors()
}

// IsLoaded reports whether the engine loads a file of this name, unless another hides it.
func IsLoaded(name string, readsTofuFiles bool) bool {
	return len(loadedFiles([]string{name}, readsTofuFiles)) > 0
}

// Package variable holds workspace variables, and turns every spelling of a value into JSON,
// the one form in which values reach an engine.
package variable

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/core/fault"
)

// Category says how a variable reaches the engine.
type Category string

// The categories.
const (
	Terraform Category = "terraform"
	Env       Category = "env"
)

// MaxValue is the largest value of a workspace variable, in bytes.
const MaxValue = 1 << 20

// maxNesting keeps the recursive HCL parser far from the end of its stack.
const maxNesting = 1000

// Variable is a value stored on a workspace and given to each of its runs.
type Variable struct {
	ID          string   `json:"id,omitempty"`
	Key         string   `json:"key"`
	Value       string   `json:"value,omitempty" doc:"Never returned for a sensitive variable."`
	Category    Category `json:"category" enum:"terraform,env"`
	HCL         bool     `json:"hcl,omitempty" doc:"The value is an HCL expression, not text."`
	Sensitive   bool     `json:"sensitive,omitempty"`
	Description string   `json:"description,omitempty"`
}

// Validate returns an error unless a run could use the variable.
func (v Variable) Validate() error {
	if len(v.Value) > MaxValue {
		return fault.New(fault.TooLarge, "the value of %s has %d bytes; the limit is %d", v.Key, len(v.Value), MaxValue)
	}
	switch v.Category {
	case Env:
		if v.HCL {
			return fault.New(fault.Invalid, "%s is an environment variable, so its value is text; turn hcl off", v.Key)
		}
		return CheckEnv(v.Key, v.Value)
	case Terraform:
		if err := CheckName(v.Key); err != nil {
			return err
		}
		_, err := v.JSON()
		return err
	}
	return fault.New(fault.Invalid, "category %q is unknown; use terraform or env", v.Category)
}

// JSON returns the value of a terraform variable.
func (v Variable) JSON() (json.RawMessage, error) {
	if v.HCL {
		return FromHCL(v.Key, v.Value)
	}
	return Text(v.Value), nil
}

// Redacted returns the variable as it may be read back.
func (v Variable) Redacted() Variable {
	if v.Sensitive {
		v.Value = ""
	}
	return v
}

// Text returns s as a JSON string.
func Text(s string) json.RawMessage {
	encoded, _ := json.Marshal(s) // A string always encodes.
	return encoded
}

// FromHCL evaluates a constant HCL expression. Its errors never quote the value, which may be secret.
func FromHCL(name, source string) (json.RawMessage, error) {
	// A heredoc must be followed by a line break.
	src := []byte(source + "\n")
	if nesting(src) > maxNesting {
		return nil, fault.New(fault.TooLarge, "the value of %s is nested more than %d deep", name, maxNesting)
	}
	expr, diags := hclsyntax.ParseExpression(src, name, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, invalidHCL(name, diags)
	}
	value, diags := expr.Value(nil)
	if diags.HasErrors() {
		return nil, invalidHCL(name, diags)
	}
	encoded, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	if err != nil {
		return nil, fault.New(fault.Invalid, "the value of %s cannot be given to an engine: %v", name, err)
	}
	return encoded, nil
}

// nesting returns an upper bound on how deep the parser would recurse.
func nesting(src []byte) int {
	tokens, _ := hclsyntax.LexExpression(src, "", hcl.InitialPos)
	var depth, operators, deepest int
	for _, t := range tokens {
		switch t.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth--
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion:
			operators++
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			operators = 0
		}
		deepest = max(deepest, depth+operators)
	}
	return deepest
}

func invalidHCL(name string, diags hcl.Diagnostics) error {
	d, line := diags[0], 1
	if d.Subject != nil {
		line = d.Subject.Start.Line
	}
	return fault.New(fault.Invalid, "the value of %s is not a constant HCL expression (line %d: %s); put text in double quotes, or give it as plain text", name, line, d.Summary)
}

// CheckName returns an error unless name can name an input variable.
func CheckName(name string) error {
	if !hclsyntax.ValidIdentifier(name) {
		return fault.New(fault.Invalid, "%q is not a valid variable name; use letters, digits, '_' and '-', starting with a letter or '_'", name)
	}
	return nil
}

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.:-]*$`)

// reservedEnv decides where state goes or how it is saved, so a run sets these itself.
var reservedEnv = []string{
	"TF_WORKSPACE", "TF_DATA_DIR", "TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "TF_STATE_PERSIST_INTERVAL",
	"TF_PLUGIN_CACHE_DIR", "TF_REATTACH_PROVIDERS",
}

// CheckEnv returns an error unless a run can be given this environment variable.
func CheckEnv(name, value string) error {
	switch {
	case !envName.MatchString(name):
		return fault.New(fault.Invalid, "%q is not a valid environment variable name; use letters, digits and '_'", name)
	case slices.Contains(reservedEnv, name):
		return fault.New(fault.Invalid, "%s is set by Furrow for each run and cannot be overridden", name)
	case strings.ContainsRune(value, 0):
		return fault.New(fault.Invalid, "the value of %s holds a NUL byte, which an environment cannot carry", name)
	}
	return nil
}

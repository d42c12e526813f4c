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
	"furrow/internal/core/hclsize"
)

// Category says how a variable reaches the engine.
type Category string

// The categories.
const (
	Terraform Category = "terraform"
	Env       Category = "env"
)

// MaxValue is the largest value of a variable, in bytes.
const MaxValue = 4 << 20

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
	VersionID   string   `json:"versionID,omitempty" readOnly:"true" doc:"New at each write, so that a change to a sensitive value can be seen."`
}

// Validate returns an error unless a run could use the variable.
func (v Variable) Validate() error {
	if err := checkSize(v.Key, v.Value); err != nil {
		return err
	}
	if err := checkDescription(v.Key, v.Description); err != nil {
		return err
	}
	switch v.Category {
	case Env:
		if v.HCL {
			return fault.New(fault.Invalid, "the value of the environment variable %s is text; turn hcl off", v.Key)
		}
		return CheckEnv(v.Key, v.Value)
	case Terraform:
		// HCP Terraform stores a key that starts with a digit, so a copy of its variables may have one.
		if v.Key == "" || CheckName("_"+v.Key) != nil {
			return invalidName(v.Key)
		}
		_, err := v.JSON()
		return err
	}
	return fault.New(fault.Invalid, "category %q is unknown; use terraform or env", v.Category)
}

func checkSize(name, value string) error {
	if len(value) > MaxValue {
		return fault.New(fault.TooLarge, "the value of %s has %d bytes; the limit is %d", name, len(value), MaxValue)
	}
	return nil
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
	if err := checkSize(name, source); err != nil {
		return nil, err
	}
	// A heredoc must be followed by a line break.
	src := []byte(source + "\n")
	if err := checkCost(name, src); err != nil {
		return nil, err
	}
	expr, diags := hclsyntax.ParseExpression(src, name, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, invalidHCL(name, source, diags)
	}
	value, diags := expr.Value(nil)
	if diags.HasErrors() {
		return nil, invalidHCL(name, source, diags)
	}
	encoded, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	if err != nil {
		return nil, fault.New(fault.Invalid, "the value of %s cannot be given to an engine: %v", name, err)
	}
	return encoded, nil
}

// checkCost refuses what would take the server long to evaluate, whatever its size: deep nesting,
// loops, and numbers with vast exponents.
func checkCost(name string, src []byte) error {
	if err := hclsize.Check(src); err != nil {
		return fault.New(fault.TooLarge, "the value of %s %v; put it in a file of the module", name, err)
	}
	tokens, _ := hclsyntax.LexExpression(src, "", hcl.InitialPos) // The parser reports what does not lex.
	var depth, operators int
	for i, t := range tokens {
		switch t.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp,
			hclsyntax.TokenTemplateControl:
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth--
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			operators = 0
		case hclsyntax.TokenNumberLit:
			if vastExponent.Match(t.Bytes) {
				return fault.New(fault.TooLarge, "the value of %s has a number whose exponent is over 999", name)
			}
		case hclsyntax.TokenIdent:
			if string(t.Bytes) == "for" && tokens[i+1].Type == hclsyntax.TokenIdent {
				return fault.New(fault.Invalid, "the value of %s has a for expression; write its result out", name)
			}
		case hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar,
			hclsyntax.TokenSlash,
			hclsyntax.TokenPercent, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual:
			operators++
		}
		if depth+operators > maxNesting {
			return fault.New(fault.TooLarge, "the value of %s is nested more than %d deep", name, maxNesting)
		}
	}
	return nil
}

var vastExponent = regexp.MustCompile(`[eE][-+]?0*[1-9][0-9]{3}`)

func invalidHCL(name, source string, diags hcl.Diagnostics) error {
	d, line := diags[0], 1
	if d.Subject != nil {
		line = min(d.Subject.Start.Line, strings.Count(source, "\n")+1)
	}
	return fault.New(fault.Invalid,
		"the value of %s is not a constant HCL expression (line %d: %s); put text in double quotes, or give it as plain text",
		name, line, d.Summary)
}

// CheckName returns an error unless name can name an input variable.
func CheckName(name string) error {
	if !hclsyntax.ValidIdentifier(name) {
		return invalidName(name)
	}
	return nil
}

func invalidName(name string) error {
	return fault.New(fault.Invalid,
		"%q is not a valid variable name; use letters, digits, '_' and '-', starting with a letter or '_'", name)
}

var envName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:-]*$`)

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
		return fault.New(fault.Invalid, "variable %s is set by Furrow for each run and cannot be overridden", name)
	case strings.ContainsRune(value, 0):
		return fault.New(fault.Invalid, "the value of %s holds a NUL byte, which an environment cannot carry", name)
	}
	return nil
}

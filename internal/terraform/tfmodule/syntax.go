package tfmodule

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"furrow/internal/core/fault"
	"furrow/internal/core/hclsize"
)

// maxDepth bounds the parsers' recursion: a stack overflow cannot be recovered from, and would end the server.
const maxDepth = 2000

// SyntaxError is the first error in a file. It unwraps to a fault.Invalid.
type SyntaxError struct {
	File         string
	Line, Column int // from 1
	Cause        string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Cause)
}

// Unwrap makes the error one that a user may see.
func (e *SyntaxError) Unwrap() error { return fault.New(fault.Invalid, "%s", e.Error()) }

// CheckSyntax parses src, as JSON if filename ends in .json, and returns a *SyntaxError or nil.
// What the blocks mean is left to the engine.
func CheckSyntax(filename string, src []byte) error {
	if err := hclsize.Check(src); err != nil {
		return &SyntaxError{
			File:   filename,
			Line:   1,
			Column: 1,
			Cause:  fmt.Sprintf("The text %v; give it as a source instead.", err),
		}
	}
	_, err := parse(filename, src)
	return err
}

// parse returns as much of the body as it could read, which may be nil, and the first error.
func parse(filename string, src []byte) (hcl.Body, error) {
	tooDeep := tooDeepNative
	isJSON := strings.HasSuffix(filename, ".json")
	if isJSON {
		tooDeep = tooDeepJSON
	}
	if at, ok := tooDeep(src); ok {
		return nil, &SyntaxError{File: filename, Line: at.Line, Column: at.Column,
			Cause: fmt.Sprintf("Nested more than %d levels deep; split the expression up.", maxDepth)}
	}
	var f *hcl.File
	var diags hcl.Diagnostics
	if isJSON {
		f, diags = hcljson.Parse(src, filename)
	} else {
		f, diags = hclsyntax.ParseConfig(src, filename, hcl.InitialPos)
	}
	for _, d := range diags {
		if d.Severity != hcl.DiagError {
			continue
		}
		err := &SyntaxError{
			File:   filename,
			Line:   1,
			Column: 1,
			Cause:  d.Summary + ": " + strings.Join(strings.Fields(d.Detail), " "),
		}
		if d.Subject != nil && d.Subject.Start.Line > 0 {
			err.Line = d.Subject.Start.Line
			err.Column = d.Subject.Start.Column
		}
		return f.Body, err
	}
	return f.Body, nil
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenOQuote:          hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:        hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

func tooDeepNative(src []byte) (hcl.Pos, bool) {
	tokens, _ := hclsyntax.LexConfig(src, "", hcl.InitialPos)
	return tooDeepTokens(tokens)
}

// tooDeepTokens counts open brackets, and within one expression whatever else the parser recurses on:
// unary operators, conditionals, splats and template directives.
func tooDeepTokens(tokens hclsyntax.Tokens) (hcl.Pos, bool) {
	type level struct {
		closer hclsyntax.TokenType
		outer  int // the depth to return to
	}
	open := []level{{closer: hclsyntax.TokenEOF}}
	depth := 0
	for i, token := range tokens {
		inner := open[len(open)-1]
		switch token.Type {
		case inner.closer:
			open = open[:len(open)-1]
			depth = inner.outer
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			depth = inner.outer + 1
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenTemplateControl:
			depth++
		case hclsyntax.TokenOBrack:
			if opensSplat(tokens[i+1:]) {
				depth++
			}
		}
		if closer, ok := closers[token.Type]; ok {
			open = append(open, level{closer, depth})
			depth++
		}
		if depth > maxDepth {
			return token.Range.Start, true
		}
	}
	return hcl.Pos{}, false
}

func opensSplat(rest hclsyntax.Tokens) bool {
	for _, token := range rest {
		if token.Type != hclsyntax.TokenNewline && token.Type != hclsyntax.TokenComment {
			return token.Type == hclsyntax.TokenStar
		}
	}
	return false
}

func tooDeepJSON(src []byte) (hcl.Pos, bool) {
	at := hcl.Pos{Line: 1}
	var depth int
	var quoted, escaped bool
	for _, c := range src {
		at.Column++
		switch {
		case c == '\n':
			at.Line = at.Line + 1
			at.Column = 0
			quoted = false
			escaped = false
		case escaped:
			escaped = false
		case c == '"':
			quoted = !quoted
		case quoted:
			escaped = c == '\\'
		case c == '[' || c == '{':
			depth++
			if depth > maxDepth {
				return at, true
			}
		case c == ']' || c == '}':
			depth = max(depth-1, 0)
		}
	}
	return hcl.Pos{}, false
}

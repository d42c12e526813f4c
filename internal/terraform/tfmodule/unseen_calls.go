package tfmodule

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// noModule stands for path.module where the name path may mean something else, as in a template.
const noModule = ""

// file scans the function calls of a configuration file in the module whose path.module is dir.
func (s *scan) file(name string, src []byte, body hcl.Body, dir string) {
	if native, ok := body.(*hclsyntax.Body); ok {
		s.calls(native, dir)
		return
	}
	// Only a schema tells which strings of a JSON file are expressions, so all are taken for such, keys included.
	type text struct {
		value string
		start hcl.Pos
	}
	var texts []text
	decoder := json.NewDecoder(bytes.NewReader(src))
	decoder.UseNumber()
	start := hcl.InitialPos
	for done := int64(0); ; done = decoder.InputOffset() {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			s.unseen(at(unreadable, hcl.Range{Filename: name, Start: start}))
			return
		}
		start.Line += bytes.Count(src[done:decoder.InputOffset()], []byte("\n"))
		if value, ok := token.(string); ok {
			texts = append(texts, text{value, start})
		}
	}
	has := func(value string) bool {
		return slices.ContainsFunc(texts, func(t text) bool { return strings.TrimSpace(t.value) == value })
	}
	if has("dynamic") && has("path") {
		dir = noModule
	}
	for _, t := range texts {
		s.template(name, []byte(t.value), t.start, dir)
		// An address, such as an import's target, is a bare expression whose key may call a function.
		if _, deep := tooDeepNative([]byte(t.value)); !deep && strings.Contains(t.value, "[") {
			if expr, diags := hclsyntax.ParseExpression([]byte(t.value), name, t.start); !diags.HasErrors() {
				s.calls(expr, dir)
			}
		}
	}
}

func (s *scan) template(name string, src []byte, start hcl.Pos, dir string) {
	if !bytes.Contains(src, []byte("${")) && !bytes.Contains(src, []byte("%{")) {
		return
	}
	tokens, _ := hclsyntax.LexTemplate(src, name, start)
	if where, deep := tooDeepTokens(tokens); deep {
		s.unseen(at(unreadable, hcl.Range{Filename: name, Start: where}))
		return
	}
	expr, diags := hclsyntax.ParseTemplate(src, name, start)
	if diags.HasErrors() {
		s.unreadable(diags, hcl.Range{Filename: name, Start: start})
		return
	}
	s.calls(expr, dir)
}

func (s *scan) calls(node hclsyntax.Node, dir string) {
	var calls []*hclsyntax.FunctionCallExpr
	var shadowed []hcl.Range
	_ = hclsyntax.VisitAll(node, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
			calls = append(calls, call)
		} else if bindsPath(node) {
			shadowed = append(shadowed, node.Range())
		}
		return nil
	})
	// Sort the calls by position, because the walk visits arguments in a map's random order.
	slices.SortFunc(calls, func(a, b *hclsyntax.FunctionCallExpr) int {
		return a.NameRange.Start.Byte - b.NameRange.Start.Byte
	})
	for _, call := range calls {
		if slices.ContainsFunc(shadowed, call.NameRange.Overlaps) {
			s.call(call, noModule)
		} else {
			s.call(call, dir)
		}
	}
}

// bindsPath says whether a for expression or dynamic block has a variable named path.
func bindsPath(node hclsyntax.Node) bool {
	switch node := node.(type) {
	case *hclsyntax.ForExpr:
		return node.KeyVar == "path" || node.ValVar == "path"
	case *hclsyntax.Block:
		iterator, named := node.Body.Attributes["iterator"]
		return node.Type == "dynamic" && (slices.Contains(node.Labels, "path") ||
			named && hcl.ExprAsKeyword(iterator.Expr) == "path")
	}
	return false
}

// call judges one call. timestamp, uuid and bcrypt are harmless: a plan leaves their results unknown.
func (s *scan) call(call *hclsyntax.FunctionCallExpr, dir string) {
	name := strings.TrimPrefix(call.Name, "core::")
	what := at(name+"()", call.NameRange)
	switch {
	case s.cause != "":
	case name == "plantimestamp" || name == "pathexpand":
		s.unseen(what)
	case name == "templatestring":
		if text, ok := s.argumentText(call, 0, noModule); ok {
			s.template(call.NameRange.Filename, []byte(text), call.NameRange.Start, noModule)
		} else {
			s.unseen(what + ", whose template is not a constant")
		}
	case strings.HasPrefix(name, "file") || name == "templatefile":
		place, ok := s.argumentPath(call, dir)
		if ok && name == "fileset" {
			pattern, constant := s.argumentText(call, 1, noModule)
			ok = constant && s.globStaysInside(place, pattern)
		}
		if !ok {
			s.unseen(what + ", whose path is not known to stay inside the tree")
			return
		}
		s.fileRead = cmp.Or(s.fileRead, what)
		if name == "templatefile" && !s.templates[place] {
			s.templates[place] = true
			if src, ok := s.read(place); ok {
				s.template(place, src, hcl.InitialPos, noModule)
			}
		}
	}
}

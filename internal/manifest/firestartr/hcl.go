package firestartr

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/core/backend"
	"furrow/internal/manifest/node"
)

// hclWriter writes JSON as HCL. It is not hclwrite, because secret placeholders are not valid HCL.
type hclWriter struct {
	strings.Builder
	report *node.Report
	depth  int
}

func (w *hclWriter) line(text string) { w.WriteString(strings.Repeat("  ", w.depth) + text + "\n") }

func (w *hclWriter) open(header string) {
	w.line(header + " {")
	w.depth++
}

func (w *hclWriter) close() {
	w.depth--
	w.line("}")
}

// mapArgument matches the names under which providers take a map. Only a provider's schema can say
// whether a JSON object is a map or a nested block, and under any other name it is taken for a block.
var mapArgument = regexp.MustCompile(`(^|_)(tags|labels|annotations|headers|env|params|parameters|variables|options)$`)

// isBlock reports whether the value of a provider's argument is a nested block, or a list of them.
func isBlock(name string, value *node.Node) bool {
	if value.Kind == node.List {
		return len(value.Items) > 0 && !slices.ContainsFunc(value.Items, func(item *node.Node) bool {
			return item.Kind != node.Map || !isBlock(name, item)
		})
	}
	if value.Kind != node.Map || slices.ContainsFunc(value.Keys(), func(key string) bool {
		return !hclsyntax.ValidIdentifier(key)
	}) {
		return false
	}
	// A map's elements are scalars; default_tags and ignore_tags are blocks that hold a map or a list.
	nested := slices.ContainsFunc(value.Keys(), func(key string) bool { return value.Fields[key].Kind >= node.List })
	return nested || !mapArgument.MatchString(name)
}

func (w *hclWriter) block(header string, body *node.Node) {
	w.open(header)
	for _, name := range body.Keys() {
		switch value := body.Fields[name]; {
		case !hclsyntax.ValidIdentifier(name) || !isBlock(name, value):
			w.attribute(name, value)
		case value.Kind == node.Map:
			w.block(name, value)
		default:
			for _, item := range value.Items {
				w.block(name, item)
			}
		}
	}
	w.close()
}

func (w *hclWriter) attributes(body *node.Node) {
	for _, name := range body.Keys() {
		w.attribute(name, body.Fields[name])
	}
}

func (w *hclWriter) attribute(name string, value *node.Node) {
	switch {
	case name == "//": // a comment, in the engines' JSON syntax
	case hclsyntax.ValidIdentifier(name):
		w.line(name + " = " + w.expression(value))
	default:
		w.report.Errorf(value, "is not the name of an argument; use letters, digits, '_' and '-'")
	}
}

func (w *hclWriter) expression(value *node.Node) string {
	var parts []string
	switch value.Kind {
	case node.String:
		if text := backend.SecretPlaceholder.ReplaceAllString(value.Text, ""); strings.Contains(text, "${") ||
			strings.Contains(text, "%{") {
			w.report.Warnf(value, "${ and %%{ are passed as text, not evaluated; use inline for expressions")
		}
		return quote(value.Text)
	case node.List:
		for _, item := range value.Items {
			parts = append(parts, w.expression(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case node.Map:
		for _, key := range value.Keys() {
			parts = append(parts, quote(key)+" = "+w.expression(value.Fields[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return string(value.JSON(nil))
}

// quote returns text as an HCL string in which only the secret placeholders stay live.
func quote(text string) string {
	out, start := `"`, 0
	for _, span := range backend.SecretPlaceholder.FindAllStringIndex(text, -1) {
		out += escape(text[start:span[0]], start > 0, true) + strings.Join(strings.Fields(text[span[0]:span[1]]), " ")
		start = span[1]
	}
	return out + escape(text[start:], start > 0, false) + `"`
}

// escape escapes text for an HCL string. It also keeps the ends of the text from forming ${ or %{ together with the
// value of a neighbouring secret.
func escape(text string, afterSecret, beforeSecret bool) string {
	text = backend.Escape(text)
	if rest, ok := strings.CutPrefix(text, "{"); ok && afterSecret {
		text = `\u007b` + rest
	}
	if rest := strings.TrimRight(text, "$%"); beforeSecret {
		text = rest + signs.Replace(text[len(rest):])
	}
	return text
}

var signs = strings.NewReplacer("$", `\u0024`, "%", `\u0025`)

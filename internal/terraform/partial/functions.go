package partial

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// FunctionName returns the name of the function that is called, without the optional core:: before it.
func FunctionName(call *hclsyntax.FunctionCallExpr) string {
	return strings.TrimPrefix(call.Name, "core::")
}

// oneText has the functions of one string, and twoTexts those of two.
var (
	oneText = map[string]func(string) string{
		"lower": strings.ToLower, "upper": strings.ToUpper, "trimspace": strings.TrimSpace,
		"dirname": path.Dir, "basename": path.Base,
	}
	twoTexts = map[string]func(string, string) string{"trimprefix": strings.TrimPrefix, "trimsuffix": strings.TrimSuffix}
)

// call follows the functions by which paths are usually passed on or put together.
func (s Scope) call(call *hclsyntax.FunctionCallExpr) value {
	name, args := FunctionName(call), call.Args
	if call.ExpandFinal || len(args) == 0 {
		return s.opaque(args...)
	}
	first, anyMember := s.value(args[0]), step{kind: toAny}
	switch name {
	case "try", "coalesce", "coalescelist", "merge", "sensitive", "nonsensitive", "tostring", "tomap", "pathexpand":
		return s.values(args)
	case "concat", "setunion", "toset", "tolist", "distinct", "compact", "sort", "reverse", "values":
		return list(s.values(args).part(anyMember))
	case "keys":
		return list(first.part(step{kind: toKeys}))
	case "one", "element":
		return first.part(anyMember)
	case "abspath":
		return scalar(func() []string { return s.absolute(first(nil)) })
	case "format":
		return scalar(func() []string { return s.format(args) })
	}
	if f, ok := oneText[name]; ok {
		return scalar(func() []string { return transform(first(nil), f) })
	}
	if len(args) < 2 {
		return s.opaque(args...)
	}
	second := s.value(args[1])
	switch name {
	case "lookup":
		return either(first.part(named(second(nil)...)), s.values(args[2:]))
	case "fileset":
		return list(scalar(func() []string { return transform(second(nil), matchesOf) }))
	case "join":
		parts, isTuple := args[1].(*hclsyntax.TupleConsExpr)
		if separator, ok := only(first(nil)); ok && isTuple && len(args) == 2 {
			return scalar(func() []string { return s.joined(parts.Exprs, separator) })
		}
	}
	if f, ok := twoTexts[name]; ok {
		if affix, ok := only(second(nil)); ok {
			return scalar(func() []string { return transform(first(nil), func(text string) string { return f(text, affix) }) })
		}
	}
	return s.opaque(args...)
}

// only returns the text, if there is just one and it is known.
func only(texts []string) (string, bool) {
	if len(texts) != 1 || !Known(texts[0]) {
		return "", false
	}
	return texts[0], true
}

func (s Scope) absolute(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		if !path.IsAbs(text) && !strings.HasPrefix(text, Unknown) {
			text = s.module.root.Cwd + "/" + text
		}
		if Known(text) {
			text = path.Clean(text)
		}
		texts[i] = text
	}
	return texts
}

var plainVerb = regexp.MustCompile(`%[sdv]`)

func (s Scope) format(args []hclsyntax.Expression) []string {
	layout, ok := only(s.value(args[0])(nil))
	pieces := plainVerb.Split(layout, -1)
	if !ok || len(pieces) != len(args) || strings.Count(layout, "%") != len(args)-1 {
		return s.opaque(args...)(nil)
	}
	parts := []hclsyntax.Expression{Literal(pieces[0])}
	for i := 1; i < len(args); i++ {
		parts = append(parts, args[i], Literal(pieces[i]))
	}
	return s.joined(parts, "")
}

// wildPart matches a pattern from its first special character to its last, with the slash that ** may swallow.
var wildPart = regexp.MustCompile(`(?s)[*?\[{\\](.*[*?\]}\\])?/?`)

// matchesOf returns a text that stands for every name which fileset returns for a pattern.
func matchesOf(pattern string) string {
	if strings.Contains(pattern, "..") {
		return Unknown
	}
	return wildPart.ReplaceAllString(path.Clean(pattern), Unknown)
}

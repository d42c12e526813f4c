package firestartr

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/workspace"
	"furrow/internal/manifest/node"
)

var (
	// reference matches whatever is meant as a reference, well formed or not.
	reference       = regexp.MustCompile(`(?i)\$\{\{\s*(?:tfworkspace|secret)\s*:[^{}]*\}{0,2}`)
	outputReference = regexp.MustCompile(`(?i)^\$\{\{\s*tfworkspace:([\w.-]+):outputs\.([\w-]+)\s*\}\}$`)
	secretReference = regexp.MustCompile(`(?i)^\$\{\{\s*secret:([\w.-]+)\.([\w-]+)\s*\}\}$`)
	wholeSecret     = regexp.MustCompile(`^ref:secretsclaim:([\w.-]+):([\w.-]+)$`)
)

const wholeSecretPrefix = "ref:secretsclaim:"

func (t *Translator) addValues(spec *workspace.Spec, p pending) {
	if len(p.settings.Values) == 0 {
		return
	}
	spec.Vars = map[string]json.RawMessage{}
	spec.VarsFrom = map[string]workspace.Ref{}
	spec.Refs = map[string]workspace.Ref{}
	for _, name := range slices.Sorted(maps.Keys(p.settings.Values)) {
		value := p.settings.Values[name]
		if strings.HasPrefix(value.Text, wholeSecretPrefix) ||
			value.Text != "" && reference.FindString(value.Text) == value.Text {
			spec.VarsFrom[name] = t.resolve(value.Text, value)
			continue
		}
		t.draft.WarnOfSpellings(value)
		spec.Vars[name] = value.JSON(func(s *node.Node) string { return t.withPlaceholders(s, spec.Refs, p) })
	}
}

// withPlaceholders returns the text of s with each reference moved into refs.
func (t *Translator) withPlaceholders(s *node.Node, refs map[string]workspace.Ref, p pending) string {
	if workspace.RefPlaceholder.MatchString(s.Text) {
		t.draft.Errorf(s, "${{ refs.NAME }} is Furrow's own placeholder and cannot be passed as text; build it in the module")
		return ""
	}
	if strings.HasPrefix(s.Text, wholeSecretPrefix) {
		t.draft.Warnf(s, "%s works only as a whole top-level value, and is text here; write ${{ secret:CLAIM.KEY }}",
			wholeSecretPrefix)
	}
	return reference.ReplaceAllStringFunc(s.Text, func(text string) string {
		ref := t.resolve(text, s)
		name := nameFor(ref, refs)
		refs[name] = ref
		p.origin.Fields["spec.refs."+name] = s
		return "${{ refs." + name + " }}"
	})
}

// nameFor returns a name for ref that no other in refs has.
func nameFor(ref workspace.Ref, refs map[string]workspace.Ref) string {
	base := strings.ReplaceAll(ref.Workspace+ref.Secret+"_"+ref.Output+ref.Key, ".", "_")
	for name, n := base, 2; ; name, n = base+"_"+strconv.Itoa(n), n+1 {
		if other, taken := refs[name]; !taken || other == ref {
			return name
		}
	}
}

func (t *Translator) resolve(text string, at *node.Node) workspace.Ref {
	for _, form := range []*regexp.Regexp{secretReference, wholeSecret} {
		if m := form.FindStringSubmatch(text); m != nil {
			return workspace.Ref{Secret: m[1], Key: m[2]}
		}
	}
	m := outputReference.FindStringSubmatch(text)
	if m == nil {
		t.draft.Errorf(at, "the reference is malformed; write ${{ tfworkspace:CLAIM:outputs.KEY }}, "+
			"${{ secret:CLAIM.KEY }} or %sCLAIM:KEY", wholeSecretPrefix)
		return workspace.Ref{}
	}
	target, known := t.claims[m[1]]
	if !known {
		t.draft.Warnf(at, "claim %s is not among these files, so its workspace is taken to have the same name; "+
			"apply both together if it has not", m[1])
		target.name = m[1]
	}
	return workspace.Ref{Workspace: target.name, Output: m[2]}
}

package resolve

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"furrow/internal/core/run"
	"furrow/internal/core/variable"
)

// Repeat returns an earlier apply's inputs for a check, a repair or a destroy. Only the credentials are
// today's: any other change of a profile or a stored variable needs a plan of its own, and that plan's approval.
// It reports false if there are no credentials to take, because a profile or secret is gone.
func (s InputSources) Repeat(applied run.Inputs) (run.Inputs, bool) {
	today := applied
	if s.Credentials(&today) != nil || s.Moved(today.Backend) != nil {
		return applied, false
	}
	today.Env = withCredentials(applied.Env, today.Env, today.Secrets)
	today.Providers = providersWithCredentials(applied.Providers, today.Providers, today.Secrets)
	return today, true
}

func withCredentials(applied, today map[string]string, secrets []string) map[string]string {
	env := map[string]string{}
	for name, value := range applied {
		if !variable.IsCredential(name, slices.Contains(secrets, value)) {
			env[name] = value
		}
	}
	for name, value := range today {
		if variable.IsCredential(name, slices.Contains(secrets, value)) {
			env[name] = value
		}
	}
	return env
}

// providersWithCredentials gives each applied provider block the credentials of today's block of the same name and
// alias.
func providersWithCredentials(applied, today string, secrets []string) string {
	if applied == today {
		return applied
	}
	old, oldProblems := hclwrite.ParseConfig([]byte(applied), "", hcl.InitialPos)
	fresh, freshProblems := hclwrite.ParseConfig([]byte(today), "", hcl.InitialPos)
	if oldProblems.HasErrors() || freshProblems.HasErrors() {
		return applied
	}
	for _, block := range old.Body().Blocks() {
		for _, other := range fresh.Body().Blocks() {
			if blockName(block) == blockName(other) {
				swapCredentials(block.Body(), other.Body(), secrets)
			}
		}
	}
	return string(old.Bytes())
}

func blockName(block *hclwrite.Block) string {
	name := block.Type() + " " + strings.Join(block.Labels(), " ")
	if alias := block.Body().GetAttribute("alias"); alias != nil {
		name += strings.TrimSpace(string(alias.Expr().BuildTokens(nil).Bytes()))
	}
	return name
}

func swapCredentials(into, from *hclwrite.Body, secrets []string) {
	isCredential := func(name string, tokens hclwrite.Tokens) bool {
		text := string(tokens.Bytes())
		return variable.IsCredential(name, slices.ContainsFunc(secrets, func(s string) bool {
			return s != "" && strings.Contains(text, s)
		}))
	}
	for name, attribute := range into.Attributes() {
		if isCredential(name, attribute.BuildTokens(nil)) {
			into.RemoveAttribute(name)
		}
	}
	for _, block := range into.Blocks() {
		if isCredential(block.Type(), block.BuildTokens(nil)) {
			into.RemoveBlock(block)
		}
	}
	// A block that was written on one line takes no second argument until it is opened up.
	kept := into.BuildTokens(nil)
	into.Clear()
	into.AppendNewline()
	into.AppendUnstructuredTokens(kept)
	into.AppendNewline()
	attributes := from.Attributes()
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if tokens := attributes[name].BuildTokens(nil); isCredential(name, tokens) {
			into.AppendUnstructuredTokens(tokens)
			into.AppendNewline()
		}
	}
	for _, block := range from.Blocks() {
		if tokens := block.BuildTokens(nil); isCredential(block.Type(), tokens) {
			into.AppendUnstructuredTokens(tokens)
		}
	}
}

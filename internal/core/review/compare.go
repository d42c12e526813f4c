package review

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
	"furrow/internal/core/tree"
	"furrow/internal/core/workspace"
)

const (
	// MaxDifferences is how many differences are listed.
	MaxDifferences = 20
	// mostNamed is how many files, fields or attributes one difference names.
	mostNamed = 5
)

// Side is a plan, with what it was made from. Two plans can look the same, and yet run different provisioners.
type Side struct {
	Spec     workspace.Spec
	Code     run.Code
	Engine   engine.Choice
	Resolved run.Resolved
	Plan     Plan
}

// Compare says how an actual plan differs from its preview, or returns nil if it matches.
// changed are the differences between their trees in what the workspace reads.
func Compare(previewed, actual Side, changed []tree.Change) []string {
	var differences []string
	note := func(format string, names []string) {
		if len(names) > 0 {
			differences = append(differences, fmt.Sprintf(format, shortlist.Join(names, mostNamed)))
		}
	}
	note("These files differ: %s.", changedFiles(previewed.Code, actual.Code, changed))
	note("These fields of the spec differ: %s.", unequal(fieldsOf(previewed.Spec), fieldsOf(actual.Spec)))
	note("These modules differ: %s.", unequal(downloaded(previewed.Resolved), downloaded(actual.Resolved)))
	note("These providers have other versions: %s.", unequal(versions(previewed.Resolved), versions(actual.Resolved)))
	if previewed.Engine != actual.Engine {
		differences = append(differences, fmt.Sprintf("The engine is %s %s, where the preview had %s %s.",
			actual.Engine.Binary, actual.Engine.Version, previewed.Engine.Binary, previewed.Engine.Version))
	}
	differences = append(differences, comparePlans(previewed.Plan, actual.Plan)...)
	if more := len(differences) - MaxDifferences; more > 0 {
		return append(differences[:MaxDifferences], fmt.Sprintf("There are %d more.", more))
	}
	return differences
}

func changedFiles(previewed, actual run.Code, changed []tree.Change) (names []string) {
	if previewed.Subdir != actual.Subdir {
		names = append(names, "the root module's directory")
	}
	for _, change := range changed {
		names = append(names, change.Path)
	}
	if !maps.Equal(previewed.Files, actual.Files) {
		names = append(names, "those of spec.files")
	}
	return names
}

// unequal returns the keys whose values differ, or that only one map has.
func unequal[V any](a, b map[string]V) []string {
	return slices.DeleteFunc(keysOfBoth(a, b), func(key string) bool { return reflect.DeepEqual(a[key], b[key]) })
}

// fieldsOf returns a spec as it is stored, by field, so that a new field is compared without a word here.
func fieldsOf(spec workspace.Spec) (fields map[string]json.RawMessage) {
	encoded, _ := json.Marshal(spec) // The spec has been stored in this form.
	_ = json.Unmarshal(encoded, &fields)
	return fields
}

// downloaded gives the digest of each downloaded module's files. Local modules are part of the tree. Commits are left
// out, because the merge itself moves a branch that a module may follow.
func downloaded(resolved run.Resolved) map[string]string {
	contents := map[string]string{}
	for _, m := range resolved.Modules {
		if m.Content != "" {
			contents[m.Key] = m.Content
		}
	}
	return contents
}

// versions gives each provider's version. Checksums are left out, since workers on other platforms add their own.
func versions(resolved run.Resolved) map[string]string {
	file, problems := hclsyntax.ParseConfig([]byte(resolved.LockFile), "", hcl.InitialPos)
	body, ok := file.Body.(*hclsyntax.Body)
	if problems.HasErrors() || !ok {
		return map[string]string{"those of the lock file": resolved.LockFile}
	}
	found := map[string]string{}
	for _, block := range body.Blocks {
		attribute := block.Body.Attributes["version"]
		if attribute == nil || len(block.Labels) != 1 {
			continue
		}
		version, problems := attribute.Expr.Value(nil)
		if !problems.HasErrors() && version.Type() == cty.String && !version.IsNull() {
			found[block.Labels[0]] = version.AsString()
		}
	}
	return found
}

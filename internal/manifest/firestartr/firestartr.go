// Package firestartr translates Firestartr's Terraform claims and provider configs into native documents.
package firestartr

import (
	"strings"

	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
)

const (
	// ClaimKind is the one kind of claim that is translated.
	ClaimKind = "TFWorkspaceClaim"
	// DefaultsName is the name, less its extension, of the file that fills in claims' missing fields.
	DefaultsName = "claims_defaults"

	group      = "firestartr.dev/"
	apiVersion = group + "v1"
	configKind = "FirestartrProviderConfig"
)

// Recognizes reports whether a document is Firestartr's.
func Recognizes(doc *node.Node) bool {
	version, kind := doc.TextAt("apiVersion"), doc.TextAt("kind")
	return strings.HasPrefix(version, group) || kind == configKind || kind == ClaimKind ||
		version == "" && OtherClaim(kind)
}

// OtherClaim reports whether kind is a claim for something other than a workspace. A misspelling of ClaimKind does not
// count, because its workspace would be skipped and then pruned.
func OtherClaim(kind string) bool {
	return strings.HasSuffix(kind, "Claim") && !strings.Contains(strings.ToLower(kind), "workspace") &&
		!strings.HasPrefix(kind, "TF")
}

// Inputs returns a claim's Remote module address and the paths of its files, as they are written.
func Inputs(doc *node.Node) (module string, files []string) {
	terraform := doc.Get("providers", "terraform")
	if strings.EqualFold(terraform.TextAt("source"), "remote") {
		module = terraform.TextAt("module")
	}
	blocks := []*node.Node{terraform}
	for _, variant := range terraform.ItemsAt("variants") {
		blocks = append(blocks, variant.Get("overrides"))
	}
	for _, block := range blocks {
		for _, file := range block.ItemsAt("files") {
			files = append(files, file.TextAt("source"))
		}
	}
	return module, files
}

// Translator adds Firestartr's documents to a draft.
type Translator struct {
	draft *draft.Draft
	// pending waits for Finish, because claims refer to each other.
	pending []pending
	// claims holds each pending workspace by the name that references use.
	claims map[string]pending
	// notBackends says, for each provider config read, why it cannot keep state.
	notBackends map[string]string
}

// New returns a Translator.
func New(d *draft.Draft) *Translator {
	return &Translator{draft: d, claims: map[string]pending{}, notBackends: map[string]string{}}
}

// Add reads one document. defaults is the content of a claims_defaults.yaml, or nil.
// Only a claim that is in a file has a directory from which to take .tf files.
func (t *Translator) Add(origin draft.Origin, defaults *node.Node, inFile bool) {
	switch kind := origin.Root.TextAt("kind"); kind {
	case ClaimKind:
		t.addClaim(origin, defaults, inFile)
	case configKind:
		t.addConfig(origin)
	default:
		t.draft.Errorf(origin.Find("kind"), "Firestartr kind %.64q is not supported; give a %s or a %s",
			kind, ClaimKind, configKind)
	}
}

// Finish adds the workspaces of all the claims.
func (t *Translator) Finish() {
	stateKeys := map[string]pending{}
	for _, p := range t.pending {
		key := p.settings.TFStateKey
		if p.settings.Context.Backend == nil {
			key = ""
		}
		if first, taken := stateKeys[key]; taken && key != "" {
			t.draft.Errorf(p.block.Get("tfStateKey"),
				"workspaces %s and %s would share one state; give %[2]s a tfStateKey of its own", first.name, p.name)
		} else {
			stateKeys[key] = p
		}
		t.addWorkspace(p)
	}
}

package firestartr

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/engine"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
)

type claim struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Providers struct {
		Terraform terraform `json:"terraform"`
	} `json:"providers"`
	Annotations map[string]*node.Node `json:"annotations"`

	// These describe the claim in a catalog, and have no bearing on its runs.
	Owner        string     `json:"owner"`
	System       string     `json:"system"`
	Type         string     `json:"type"`
	Lifecycle    string     `json:"lifecycle"`
	Version      string     `json:"version"`
	Description  string     `json:"description"`
	ResourceType string     `json:"resourceType"`
	Profile      *node.Node `json:"profile"`
}

type terraform struct {
	settings
	Name     string `json:"name"`
	Source   string `json:"source"`
	Module   string `json:"module"`
	Variants []struct {
		Name      string   `json:"name"`
		Overrides settings `json:"overrides"`
	} `json:"variants"`
}

// settings are the fields that a variant may override.
type settings struct {
	Values       map[string]*node.Node `json:"values"`
	ValuesSchema string                `json:"valuesSchema"`
	Files        []file                `json:"files"`
	TFStateKey   string                `json:"tfStateKey"`
	Policy       workspace.Policy      `json:"policy"`
	Sync         *sync                 `json:"sync"`
	Context      struct {
		Providers []named `json:"providers"`
		Backend   *named  `json:"backend"`
	} `json:"context"`
}

type named struct {
	Name string `json:"name"`
}

// pending is one workspace of a claim: its own, or a variant's.
type pending struct {
	// name is the workspace's name, and claim is the name by which other claims refer to it.
	name, claim string
	nameAt      *node.Node
	origin      draft.Origin
	// block is providers.terraform, with defaults and overrides merged in.
	block    *node.Node
	settings settings
	// code has the source or the module.
	code workspace.Spec
}

func (t *Translator) addClaim(origin draft.Origin, defaults *node.Node, inFile bool) {
	d := t.draft
	doc := withDefaults(origin.Root, t.claimDefaults(defaults))
	var c claim
	d.Decode(doc, &c)
	block := doc.Get("providers", "terraform")
	if !d.Require(doc, "name", "providers") || !d.Require(doc.Get("providers"), "terraform") ||
		!d.Require(block, "name", "source") {
		return
	}
	for name, at := range c.Annotations {
		if strings.HasPrefix(name, group) {
			d.Warnf(at, "has no effect; use `furrow sync` or `furrow retry` to start a run, and import blocks to import")
		}
	}
	tf := c.Providers.Terraform
	own := pending{
		name:     tf.Name,
		claim:    c.Name,
		nameAt:   block.Get("name"),
		origin:   origin,
		block:    block,
		settings: tf.settings,
	}
	own.code = t.code(tf, block, origin, inFile)
	t.queue(own, doc.Get("name"))
	for i, variant := range tf.Variants {
		at := block.Get("variants").Items[i]
		if !d.Require(at, "name", "overrides") || d.Faulty(at.Get("overrides")) {
			continue
		}
		p := own
		p.name = tf.Name + "-" + variant.Name
		p.nameAt = at.Get("name")
		p.block = withOverrides(block, at.Get("overrides"))
		var merged terraform
		d.Decode(p.block, &merged)
		p.claim = p.name
		p.settings = merged.settings
		t.queue(p, p.nameAt)
	}
}

func (t *Translator) claimDefaults(defaults *node.Node) *node.Node {
	if defaults == nil || !t.draft.Expect(defaults, node.Map) {
		return nil
	}
	for kind, at := range defaults.Fields {
		if kind != ClaimKind && !OtherClaim(kind) {
			t.draft.Errorf(at, "is not a kind of claim; put a workspace's defaults under %s", ClaimKind)
		}
	}
	own := defaults.Get(ClaimKind)
	if own.Absent() || !t.draft.Expect(own, node.Map) {
		return nil
	}
	return own
}

func (t *Translator) queue(p pending, claimAt *node.Node) {
	if first, twice := t.claims[p.claim]; twice && first.name != p.name {
		t.draft.Errorf(claimAt, "claim %s is declared twice, first in %s; rename one", p.claim, first.nameAt.File)
	}
	t.pending = append(t.pending, p)
	t.claims[p.claim] = p
}

func (t *Translator) addWorkspace(p pending) {
	d := t.draft
	s := p.settings
	spec := p.code
	spec.Engine = engine.Choice{Binary: engine.Tofu}
	spec.Approval = workspace.ApproveAuto
	spec.Policy = cmp.Or(s.Policy, workspace.Observe)
	spec.StateKey = t.stateKey(p)
	spec.Sync = t.sync(p, spec.Policy)
	if s.ValuesSchema != "" {
		d.Warnf(p.block.Get("valuesSchema"), "is not checked, as in Firestartr; use validation blocks in the module")
	}
	p.origin.Fields = map[string]*node.Node{
		"metadata":           p.nameAt,
		"spec":               p.block,
		"spec.source":        p.block.Get("module"),
		"spec.vars":          p.block.Get("values"),
		"spec.varsFrom":      p.block.Get("values"),
		"spec.stateKey":      p.block.Get("tfStateKey"),
		"spec.profiles":      p.block.Get("context"),
		"spec.sync.timezone": p.block.Get("sync", "schedule_timezone"),
	}
	t.addProfiles(&spec, p)
	t.addFiles(&spec, p)
	t.addValues(&spec, p)
	d.AddWorkspace(protocol.Metadata{Name: p.name}, spec, p.origin)
	d.Documents.Translated = append(d.Documents.Translated, p.name)
}

// stateKey returns the key of the workspace's state in the claim's backend, if it has both.
func (t *Translator) stateKey(p pending) string {
	key, hosted := p.settings.TFStateKey, p.settings.Context.Backend == nil
	switch {
	case hosted && key != "":
		t.draft.Warnf(
			p.block.Get("tfStateKey"),
			"is not used: workspace %s has no context.backend, so its state will be Furrow's, and starts empty; "+
				"to adopt existing state, name its backend",
			p.name,
		)
		return ""
	case !hosted && key == "":
		t.draft.Warnf(p.nameAt, "workspace %s has no tfStateKey, so it starts with empty state; "+
			"if Firestartr applied it, copy the key from its rendered resource", p.name)
	}
	return key
}

func (t *Translator) addProfiles(spec *workspace.Spec, p pending) {
	add := func(name string, at *node.Node) {
		if t.draft.Require(at, "name") && !slices.Contains(spec.Profiles, name) {
			p.origin.Fields["spec.profiles."+strconv.Itoa(len(spec.Profiles))] = at.Get("name")
			spec.Profiles = append(spec.Profiles, name)
		}
	}
	for i, provider := range p.settings.Context.Providers {
		add(provider.Name, p.block.Get("context", "providers").Items[i])
	}
	if b := p.settings.Context.Backend; b != nil {
		at := p.block.Get("context", "backend")
		if why := t.notBackends[b.Name]; why != "" {
			t.draft.Errorf(at.Nearest("name"), "%s", why)
		}
		add(b.Name+backendSuffix, at)
	}
}

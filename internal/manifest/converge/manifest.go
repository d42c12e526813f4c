package converge

import (
	"slices"
	"strconv"

	"furrow/internal/core/workspace"
	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
)

// kindProfile names the Profile that holds the kind manifest's settings.
const kindProfile = "kind." + Kind

type manifest struct {
	header
	Description   string     `json:"description"`
	SpecSchema    *node.Node `json:"spec_schema"`
	StatusSchema  *node.Node `json:"status_schema"`
	ConfigSchema  *node.Node `json:"config_schema"`
	FinalizerName string     `json:"finalizer_name"`
	Reactions     []reaction `json:"reactions"`

	MaxInflight          int  `json:"max_inflight"`
	TaskDeadlineSecs     int  `json:"task_deadline_secs"`
	ResyncIntervalSecs   int  `json:"resync_interval_secs"`
	ResyncRecomposes     bool `json:"resync_recomposes"`
	OrphanGraceSecs      int  `json:"orphan_grace_secs"`
	MaxTransientAttempts int  `json:"max_transient_attempts"`
}

type reaction struct {
	Name      string   `json:"name"`
	Trigger   string   `json:"trigger"`
	Emits     []string `json:"emits"`
	Verb      string   `json:"verb"`
	Finalizer string   `json:"finalizer"`
}

func (t *Translator) addManifest(origin draft.Origin) header {
	d, doc := t.draft, origin.Root
	var m manifest
	d.Decode(doc, &m)
	if d.Require(doc, "kind", "kind_version", "reactions") {
		t.checkReactions(m.Reactions, doc.Get("reactions"))
	}
	if m.MaxInflight != 0 {
		d.Warnf(doc.Get("max_inflight"), "has no effect; the number of workers limits how many runs go at once")
	}
	if m.ResyncRecomposes {
		d.Warnf(doc.Get("resync_recomposes"), "has no effect, since %s composes nothing; remove it", Kind)
	}
	if m.OrphanGraceSecs != 0 {
		d.Warnf(doc.Get("orphan_grace_secs"), "has no effect, since %s composes nothing; remove it", Kind)
	}

	profile := workspace.Profile{DefaultFor: Kind, Timeout: seconds(m.TaskDeadlineSecs)}
	if m.MaxTransientAttempts != 0 {
		profile.Retry = &workspace.Retry{MaxAttempts: m.MaxTransientAttempts}
	}
	if m.ResyncIntervalSecs != 0 {
		profile.Sync = &workspace.Sync{Enabled: new(true), Period: seconds(m.ResyncIntervalSecs), Policy: workspace.ApplyOnly}
	}
	for _, name := range []string{"task_deadline_secs", "resync_interval_secs"} {
		if n, _ := strconv.Atoi(doc.TextAt(name)); n < 0 {
			d.Errorf(doc.Get(name), "is negative; give a number of seconds, or 0 for off")
		}
	}
	origin.Fields = map[string]*node.Node{
		"metadata":     doc.Get("kind"),
		"spec.timeout": doc.Get("task_deadline_secs"),
		"spec.retry":   doc.Get("max_transient_attempts"),
		"spec.sync":    doc.Get("resync_interval_secs"),
	}
	d.AddProfile(protocol.Metadata{Name: kindProfile}, profile, origin)
	return m.header
}

func seconds(n int) workspace.Duration {
	if n == 0 {
		return ""
	}
	return workspace.Duration(strconv.Itoa(n) + "s")
}

// checkReactions refuses a manifest that asks for anything but an apply on change and a destroy on delete.
func (t *Translator) checkReactions(reactions []reaction, at *node.Node) {
	if t.draft.Faulty(at) {
		return
	}
	triggers := []string{"specChange", "deleteRequested"}
	for i, r := range reactions {
		if !slices.Contains(triggers, r.Trigger) {
			t.draft.Errorf(at.Items[i].Nearest("trigger"), "%.64q is not supported; keep only specChange and deleteRequested",
				r.Trigger)
		}
	}
	for _, trigger := range triggers {
		if !slices.ContainsFunc(reactions, func(r reaction) bool { return r.Trigger == trigger }) {
			t.draft.Errorf(at, "a %s reaction is missing, but Furrow always applies on change and destroys on delete; add it",
				trigger)
		}
	}
}

package previewreport

import (
	"reflect"
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// plan is the plan of one workspace, or of several whose plans read the same.
type plan struct {
	names  []string
	counts run.Counts
	// changes are sorted by gravity, and followed by the asides.
	changes  []run.Change
	versions []run.VersionChange
}

// distinctPlans returns each plan that has something to show once, in the order of the workspaces.
func distinctPlans(workspaces []protocol.PreviewWorkspace) []*plan {
	var plans []*plan
	// Only plans with the same addresses are compared in full.
	byAddresses := map[string][]*plan{}
	for _, ws := range workspaces {
		if len(ws.Changes)+len(ws.VersionChanges) == 0 {
			continue
		}
		next := &plan{
			names: []string{ws.Name}, counts: ws.Counts, versions: ws.VersionChanges,
			changes: append(ByGravity(ws.Changes), ws.Asides...),
		}
		key := next.addresses()
		if i := slices.IndexFunc(byAddresses[key], next.readsAs); i >= 0 {
			same := byAddresses[key][i]
			same.names = append(same.names, ws.Name)
			continue
		}
		byAddresses[key] = append(byAddresses[key], next)
		plans = append(plans, next)
	}
	return plans
}

func (p *plan) addresses() string {
	var b strings.Builder
	for _, c := range p.changes {
		b.WriteString(c.Address)
	}
	return b.String()
}

// readsAs reports whether two plans show the same. Diffs that were cut short may differ in what is missing.
func (p *plan) readsAs(other *plan) bool {
	return p.counts == other.counts && slices.Equal(p.versions, other.versions) &&
		reflect.DeepEqual(p.changes, other.changes) &&
		!slices.ContainsFunc(p.changes, func(c run.Change) bool { return c.OmittedLines > 0 })
}

func (p *plan) countWords() string {
	if p.counts == (run.Counts{}) {
		return "no changes"
	}
	return p.counts.String()
}

// remark is something that is said of one workspace, or in the same words of several.
type remark struct {
	names []string
	text  string
}

// remarks gathers what say has to say of each workspace, with the same words once.
func remarks(workspaces []protocol.PreviewWorkspace, say func(protocol.PreviewWorkspace) []string) []*remark {
	var all []*remark
	byText := map[string]*remark{}
	for _, ws := range workspaces {
		for _, text := range say(ws) {
			if text == "" {
				continue
			}
			if byText[text] == nil {
				byText[text] = &remark{text: text}
				all = append(all, byText[text])
			}
			byText[text].names = append(byText[text].names, ws.Name)
		}
	}
	return all
}

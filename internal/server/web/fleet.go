package web

import (
	"net/http"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/session"
	"furrow/internal/server/views"
)

const (
	fleetPageSize = 50
	// maxLabelFilters bounds the conditions of one query.
	maxLabelFilters = 10
)

// home leads to the fleet of the visitor's first organization.
func (ui *UI) home(w http.ResponseWriter, r *http.Request) {
	who, err := ui.visitor(r)
	switch {
	case err != nil:
		ui.refuse(w, r, err)
	case len(who.Organizations) == 0:
		ui.show(w, r, page{Title: "Fleet", Section: sectionFleet, Body: noOrganization(who.Name)})
	case slices.Contains(who.Organizations, protocol.DefaultOrganization):
		http.Redirect(w, r, sectionURL(sectionFleet, protocol.DefaultOrganization), http.StatusSeeOther)
	default:
		http.Redirect(w, r, sectionURL(sectionFleet, who.Organizations[0]), http.StatusSeeOther)
	}
}

// selection is the filters in the address of the fleet or the graph.
type selection struct {
	Org, Text, Label, Stack string
	Phase                   workspace.Phase
}

func selectionOf(r *http.Request) (selection, search.WorkspaceFilter, error) {
	query := r.URL.Query()
	s := selection{
		Org:   r.PathValue("org"),
		Text:  query.Get("q"),
		Label: query.Get("label"),
		Stack: query.Get("stack"),
		Phase: workspace.Phase(query.Get("phase")),
	}
	filter := search.WorkspaceFilter{Text: strings.TrimSpace(s.Text), Stack: s.Stack}
	for label := range strings.SplitSeq(s.Label, ",") {
		name, value, _ := strings.Cut(label, "=")
		name = strings.TrimSpace(name)
		value = strings.TrimSpace(value)
		if name != "" {
			filter.Tags = append(filter.Tags, search.TagMatch{Name: name, Value: value})
		}
	}
	if s.Phase != "" {
		filter.Phases = []workspace.Phase{s.Phase}
	}
	if len(filter.Tags) > maxLabelFilters {
		return s, filter, fault.New(fault.Invalid, "the filter has %d labels; the limit is %d",
			len(filter.Tags), maxLabelFilters)
	}
	return s, filter, fault.OneOf(s.Phase, phases...)
}

func (s selection) narrowed() bool { return s != selection{Org: s.Org} }

// url returns the address of a section with these filters.
func (s selection) url(in section) string {
	return withQuery(sectionURL(in, s.Org), "q", s.Text, "label", s.Label, "stack", s.Stack, "phase", string(s.Phase))
}

// toggled returns the selection with a phase, or without if it has that already.
func (s selection) toggled(phase workspace.Phase) selection {
	if s.Phase == phase {
		phase = ""
	}
	s.Phase = phase
	return s
}

func (s selection) stackOptions(stacks []string) []option {
	options := []option{{Label: "All stacks"}}
	if s.Stack != "" && !slices.Contains(stacks, s.Stack) {
		options = append(options, option{Value: s.Stack})
	}
	for _, stack := range stacks {
		options = append(options, option{Value: stack})
	}
	return options
}

func labelText(key, value string) string { return strings.TrimSuffix(key+"="+value, "=") }

type fleetView struct {
	views.Fleet
	selection
	window window
	// MayDeleteStack is true when the page shows one whole stack, to someone who may delete it.
	MayDeleteStack bool
	// MayCancelStackDelete is the same for a stack that is being deleted.
	MayCancelStackDelete bool
}

func (ui *UI) fleet(r *http.Request) (page, error) {
	ctx, caller := r.Context(), session.Caller(r.Context())
	chosen, filter, err := selectionOf(r)
	if err != nil {
		return page{}, err
	}
	v := fleetView{selection: chosen}
	v.window, err = windowOf(r, fleetPageSize)
	if err != nil {
		return page{}, err
	}
	v.Fleet, err = ui.service.Views.Fleet(ctx, caller, v.Org, filter, v.window.offset(), fleetPageSize)
	if err != nil {
		return page{}, err
	}
	v.MayDeleteStack = v.Stack != "" && chosen == selection{Org: v.Org, Stack: v.Stack} && v.Workspaces.Total > 0 &&
		v.Administered
	if v.MayDeleteStack {
		v.MayCancelStackDelete, err = ui.stackIsDeleting(r, v.Org, v.Stack)
		if err != nil {
			return page{}, err
		}
	}
	return page{Title: "Fleet", Section: sectionFleet, Org: v.Org, Body: fleetPage(v)}, nil
}

func (v fleetView) total() (n int) {
	for _, count := range v.Counts {
		n += count
	}
	return n
}

// summary answers "is it fine?" in a line.
func (v fleetView) summary() string {
	total, ready := v.total(), v.Counts[workspace.Ready]
	// The counts heed every filter but the phase.
	filtered := strings.TrimSpace(v.Text) != "" || v.Label != "" || v.Stack != ""
	switch {
	case total == 0:
		return ""
	case filtered:
		return number(ready) + " of " + counted(total, "matching workspace") + " ready."
	case v.Phase != "":
		return number(v.Counts[v.Phase]) + " of " + counted(total, "workspace") + " in phase " + phaseLook(v.Phase).Word + "."
	case ready == total && v.Attention.Total > 0:
		return counted(total, "workspace") + " applied; " + number(v.Attention.Total) + " in need of attention."
	case ready == total && total == 1:
		return "1 workspace, which is ready."
	case ready == total:
		return "All " + counted(total, "workspace") + " are ready."
	}
	return number(ready) + " of " + counted(total, "workspace") + " ready."
}

// nextStep is the link that leads from a workspace that needs a person to where they can act.
func nextStep(at place, status *protocol.WorkspaceStatus) tab {
	switch r := status.Run; {
	case status.Phase == workspace.NeedsApproval && r != nil:
		return tab{Label: "Review plan", URL: at.url("runs", r.ID)}
	case status.Phase == workspace.Held:
		return tab{Label: "Recover", URL: at.url()}
	case status.Phase == workspace.Drifted:
		return tab{Label: "See drift", URL: at.url()}
	}
	return tab{Label: "See why", URL: at.url()}
}

func (ui *UI) deleteStack(r *http.Request) (outcome, error) {
	chosen := selection{Org: r.PathValue("org"), Stack: r.PostFormValue("stack")}
	return ui.deleteDocument(r, protocol.KindStack, chosen.Stack, chosen.url(sectionFleet))
}

// deleteDocument deletes a workspace or a stack whose name the form repeats. A refusal leads back.
func (ui *UI) deleteDocument(r *http.Request, kind protocol.Kind, name, back string) (outcome, error) {
	out, org := outcome{To: back}, r.PathValue("org")
	if strings.TrimSpace(r.PostFormValue("name")) != name {
		return out, fault.New(fault.Invalid, "nothing was deleted: to confirm, type the name %s", name)
	}
	deleted, err := ui.service.Documents.Delete(
		r.Context(), session.Caller(r.Context()), org, kind, name,
		protocol.DeleteRequest{Orphan: r.PostFormValue("orphan") != ""},
	)
	if err != nil {
		return out, err
	}
	out = (outcome{To: sectionURL(sectionFleet, org), Message: "Deleting " + name + "."})
	if deleted.Gone {
		out.Message = "Deleted " + name + "."
	}
	for _, warning := range deleted.Warnings {
		out.Message += " " + sentence(warning)
	}
	return out, nil
}

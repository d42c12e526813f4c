package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/previewreport"
	"furrow/internal/protocol"
	"furrow/internal/server/session"
)

const (
	// previewPageSize is how many workspaces a page of a preview shows, and previewChanges how many changes of each.
	previewPageSize = 25
	previewChanges  = 25
)

type previewView struct {
	protocol.Preview
	// Ordered are the workspaces, with those that need a reviewer most first.
	Ordered   []protocol.PreviewWorkspace
	Losses    []previewreport.Loss
	Picture   picture
	MayCancel bool
	window    window
}

func (ui *UI) preview(r *http.Request) (_ page, err error) {
	ctx, caller, org := r.Context(), session.Caller(r.Context()), r.PathValue("org")
	var v previewView
	v.window, err = windowOf(r, previewPageSize)
	if err != nil {
		return page{}, err
	}
	v.Preview, err = ui.service.Previews.Get(ctx, caller, org, r.PathValue("preview"), protocol.PreviewQuery{})
	if err != nil {
		return page{}, err
	}
	v.MayCancel, err = ui.service.Previews.MayCancel(ctx, caller, org, v.ID)
	v.Ordered = previewreport.ByUrgency(v.Workspaces)
	v.Losses = previewreport.Losses(v.Ordered)
	v.Picture = v.draw()
	return page{Title: previewTitle(v.Preview), Section: sectionPreviews, Org: org, Body: previewPage(v)}, err
}

// draw lays out the most urgent workspaces. They are drawn by name, so that they stay in place as results come in.
func (v previewView) draw() picture {
	drawn := slices.Clone(v.Ordered[:min(len(v.Ordered), maxGraphNodes)])
	slices.SortFunc(drawn, func(a, b protocol.PreviewWorkspace) int { return cmp.Compare(a.Name, b.Name) })
	var nodes []node
	var edges []edge
	for _, ws := range drawn {
		l := resultLook(v.State, ws.Outcome)
		if ws.Result == preview.Changes {
			l.Word = cmp.Or(ws.Counts.Short(), l.Word)
		}
		nodes = append(nodes, node{look: l, Name: ws.Name, URL: v.cardURL(ws.Name)})
		for _, up := range ws.Why.Upstreams {
			edges = append(edges, edge{From: up.Name, To: ws.Name, Labels: up.Outputs})
		}
	}
	return draw(nodes, edges)
}

func (v previewView) url() string { return protocol.PreviewPath(v.Organization, v.ID) }

func cardID(name string) string { return "workspace-" + name }

// cardURL leads to a workspace's card, on whichever page that is.
func (v previewView) cardURL(name string) string {
	i := slices.IndexFunc(v.Ordered, func(ws protocol.PreviewWorkspace) bool { return ws.Name == name })
	if number := i/previewPageSize + 1; number != v.window.number {
		return withQuery(v.url(), "page", strconv.Itoa(number)) + "#" + cardID(name)
	}
	return "#" + cardID(name)
}

// placeOf returns where a workspace's pages are today, since a preview renames nothing.
func (v previewView) placeOf(ws protocol.PreviewWorkspace) place {
	return place{v.Organization, cmp.Or(ws.RenamedFrom, ws.Name)}
}

// changesOf returns a workspace's changes, gravest first, and then its asides.
func changesOf(ws protocol.PreviewWorkspace) []run.Change {
	return append(previewreport.ByGravity(ws.Changes), ws.Asides...)
}

// unfoldsInPreview reports whether a change is shown open. A few are, if their addresses do not say what happens.
func unfoldsInPreview(i int, change run.Change) bool {
	const most = 3
	return i < most && !change.IsOutput() && (change.Action == run.Update || change.Action == run.Replace)
}

func previewTitle(p protocol.Preview) string {
	if pull := p.PullRequest; pull != nil {
		return cmp.Or(clip(pull.Title, 200), pullName(pull.Repository, pull.Number))
	}
	return "Preview by " + p.CreatedBy
}

func pullName(repository string, number int) string {
	return fmt.Sprintf("%s #%d", repository, number)
}

func previewLook(p protocol.Preview) look {
	has := func(result preview.Result) bool {
		return slices.ContainsFunc(p.Workspaces, func(ws protocol.PreviewWorkspace) bool { return ws.Result == result })
	}
	switch word := plainly(string(p.State)); {
	case !p.State.Ended():
		return look{toneBusy, "busy", word}
	case p.State == preview.Canceled:
		return look{tonePlain, "void", word}
	case p.State == preview.Errored || has(preview.Failed):
		return look{toneBad, "bad", "Failed"}
	case has(preview.Changes) || has(preview.Deferred):
		return look{toneAsk, "plan", "Changes"}
	}
	return look{toneGood, "good", "No changes"}
}

func resultLook(state preview.State, ws preview.Outcome) look {
	word := plainly(previewreport.ResultWords(state, ws))
	switch {
	case ws.Result == preview.Failed:
		return look{toneBad, "bad", word}
	case previewreport.CutShort(state, ws):
		return look{tonePlain, "void", word}
	case ws.Result == preview.Deferred:
		return look{toneWarn, "clock", word}
	case ws.Result == preview.Changes && ws.Counts.Destructive():
		return look{toneHeld, "plan", word}
	case ws.Result == preview.Changes:
		return look{toneAsk, "plan", word}
	case ws.Result == preview.None:
		return look{toneGood, "good", word}
	case ws.RunID == "":
		return phaseLook(workspace.Waiting)
	}
	return look{toneBusy, "busy", word}
}

func (ui *UI) cancelPreview(r *http.Request) (outcome, error) {
	org, id := r.PathValue("org"), r.PathValue("preview")
	_, err := ui.service.Previews.Cancel(r.Context(), session.Caller(r.Context()), org, id)
	return outcome{To: protocol.PreviewPath(org, id)}, err
}

func (ui *UI) previews(r *http.Request) (page, error) {
	org, after := r.PathValue("org"), r.URL.Query().Get("after")
	found, err := ui.service.Previews.List(r.Context(), session.Caller(r.Context()), org, after)
	var newest, older string
	if after != "" {
		newest = sectionURL(sectionPreviews, org)
	}
	if found.Next != "" {
		older = withQuery(sectionURL(sectionPreviews, org), "after", found.Next)
	}
	return page{Title: "Previews", Section: sectionPreviews, Org: org, Body: previewsPage(found.Items, newest, older)}, err
}

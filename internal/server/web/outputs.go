package web

import (
	"net/http"

	"furrow/internal/protocol"
	"furrow/internal/server/session"
)

// output shows the whole of an output, in clear, to someone who has asked for it.
func (ui *UI) output(r *http.Request) (page, error) {
	name := r.URL.Query().Get("name")
	if name == "" {
		return ui.onlyOutputs(r)
	}
	ctx := r.Context()
	shown, err := ui.service.States.Outputs(ctx, session.Caller(ctx), placeOf(r).ref(), protocol.OutputQuery{Name: name})
	return page{Title: "Output " + name, Body: copyable(readable(shown.Outputs[name].Value))}, err
}

// onlyOutputs is the page of a workspace for those who may read nothing else of it.
func (ui *UI) onlyOutputs(r *http.Request) (page, error) {
	ctx, at := r.Context(), placeOf(r)
	shown, err := ui.service.States.Outputs(ctx, session.Caller(ctx), at.ref(), protocol.OutputQuery{Masked: true})
	return page{Title: at.Workspace, Section: sectionFleet, Org: at.Org, Body: outputsPage(at, shown)}, err
}

package previewreport

import (
	"cmp"

	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// Document is a preview as the command line prints it for programs.
type Document struct {
	protocol.Preview
	// URL is the preview's page.
	URL string `json:"url"`
}

// JSON returns a preview for programs. Its lists of workspaces and changes are never null, and once the preview has
// ended, every result is changes, none, deferred or failed.
func JSON(p protocol.Preview, pageURL string) Document {
	workspaces := make([]protocol.PreviewWorkspace, len(p.Workspaces))
	for i, ws := range p.Workspaces {
		ws.Changes = append([]run.Change{}, ws.Changes...)
		if ws.Result == preview.Pending && p.State.Ended() {
			ws.Result = preview.Failed
			ws.Message = cmp.Or(ws.Message, "The preview ended before this plan did.")
		}
		workspaces[i] = ws
	}
	p.Workspaces = workspaces
	return Document{Preview: p, URL: pageURL}
}

package previewreport

import (
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// Document is a preview as the command line prints it for programs.
type Document struct {
	protocol.Preview
	// URL is the preview's page.
	URL string `json:"url"`
}

// JSON returns a preview for programs. Its lists of workspaces and changes are never null.
func JSON(p protocol.Preview, pageURL string) Document {
	workspaces := make([]protocol.PreviewWorkspace, len(p.Workspaces))
	for i, ws := range p.Workspaces {
		ws.Changes = append([]run.Change{}, ws.Changes...)
		workspaces[i] = ws
	}
	p.Workspaces = workspaces
	return Document{Preview: p, URL: pageURL}
}

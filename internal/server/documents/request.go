package documents

import (
	"cmp"
	"slices"

	"furrow/internal/core/applyset"
	"furrow/internal/core/document"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// request is an apply request, with its documents ready for looking up.
type request struct {
	protocol.ApplyRequest
	documents []protocol.Document
	written   map[documentKey]written
}

// written is how a document of the request was written.
type written struct {
	origin applyset.Origin
	// blank says that its file had no spec at all.
	blank bool
}

func newRequest(req protocol.ApplyRequest) *request {
	r := &request{ApplyRequest: req, documents: req.All(), written: map[documentKey]written{}}
	for _, o := range req.Origins {
		r.written[documentKey{o.Kind, o.Name}] = written{o.Origin, o.Blank}
	}
	return r
}

func (r *request) originOf(key documentKey) applyset.Origin {
	origin := r.written[key].origin
	origin.Set = cmp.Or(origin.Set, r.Set)
	return origin
}

func (r *request) hasRules() bool {
	return slices.ContainsFunc(r.documents, func(doc protocol.Document) bool { return doc.Type.Scope == document.Rule })
}

// wantedWorkspaces returns every workspace of the request, those of stacks included.
func (r *request) wantedWorkspaces() (wanted []workspace.Child) {
	for _, d := range r.Stacks {
		wanted = append(wanted, d.Spec.Workspaces...)
	}
	for _, d := range r.Workspaces {
		wanted = append(wanted, workspace.Child{Name: d.Metadata.Name, Spec: d.Spec})
	}
	return wanted
}

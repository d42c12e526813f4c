package hcpapi

import (
	"cmp"
	"net/http"

	"furrow/internal/server/authz"
	"furrow/internal/server/states"
	"furrow/internal/server/views"
)

func (a api) listConsumers(w http.ResponseWriter, r *http.Request) error {
	p := pagingOf(r)
	found, err := a.States.Consumers(r.Context(), caller(r), workspaceRef(r), p.offset(), p.size)
	if err != nil {
		return err
	}
	return writePage(w, p, found.Items, found.Total, func(ws views.Workspace) resource { return workspaceResource(r, ws) })
}

// changeConsumers adds to the workspaces that may read a state, removes from them, or for a PATCH replaces them.
func (a api) changeConsumers(w http.ResponseWriter, r *http.Request) error {
	ids, err := decodeIdentifiers(r)
	if err != nil {
		return err
	}
	refs := make([]authz.Ref, len(ids))
	for i, id := range ids {
		refs[i].ID = cmp.Or(id, "(none given)")
	}
	change := states.SharingChange{Clear: r.Method == http.MethodPatch, Add: refs}
	if r.Method == http.MethodDelete {
		change = states.SharingChange{Remove: refs}
	}
	_, err = a.States.Share(r.Context(), caller(r), workspaceRef(r), change)
	return answerEmpty(w, err)
}

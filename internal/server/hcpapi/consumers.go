package hcpapi

import (
	"cmp"
	"net/http"

	"furrow/internal/server/control"
)

func (a api) listConsumers(w http.ResponseWriter, r *http.Request) error {
	p := pagingOf(r)
	found, err := a.Consumers(r.Context(), caller(r), workspaceRef(r), p.offset(), p.size)
	if err != nil {
		return err
	}
	return writePage(w, p, found.Items, found.Total, func(ws control.Workspace) resource { return workspaceResource(r, ws) })
}

// changeConsumers adds to the workspaces that may read a state, removes from them, or for a PATCH replaces them.
func (a api) changeConsumers(w http.ResponseWriter, r *http.Request) error {
	ids, err := decodeIdentifiers(r)
	if err != nil {
		return err
	}
	refs := make([]control.Ref, len(ids))
	for i, id := range ids {
		refs[i].ID = cmp.Or(id, "(none given)")
	}
	change := control.SharingChange{Clear: r.Method == http.MethodPatch, Add: refs}
	if r.Method == http.MethodDelete {
		change = control.SharingChange{Remove: refs}
	}
	_, err = a.Share(r.Context(), caller(r), workspaceRef(r), change)
	return answerEmpty(w, err)
}

package web

import (
	"net/http"

	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/session"
)

const aboutWaitingDeletes = "A resource with prevent_destroy refuses the delete. " +
	"A delete that has to wait, as for a workspace that depends on it, stays armed until you call it off."

func (ui *UI) stackIsDeleting(r *http.Request, org, name string) (bool, error) {
	stack, err := ui.service.Views.Stacks().Get(r.Context(), session.Caller(r.Context()), org, name)
	if fault.Is(err, fault.NotFound) {
		// The stack has been deleted since its workspaces were read.
		return false, nil
	}
	return err == nil && stack.Status.Phase == workspace.Deleting, err
}

func (ui *UI) cancelStackDelete(r *http.Request) (outcome, error) {
	chosen := selection{Org: r.PathValue("org"), Stack: r.PostFormValue("stack")}
	return ui.cancelDelete(r, protocol.KindStack, chosen.Stack, chosen.url(sectionFleet))
}

// cancelDelete calls off the delete of a workspace or a stack, and leads back.
func (ui *UI) cancelDelete(r *http.Request, kind protocol.Kind, name, back string) (outcome, error) {
	out := outcome{To: back}
	answer, err := ui.service.Documents.CancelDelete(
		r.Context(), session.Caller(r.Context()), r.PathValue("org"), kind, name,
	)
	if err != nil {
		return out, err
	}
	out.Message = "The delete of " + name + " is called off."
	if len(answer.Destroying) > 0 {
		out.Message = "The delete of " + name + " is called off only in part."
	}
	for _, warning := range answer.Warnings {
		out.Message += " " + sentence(warning)
	}
	return out, nil
}

package web_test

import (
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestADeleteSaysThatItStaysArmedAndCanBeCalledOff(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	admin := s.as("admin")
	stack := protocol.Stack{
		Header: protocol.Header{
			APIVersion: protocol.APIVersion,
			Kind:       protocol.KindStack,
			Metadata:   protocol.Metadata{Name: "shop"},
		},
	}
	stack.Spec.Workspaces = []workspace.Child{{Name: "net", Spec: workspace.Spec{Module: "#"}}}
	_, err := s.Documents.Apply(t.Context(), s.admin, org, protocol.ApplyRequest{
		Documents: protocol.Documents{Stacks: []protocol.Stack{stack}},
	})
	must(t, err)
	s.declare(declared("db", nil), declared("app", nil, "net", "db"))

	admin.post(app+"/db/actions/delete", "name", "db").then("still used by workspace app", "stays armed")
	admin.page(app+"/db", "Call off the delete")
	admin.post(app + "/db/actions/cancel-delete").then("The delete of db is called off.").lacks("Call off the delete")

	admin.post(app+"/-/delete-stack", "stack", "shop", "name", "shop").then("stays armed")
	admin.page(app+"?stack=shop", "Call off the delete")
	admin.post(
		app+"/-/cancel-stack-delete", "stack", "shop",
	).then("The delete of shop is called off.").lacks("Call off the delete")
}

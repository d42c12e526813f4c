package server

import (
	"testing"

	"furrow/internal/protocol"
)

func TestEachReadOfSecretsIsAuditedOnce(t *testing.T) {
	s := newStage(t)
	caller, err := s.Tokens.Authenticate(t.Context(), s.admin.token)
	must(t, err)
	recorded := func(action string) int {
		found, err := s.services.Organizations.Audit(t.Context(), caller, "acme", protocol.AuditQuery{Action: action})
		must(t, err)
		return len(found.Items)
	}
	for _, read := range []struct {
		path, action string
		events       int
	}{
		{"~/workspaces/app/state", "state.read", 1},
		{"/api/v2/state-versions/$VERSION/download", "state.read", 1},
		{"/app/acme/app/states/$VERSION/file", "state.read", 1},
		{"/api/v2/workspaces/$WS/current-state-version", "state.read", 0},
		{"~/workspaces/app/outputs", "output.reveal", 1},
		{"/api/v2/state-version-outputs/$SECRET_OUTPUT", "output.reveal", 1},
		{"/app/acme/app/output?name=secret", "output.reveal", 1},
		{"~/workspaces/app/outputs?masked=true", "output.reveal", 0},
		{"/api/v2/state-version-outputs/$OUTPUT", "output.reveal", 0},
		{"/api/v2/plans/$PLAN/json-output", "plan.read", 1},
		{"/app/acme/app/runs/$RUN/plan", "plan.read", 1},
		{"/api/v2/plans/$PLAN/json-output-redacted", "plan.read", 0},
		{"/api/v2/configuration-versions/$CONFIG/download", "configuration.read", 1},
	} {
		before := recorded(read.action)
		s.do("GET " + read.path)
		added := recorded(read.action) - before
		if added != read.events {
			t.Errorf("%s added %d events %s, want %d", read.path, added, read.action, read.events)
		}
	}
}

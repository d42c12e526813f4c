package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// newProbeEstate starts a server that can install the test provider. With the profile "logged", that provider keeps a
// log.
func newProbeEstate(t *testing.T, settings ...string) estate {
	t.Helper()
	e := newEstate(t, append(settings, "TF_CLI_CONFIG_FILE="+testenv.TestProvider(t).Config)...)
	e.apply(doc("Profile", "logged", "{env: {PROBE_LOG: "+quote(e.cloud.path("probe.log"))+"}}")).exits(0)
	return e
}

// probeModule returns a module whose test provider looks at the cloud, for which CLOUD stands in body.
func (e estate) probeModule(body string) string {
	return e.inCloud(testenv.RequireProbe + "provider \"probe\" { directory = \"CLOUD\" }\n" + body + "\n")
}

func (e estate) inCloud(text string) string { return strings.ReplaceAll(text, "CLOUD", e.cloud.dir) }

func (e estate) probeLog() []testenv.ProbeEvent {
	return testenv.ProbeLog(e.t, e.cloud.path("probe.log"))
}

// on is the field that chooses an engine.
func on(engine string) string { return "engine: {binary: " + engine + "}" }

// checkedBy runs `furrow sync`, and requires a method and these changes, as driftText gives them.
func (s *server) checkedBy(method workspace.Method, name, drift string, flags ...string) protocol.SyncResult {
	s.t.Helper()
	p := s.run("furrow", append([]string{"sync", name, "-o", "json"}, flags...)...)
	if drift == "" {
		p.exits(0)
	} else {
		p.exits(2)
	}
	result := decode[protocol.SyncResult](p)
	if result.Method != method || result.Drifted != (drift != "") || driftText(result.Changes) != drift ||
		(result.Why == nil) != (method == workspace.ByReplay) {
		p.fail("want the method %s and the drift %q, not %q", method, drift, driftText(result.Changes))
	}
	return result
}

// replays requires a check to be a replay that finds this drift.
func (s *server) replays(name, drift string) protocol.SyncResult {
	s.t.Helper()
	return s.checkedBy(workspace.ByReplay, name, drift)
}

// plans requires a check to be a plan that finds this drift, for a reason whose detail holds each text.
func (s *server) plans(name, drift string, reason run.MissReason, texts ...string) protocol.SyncResult {
	s.t.Helper()
	result := s.checkedBy(workspace.ByPlan, name, drift)
	equal(s.t, fmt.Sprintf("the reason for the plan (%s)", result.Why.Detail), result.Why.Reason, reason)
	for _, text := range texts {
		if !strings.Contains(result.Why.Detail, text) {
			s.t.Fatalf("the detail %q lacks %q", result.Why.Detail, text)
		}
	}
	return result
}

// traced brings a clean workspace from its apply to where it is checked by replay.
func (s *server) traced(name string) {
	s.t.Helper()
	plan := s.plans(name, "", run.NoTrace)
	equal(s.t, "the run behind the replay", s.replays(name, "").RunID, plan.RunID)
}

// metric returns the value of a series, or "" if there is none.
func (s *server) metric(series string) string {
	s.t.Helper()
	_, rest, _ := strings.Cut(s.rawRequest(s.client.Token, http.MethodGet, "/metrics", "").body, "\n"+series+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

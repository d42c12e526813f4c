package e2e

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/archive"
	"furrow/internal/core/run"
)

const taskKey = "the-hmac-key"

// scanner declares a run task at these stages, whose requests arrive in the inbox.
func (s *server) scanner(stages string) *inbox {
	in := newInbox(s.t)
	s.apply(doc("Secret", "scan", "{data: {hmac: "+taskKey+"}}") +
		doc(
			"RunTask", "scan",
			"{scope: {all: true}, url: "+in.URL+"/scan, hmacKey: {secret: scan, key: hmac}, stages: ["+stages+"]}",
		)).exits(0)
	return in
}

// awaitTask returns the nth request to the scanner, whose signature must be right.
func (in *inbox) awaitTask(t *testing.T, n int, stage run.StageName) (req tfe.RunTaskRequest) {
	t.Helper()
	eventually(t, "the request at "+string(stage), func() bool { return len(in.at("/scan")) > n })
	l, mac := in.at("/scan")[n], hmac.New(sha512.New, []byte(taskKey))
	mac.Write(l.body)
	equal(t, "the signature", l.header.Get("X-TFC-Task-Signature"), hex.EncodeToString(mac.Sum(nil)))
	must(t, json.Unmarshal(l.body, &req))
	equal(t, "the stage", req.Stage, string(stage))
	return req
}

func (s *server) answerTask(req tfe.RunTaskRequest, answer tfe.TaskResultCallbackRequestOptions) {
	s.t.Helper()
	must(s.t, s.hcp().RunTasksIntegration.Callback(s.t.Context(), req.TaskResultCallbackURL, req.AccessToken, answer))
}

func TestCloudRunPassesThroughAllFourStages(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t, "--allow-private-notifications")
		in := s.scanner("pre_plan, post_plan, pre_apply, post_apply")
		apply := s.cloudDir(engine, "app", badConfig).begin("apply", "-auto-approve")
		passed := tfe.TaskResultCallbackRequestOptions{Status: tfe.TaskPassed, Message: "all is well"}

		early := in.awaitTask(t, 0, run.PrePlan)
		equal(
			t, "the request",
			early.OrganizationName+" "+early.WorkspaceName+" "+early.TaskResultEnforcementLevel+" "+early.PlanJSONAPIURL,
			"default app mandatory ",
		)
		configuration := s.rawRequest(early.AccessToken, "GET", early.ConfigurationVersionDownloadURL, "")
		must(t, archive.Unpack(bytes.NewReader([]byte(configuration.body)), s.path("unpacked"), archive.UnpackOptions{}))
		equal(t, "the configuration", s.read("unpacked/main.tf"), badConfig)
		s.answerTask(early, passed)

		req := in.awaitTask(t, 1, run.PostPlan)
		s.rawRequest(req.AccessToken, "GET", req.PlanJSONAPIURL, "").is(
			t, "the plan", http.StatusOK, `"resource_changes"`, "open-sesame",
		)
		s.rawRequest(early.AccessToken, "GET", req.PlanJSONAPIURL, "").is(t, "the plan, for another task",
			http.StatusUnauthorized)
		s.rawRequest(
			early.AccessToken, "GET", early.ConfigurationVersionDownloadURL, "",
		).is(t, "an ended task", http.StatusUnauthorized)
		s.rawRequest(req.AccessToken, "GET", "/api/v2/runs/"+req.RunID, "").is(t, "any other route", http.StatusUnauthorized)
		for _, bad := range []string{`"status": "done"`, `"status": "passed", "url": "javascript:alert(1)"`, `"status": 1`} {
			s.rawRequest(
				req.AccessToken, "PATCH", req.TaskResultCallbackURL, `{"data": {"attributes": {`+bad+`}}}`,
			).is(t, bad, http.StatusUnprocessableEntity)
		}
		s.answerTask(req, tfe.TaskResultCallbackRequestOptions{Status: tfe.TaskRunning, Outcomes: []*tfe.TaskResultOutcome{
			{
				OutcomeID:   "S-1",
				Description: "open-sesame is weak",
				Tags:        map[string][]*tfe.TaskResultTag{"Severity": {{Label: "Low", Level: "info"}}},
			},
		}})
		s.answerTask(req, tfe.TaskResultCallbackRequestOptions{
			Status:  tfe.TaskPassed,
			Message: "I saw open-sesame",
			URL:     in.URL + "/report",
		})

		s.answerTask(in.awaitTask(t, 2, run.PreApply), passed)
		apply.exits(0).says(
			"Pre-plan Tasks", "Post-plan Tasks", "Pre-apply Tasks", "I saw (sensitive)", "Details: "+in.URL+"/report",
			"Apply complete!",
		).hides("open-sesame")

		// The workspace is free while the last task runs, and that task's verdict undoes nothing.
		equal(t, "the lock's holder", s.status("app").LockedBy, "")
		s.answerTask(
			in.awaitTask(t, 3, run.PostApply),
			tfe.TaskResultCallbackRequestOptions{Status: tfe.TaskFailed, Message: "too late"},
		)
		s.ok("furrow", "get", "run", req.RunID).says("applied", "S-1: (sensitive) is weak",
			"run task scan (advisory): failed - too late")

		stages, err := s.hcp().TaskStages.List(t.Context(), req.RunID, nil)
		must(t, err)
		equal(t, "the number of stages", len(stages.Items), 4)
		result, err := s.hcp().TaskResults.Read(t.Context(), req.TaskResultID)
		must(t, err)
		equal(
			t, "the result", result.TaskName+" "+string(result.Status)+" "+result.TaskStage.ID,
			"scan passed "+stages.Items[1].ID,
		)
	})
}

func TestCloudApplyIsStoppedByAMandatoryTask(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t, "--allow-private-notifications")
		in := s.scanner("pre_apply")
		apply := s.cloudDir(engine, "app", badConfig).begin("apply", "-auto-approve")
		s.answerTask(
			in.awaitTask(t, 0, run.PreApply),
			tfe.TaskResultCallbackRequestOptions{Status: tfe.TaskFailed, Message: "there is a change freeze"},
		)
		apply.exits(1).says("there is a change freeze", "scan, is required to succeed")
		equal(t, "the number of resources", s.status("app").State.Resources, 0)
	})
}

func TestRemoteBackendIsStoppedByAMandatoryTask(t *testing.T) {
	oneEngine(t, "tofu", func(t *testing.T, engine string) {
		s := newServer(t, "--allow-private-notifications")
		in := s.scanner("post_plan, pre_apply")
		apply := s.remoteApp(engine).begin("apply", "-auto-approve").awaitOutput("Waiting for the post-plan run task scan.")
		s.answerTask(in.awaitTask(t, 0, run.PostPlan), tfe.TaskResultCallbackRequestOptions{Status: tfe.TaskPassed})
		s.answerTask(
			in.awaitTask(t, 1, run.PreApply),
			tfe.TaskResultCallbackRequestOptions{Status: tfe.TaskFailed, Message: "there is a change freeze"},
		)
		apply.exits(1).says("run task scan failed (there is a change freeze)")
		equal(t, "the number of resources", s.status("app").State.Resources, 0)
	})
}

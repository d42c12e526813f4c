package services_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/notifier"
	"furrow/internal/server/policies"
)

var everywhere = stage.Scope{All: true}

// enforce declares a policy set with one mandatory policy. The tests play the worker that evaluates it.
func (w *world) enforce(text string, overridable bool, scope stage.Scope) {
	w.t.Helper()
	must(w.t, w.tryApply(protocol.Documents{
		PolicySets: []protocol.PolicySet{{Header: header(protocol.KindPolicySet, "set"), Spec: stage.PolicySet{
			Scope:       scope,
			Overridable: overridable,
			Modules:     map[string]string{"p.rego": text},
			Policies:    []stage.Policy{{Name: "p", Query: "data.p.deny"}},
		}}},
	}))
	w.pass(0)
}

// judge ends a plan with changes, and with this verdict from its one policy.
func (j *job) judge(status run.Verdict) string {
	j.w.t.Helper()
	res := planned(created)
	res.Policies = []run.Evaluation{{
		SetID:    j.Run.Policies.Sets[0].ID,
		Policy:   "p",
		Status:   status,
		Messages: []string{"because"},
	}}
	j.finish(res)
	return j.Run.RunID
}

func (w *world) wantReason(name, reason string, texts ...string) {
	w.t.Helper()
	status := w.status(name)
	if string(status.Reason) != reason || slices.ContainsFunc(texts, func(text string) bool {
		return !strings.Contains(status.Message, text)
	}) {
		w.t.Fatalf("workspace %s is %s for %s: %s\nwant %s with %q",
			name, status.Phase, status.Reason, status.Message, reason, texts)
	}
}

func TestDeniedPlanWaitsForAnEditOfItsPolicy(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.enforce("1", false, everywhere)
		w.declare("a", module("a"))
		id := w.take(protocol.JobPlan, "a").judge(run.StageFailed)
		w.wantReason("a", "Denied", "policy set/p failed (because)", "furrow retry a")
		refused(t, "an override", w.Runs.Override(t.Context(), admin, id, ""), fault.Conflict)
		w.pass(24 * time.Hour)
		w.enforce("1", false, everywhere)
		w.wantNoJob()

		// A worker from before policies reports none.
		w.enforce("2", false, everywhere)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.wantReason("a", "Denied", "did not evaluate")

		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindPolicySet, "set", protocol.DeleteRequest{})
		must(t, err)
		w.pass(0)
		j := w.take(protocol.JobPlan, "a")
		equal(t, "the policies of the job", j.Run.Policies, nil)
		j.finish(planned(created))
		w.take(protocol.JobApply, "a").apply()
		equal(t, "the number of stages", len(w.wantPhase("a", workspace.Ready).Run.Stages), 0)
	})
}

func TestOverrideNeedsItsRightAndApprovesNothing(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.enforce("1", true, everywhere)
		spec := module("a")
		spec.Approval = workspace.ApproveManual
		w.declare("a", spec)
		id := w.take(protocol.JobPlan, "a").judge(run.StageFailed)
		w.wantReason("a", "NeedsOverride", "furrow override a")
		refused(t, "an approval", w.Runs.ActOnRun(t.Context(), admin, id, protocol.Approve), fault.Conflict)

		found, err := w.Runs.ReadRun(t.Context(), admin, id)
		must(t, err)
		wes := access.Caller{Kind: access.KindUser, ID: "user-wes", Name: "wes", Member: []string{found.Workspace.OrgID}}
		wes.Levels = map[string]access.Level{found.WorkspaceID: access.LevelAdmin}
		refused(t, "an override by the workspace's admin", w.Runs.Override(t.Context(), wes, id, ""), fault.Forbidden)

		must(t, w.Runs.Override(t.Context(), admin, id, "agreed"))
		w.wantReason("a", "NeedsApproval")
		events, err := w.Organizations.Audit(t.Context(), admin, org, protocol.AuditQuery{Action: "run.override"})
		must(t, err)
		if len(events.Items) != 1 || events.Items[0].Actor != admin.Name ||
			!strings.Contains(events.Items[0].Detail, `set/p failed (because). Comment: "agreed"`) {
			t.Fatalf("the audit log has %+v", events.Items)
		}
		must(t, w.Runs.ActOnRun(t.Context(), admin, id, protocol.Approve))
		w.take(protocol.JobApply, "a").apply()
		w.wantPhase("a", workspace.Ready)
	})
}

func TestNewPolicyReachesAnApplyThatIsQueued(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("a", module("a"))
		w.take(protocol.JobPlan, "a").finish(planned(created))
		apply := w.claim(protocol.JobApply, "a")
		w.enforce("1", false, stage.Scope{Workspaces: []string{"b"}})
		equal(t, "the run, with a policy for another workspace", w.run(apply.Run.RunID).Status, run.ApplyQueued)
		w.enforce("1", false, stage.Scope{Projects: []string{access.DefaultProject}})
		refused(t, "the start", w.Dispatch.Start(t.Context(), apply.lease), fault.LeaseLost)
		w.take(protocol.JobPlan, "a").judge(run.StagePassed)
		w.take(protocol.JobApply, "a").apply()
	})
}

func TestPoliciesGateRepairsAndDestroysButNoCheck(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := synced("1m")
		spec.Sync.Policy = workspace.ApplyOnly
		w.converge("a", spec)
		w.enforce("1", false, everywhere)
		check := w.nextCheck("a")
		equal(t, "the policies of a check", check.Run.Policies, nil)
		check.finish(planned(created))
		w.take(protocol.JobPlan, "a").judge(run.StageFailed)
		w.wantReason("a", "RepairStopped", "policy set/p failed")
		w.nextCheck("a").finish(planned(created))
		w.wantNoJob()

		w.enforce("2", false, everywhere)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.take(protocol.JobPlan, "a").judge(run.StagePassed)
		w.take(protocol.JobApply, "a").apply()
		w.wantPhase("a", workspace.Ready)

		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "a", protocol.DeleteRequest{})
		must(t, err)
		destroy := w.take(protocol.JobPlan, "a")
		equal(t, "is_destroy", destroy.Run.Policies.Run.IsDestroy, true)
		destroy.judge(run.StageFailed)
		w.wantReason("a", "DestroyFailed", "denied", "--orphan")
		w.pass(time.Hour)
		w.wantNoJob()
		w.enforce("3", false, everywhere)
		w.take(protocol.JobPlan, "a")
	})
}

// service is the far end of a run task.
type service struct {
	down     atomic.Bool
	mu       sync.Mutex
	requests []notifier.TaskRequest
}

func (w *world) addTask(spec stage.RunTask) *service {
	w.t.Helper()
	s := &service{}
	far := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var req notifier.TaskRequest
		if json.NewDecoder(r.Body).Decode(&req) != nil || s.down.Load() {
			rw.WriteHeader(http.StatusServiceUnavailable)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, req)
	}))
	w.t.Cleanup(far.Close)
	spec.URL, spec.Scope = far.URL, everywhere
	must(w.t, w.tryApply(protocol.Documents{
		RunTasks: []protocol.RunTask{{Header: header(protocol.KindRunTask, "scan"), Spec: spec}},
	}))
	return s
}

// call lets time pass, has all the servers call their tasks at once, and requires so many requests in all.
func (s *service) call(after time.Duration, want int, servers ...*world) notifier.TaskRequest {
	t := servers[0].t
	t.Helper()
	servers[0].pass(after)
	var steps []func() error
	for _, w := range slices.Concat(servers, servers) {
		steps = append(steps, func() error { return w.callTasks() })
	}
	together(t, steps...)
	s.mu.Lock()
	defer s.mu.Unlock()
	equal(t, "the number of requests", len(s.requests), want)
	if want == 0 {
		return notifier.TaskRequest{}
	}
	return s.requests[want-1]
}

func (w *world) answer(req notifier.TaskRequest, status run.Verdict) error {
	return w.Policies.ReportTask(w.t.Context(), req.AccessToken, policies.ParseTaskResultID(req.ResultID),
		func() (policies.TaskReport, error) {
			return policies.TaskReport{Status: status, Message: "I say so"}, nil
		})
}

func TestTaskIsCalledOnceAcrossServersAndRestarts(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		far := w.addTask(stage.RunTask{Stages: []run.StageName{run.PrePlan}})
		far.down.Store(true)
		w.declare("a", synced("1m"))
		w.wantReason("a", "WaitingForTask", "pre-plan run task scan")
		w = w.restart()
		other := w.another()
		far.call(0, 1, w, other)
		far.down.Store(false)
		far.call(time.Second, 1, w, other)
		req := far.call(time.Second, 2, w, other)
		far.call(time.Minute, 2, w, other)
		w.wantNoJob()

		must(t, w.restart().answer(req, run.StagePassed))
		refused(t, "a second verdict", other.answer(req, run.StageFailed), fault.Unauthenticated)
		other.take(protocol.JobPlan, "a").finish(planned(created))
		other.take(protocol.JobApply, "a").apply()
		other.nextCheck("a").finish(planned(created))
		far.call(0, 2, other)
	})
}

func TestSilentTaskIsTriedAgainAndOneThatSaysNoIsNot(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		far := w.addTask(stage.RunTask{Timeout: "1m"})
		w.declare("a", module("a"))
		w.take(protocol.JobPlan, "a").finish(planned(created))
		req := far.call(0, 1, w)
		far.call(time.Minute, 1, w)
		refused(t, "a late verdict", w.answer(req, run.StagePassed), fault.Unauthenticated)
		w.wantReason("a", "TransientError", "run task scan errored (No result came in time")

		w.pass(time.Minute)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		must(t, w.answer(far.call(0, 2, w), run.StageFailed))
		w.wantReason("a", "Denied", "run task scan failed (I say so)")
		w.pass(time.Hour)
		w.wantNoJob()
	})
}

func TestAdvisoryTaskThatIsDownStopsNothing(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		far := w.addTask(stage.RunTask{Enforcement: run.Advisory, Stages: []run.StageName{run.PreApply}})
		far.down.Store(true)
		w.declare("a", module("a"))
		w.take(protocol.JobPlan, "a").finish(planned(created))
		for i := range run.MaxTaskCalls {
			w.wantNoJob()
			far.call(time.Minute, i+1, w)
		}
		w.take(protocol.JobApply, "a").apply()
		task := w.wantPhase("a", workspace.Ready).Run.Stages[0].Tasks[0]
		equal(t, "the task's status", task.Status, run.StageErrored)
		equal(t, "whether its message has the cause", strings.Contains(task.Message, "answered 503"), true)
	})
}

func TestPostApplyTaskOutlivesADestroyedWorkspace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("a", module("a"))
		far := w.addTask(stage.RunTask{Stages: []run.StageName{run.PostApply}})
		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "a", protocol.DeleteRequest{})
		must(t, err)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		far.call(0, 0, w)
		w.take(protocol.JobApply, "a").apply()
		req := far.call(0, 1, w)
		must(t, w.answer(req, run.StagePassed))
		equal(t, "the workspace", req.Workspace, "a")
		equal(t, "the stage's status", w.run(req.RunID).Stages[0].Status, run.StagePassed)
	})
}

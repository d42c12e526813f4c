package services_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/repository"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/forge"
	"furrow/internal/protocol"
)

// reviewedHost has the workspace app under approval: reviewed. Its plans update one value to what cloud says.
type reviewedHost struct {
	*gitHost
	reviewer forge.User
	cloud    string
	// lastPreview is the job of the latest plan of a preview.
	lastPreview *protocol.RunJob
	lastRunID   string
}

func (w *world) hostReviewed(spec repository.Spec) *reviewedHost {
	h := &reviewedHost{gitHost: w.hostRoots(spec, "app"), cloud: "as planned"}
	h.reviewer = h.forge.AddUser("rita", true)
	h.commit(rootDocument("app", "approval: reviewed"))
	h.after(2 * time.Minute)
	h.wantPhase("app", workspace.Ready)
	return h
}

// after lets time pass, and does all that can then be done.
func (h *reviewedHost) after(d time.Duration) {
	h.t.Helper()
	h.elapsed.Add(int64(d))
	for idle := 0; idle < 3; idle++ {
		j := h.nextJob()
		if j == nil {
			continue
		}
		idle = 0
		if j.Kind == protocol.JobPlan {
			shown := fmt.Sprintf(`{"format_version":"1.2","resource_changes":[{"address":"x.a","mode":"managed",`+
				`"change":{"actions":["update"],"before":{"v":%q},"after":{"v":"new"}}}]}`, h.cloud)
			must(h.t, h.Dispatch.Upload(h.t.Context(), j.lease, protocol.PlanJSON, strings.NewReader(shown)))
		}
		if j.Kind == protocol.JobPlan && j.Run.Inputs.Preview != nil {
			h.lastPreview = j.Run
		} else if j.Run != nil && j.Run.WorkspaceName == "app" {
			h.lastRunID = j.Run.RunID
		}
		h.do(j)
	}
}

// approved opens a pull request, and approves it once it has its result.
func (h *reviewedHost) approved(changes fileSet) int {
	number := h.openPull(changes)
	h.after(0)
	h.forge.Approve(number, h.reviewer)
	return number
}

func (h *reviewedHost) land(number int) {
	h.merge(number)
	h.tell(number)
	h.after(0)
}

func (h *reviewedHost) lastRun() protocol.Run { return h.run(h.lastRunID) }

func (h *reviewedHost) wantWaiting(texts ...string) {
	h.t.Helper()
	h.wantTexts(h.wantPhase("app", workspace.NeedsApproval).Message, texts)
}

func TestOnlyThePlanThatWasReviewedIsAppliedWithoutAPerson(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostReviewed(following)
		change := func(n int) fileSet { return fileSet{"app/main.tf": fmt.Sprint("# ", n)} }

		number := h.approved(change(1))
		h.commit(fileSet{"README.md": "which no plan reads"})
		h.land(number)
		h.wantPhase("app", workspace.Ready)
		equal(t, "the review", h.lastRun().Reviews[0].Summary(),
			"The plan matches the preview of pull request #1 of infra, which rita approved.")
		h.wantTexts(fmt.Sprint(h.lastRun().Timeline), []string{"rita in pull request #1"})

		number = h.approved(change(2))
		h.cloud = "changed by hand"
		h.land(number)
		h.wantWaiting("does not match", "x.a: the present value of v differs")

		number = h.approved(change(3))
		h.merge(number)
		h.commit(change(4))
		h.tell(number)
		h.after(0)
		h.wantWaiting("These files differ: app/main.tf.")

		number = h.openPull(change(5))
		h.after(0)
		h.land(number)
		h.wantWaiting("matches the preview of pull request #4", "Nobody has approved it.")

		number = h.approved(change(6))
		h.forge.FailMethod("Reviews", &forge.Error{Kind: forge.ErrDown})
		h.land(number)
		h.wantWaiting("goes on trying", "cannot be reached")
		h.forge.FailMethod("Reviews", nil)
		h.after(time.Minute)
		h.wantPhase("app", workspace.Ready)

		// To push what an approved pull request proposes is not to merge it.
		h.approved(change(7))
		h.commit(change(7))
		h.after(2 * time.Minute)
		h.after(time.Minute)
		h.wantWaiting("No merged pull request is known")

		// Nor does an approval count a second time.
		h.commit(change(6))
		h.after(2 * time.Minute)
		h.commit(change(1))
		h.after(2 * time.Minute)
		h.after(time.Minute)
		h.wantWaiting("No merged pull request is known")
	})
}

func TestAChangeOfApprovalIsJudgedByTheRuleFromBefore(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostReviewed(following)
		with := func(approval, code string) fileSet {
			files := rootDocument("app", "approval: "+approval)
			maps.Copy(files, fileSet{"app/main.tf": "# " + code})
			return files
		}
		h.commit(with("destructive", "pushed"))
		h.after(2 * time.Minute)
		h.wantWaiting("took away approval reviewed")

		h.land(h.approved(with("auto", "reviewed")))
		h.wantPhase("app", workspace.Ready)

		// Any approval records the comparison, but the forge is asked only where its answer counts.
		asked := h.forge.Calls("Reviews")
		h.land(h.approved(with("manual", "tightened")))
		equal(t, "whether the plan matches", h.lastRun().Reviews[0].Matches, true)
		equal(t, "the requests for reviews", h.forge.Calls("Reviews"), asked)
		h.wantWaiting("furrow approve")

		h.land(h.approved(with("reviewed", "loosened")))
		h.wantWaiting("took away approval manual")
	})
}

func TestAnApprovedPullRequestDestroysNoWorkspace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := following
		spec.UnattendedPrunes = true
		h := w.hostReviewed(spec)
		h.land(h.approved(fileSet{"furrow/app.yaml": "",
			"furrow/other.yaml": declaration("Workspace", "b", "{module: '#'}")}))
		h.wantTexts(h.status("app").Message, []string{"leaves a delete to a person"})
		equal(t, "the review of the destroy", fmt.Sprint(h.lastRun().Reviews[0].Differences), "[]")
	})
}

func TestAPullRequestGetsNoCredentialsThatWrite(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostReviewed(following)
		number := h.approved(fileSet{"app/main.tf": "# 1"})
		equal(t, "the credentials for modules", len(h.lastPreview.Inputs.GitCredentials), 0)
		h.wantTexts(strings.Join(h.lastPreview.Notes, " "), []string{"apiToken"})

		w.putSecret("forge", map[string]string{"apiToken": "writes-comments", "token": "reads", "hook": "h"})
		h.push(number, h.writer, fileSet{"app/main.tf": "# 2"})
		h.tell(number)
		h.after(0)
		equal(t, "the token for modules", h.lastPreview.Inputs.GitCredentials[0].Credentials.Password, "reads")

		// The Secret is lent by mistake, so only the Profile's word keeps it from the pull request.
		must(t, w.tryApply(protocol.Documents{Secrets: []protocol.Secret{{
			Header: header(protocol.KindSecret, "writer"),
			Spec:   workspace.Secret{Data: map[string]string{"key": "writes-1"}, Projects: []string{"Default Project"}},
		}}}))
		must(t, w.tryProfile("cloud", cloudProfile()))
		h.lastPreview = nil
		h.push(number, h.writer, rootDocument("app", "varsFrom: {v: {secret: writer, key: key}}"))
		h.tell(number)
		h.after(0)
		equal(t, "the plan's job", h.lastPreview, nil)
		h.wantShown(number, forge.Failure, "applies only")
	})
}

func TestApprovalReviewedWarnsWhereNoReviewCanCome(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		app := document("app", workspace.Spec{Module: "#", Approval: workspace.ApproveReviewed})
		request := protocol.ApplyRequest{Documents: protocol.Documents{Workspaces: []protocol.Workspace{app}}}
		response, err := w.Documents.Apply(t.Context(), admin, org, request)
		must(t, err)
		w.wantTexts(strings.Join(response.Warnings, " "), []string{"no Repository with a forge"})
		w.take(protocol.JobPlan, "app").finish(planned(run.Change{Address: "x.a", Action: run.Update}))
		w.wantPhase("app", workspace.NeedsApproval)
	})
}

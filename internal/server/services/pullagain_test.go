package services_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/preview"
	"furrow/internal/core/pullrequest"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/forge"
	"furrow/internal/protocol"
)

// previewID returns the preview that a pull request's status links to.
func (h *gitHost) previewID(number int) string {
	link := h.statusOf(number).URL
	return link[strings.LastIndex(link, "/")+1:]
}

func TestAPullRequestKeepsItsLastPreviewWhileItIsOpen(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "alpha")
		kept := func(id string) bool {
			return w.number(fmt.Sprintf(`SELECT COUNT(*) FROM previews WHERE id = '%s'`, id)) == 1
		}
		n := h.openPull(fileSet{"alpha/main.tf": "# 1"})
		h.settle()
		first := h.previewID(n)
		h.push(n, h.writer, fileSet{"alpha/main.tf": "# 2"})
		h.wait(time.Minute)
		last := h.previewID(n)
		h.previewed = nil

		h.wait(preview.KeptFor + time.Hour)
		equal(t, "whether the first and the last are kept", fmt.Sprint(kept(first), kept(last)), "false true")
		h.wantPreviewed()
		h.wantShown(n, forge.Success, "alpha")

		h.forge.Edit(n, func(p *forge.PullRequest) { p.State = forge.Closed })
		h.wait(time.Minute)
		h.wait(24 * time.Hour)
		equal(t, "whether it is kept after the close", kept(last), false)
	})
}

func TestAWritersCommentHasTheSameHeadPreviewedOnceMore(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "alpha")
		n := h.openPull(fileSet{"alpha/main.tf": "# 1"})
		h.untilPlan().finish(run.Result{Outcome: run.Failed, Terminal: true, Message: "the cloud is down"})
		h.settle()
		h.wantShown(n, forge.Failure, "the cloud is down", pullrequest.PlanCommand)

		fork := h.openAs(h.stranger, true, fileSet{"alpha/main.tf": "# 2"})
		h.forge.Say(fork, h.writer, pullrequest.PlanCommand)
		h.forge.Say(n, h.stranger, pullrequest.PlanCommand)
		h.forge.Say(n, h.writer, "Should I say\n"+pullrequest.PlanCommand)
		h.wait(time.Minute)
		h.wantPreviewed()
		h.wantShown(n, forge.Failure, "the cloud is down")
		h.wantShown(fork, forge.Pending, pullrequest.AllowCommand(h.heads[fork]))

		// No webhook tells of these.
		h.forge.Say(n, h.writer, pullrequest.PlanCommand)
		h.forge.Say(n, h.writer, " /Furrow  plan\r\nIt is back.")
		h.wait(time.Minute)
		h.wantPreviewed(h.planOf("alpha", n))
		comment := h.wantShown(n, forge.Success, "alpha")
		equal(t, "whether a pass has the advice", strings.Contains(comment, pullrequest.PlanCommand), false)

		writes := h.forgeWrites()
		h.serveFrom(w.another())
		h.tell(n)
		h.wait(time.Hour)
		h.wantPreviewed()
		equal(t, "the writes once the command is answered", h.forgeWrites()-writes, 0)

		h.forge.Say(n, h.writer, pullrequest.PlanCommand)
		h.tell(n)
		stuck := h.untilPlan()
		h.wantShown(n, forge.Pending, "Planning")
		h.forge.Say(n, h.writer, pullrequest.PlanCommand)
		h.tell(n)
		h.turnLoops()
		stuck.wantCanceled()
		h.settle()
		h.wantPreviewed(h.planOf("alpha", n))
		h.wantShown(n, forge.Success, "alpha")
	})
}

func TestAPollFindsEveryPullRequestThatCameAndWentSinceTheLast(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "alpha", "beta")
		// The branch had this one before Furrow followed it.
		old := h.openAs(h.writer, false, fileSet{"README.md": "old"})
		h.forge.Merge(old, h.tip)
		first := h.openAs(h.writer, false, fileSet{"alpha/main.tf": "# 1"})
		h.merge(first)
		second := h.openAs(h.writer, false, fileSet{"beta/main.tf": "# 1"})
		h.merge(second)
		h.commit(fileSet{"README.md": "news"})
		h.wait(time.Minute)
		h.wantShown(first, "", "without a preview", "alpha", "applied")
		h.wantShown(second, "", "without a preview", "beta", "applied")
		h.wantShown(old, "")
		equal(t, "the pull requests of alpha's run", fmt.Sprint(h.pullsOfLastRun("alpha")), "[2 3]")
	})
}

func TestAProfileRefreshesThePreviewOfAWorkspaceThatOnlyAPullRequestHas(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "alpha")
		put := func(name, region string) {
			must(t, w.tryProfile(name, workspace.Profile{
				Env: map[string]string{"REGION": region}, Projects: []string{"Default Project"},
			}))
		}
		put("cloud", "north")
		changes := rootDocument("young", "profiles: [cloud]")
		maps.Copy(changes, fileSet{"young/main.tf": "# 0"})
		n := h.openPull(changes)
		h.settle()
		h.wantPreviewed(h.planOf("young", n))

		put("other", "south")
		h.wait(time.Minute)
		h.wantPreviewed()
		put("cloud", "south")
		h.wait(time.Minute)
		h.wantPreviewed(h.planOf("young", n))
		h.wait(time.Minute)
		h.wantPreviewed()
	})
}

func TestACanceledPreviewIsNoPassForThePlansThatItFinished(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostReviewed(following)
		changes := rootDocument("young", "dependsOn: [app]")
		maps.Copy(changes, fileSet{"young/main.tf": "# 0", "app/main.tf": "# 1"})
		n := h.openPull(changes)
		h.do(h.untilPlan())
		h.turnLoops()
		id := h.previewID(n)
		_, err := w.Previews.Cancel(t.Context(), admin, org, id)
		must(t, err)
		(&previewing{world: w, caller: admin, id: id}).want("canceled: app changes, young deferred")
		h.after(time.Minute)
		h.wantShown(n, forge.Pending, "The preview was canceled", pullrequest.PlanCommand)

		h.forge.Approve(n, h.reviewer)
		h.land(n)
		h.wantWaiting("does not match", "did not finish")
		for _, status := range h.forge.Statuses(h.heads[n]) {
			equal(t, "the status "+status.Description, status.State, forge.Pending)
		}
	})
}

// A worker keeps code that has a revision on its disk, and an upload may hold secrets that were never committed.
func TestThePreviewOfAnUploadHasNoRevision(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "app")
		h.commit(fileSet{"own/main.tf": "# 0"})
		h.wait(time.Minute)
		w.declare("own", workspace.Spec{Source: "git::" + infraURL + "//own?ref=main"})
		h.wait(time.Minute)
		wantUploads := func(p *previewing, names ...string) {
			t.Helper()
			for name, j := range p.plans(names...) {
				equal(t, "the revision of "+name, j.Run.Inputs.Revision, "")
				j.finish(planned(created))
			}
		}

		files := withFile(h.commits[h.tip], "secret.auto.tfvars", "uncommitted")
		maps.Copy(files, rootDocument("young", ""))
		maps.Copy(files, fileSet{"young/main.tf": "# 0", "own/main.tf": "# 1"})
		// Only the document of app changes, so the upload has the same code for it as the commit.
		maps.Copy(files, rootDocument("app", "vars: {v: 1}"))
		checkout := &protocol.PreviewCheckout{Repository: "infra", Archive: w.sendFiles(admin, files)}
		wantUploads(w.previewAs(admin, protocol.PreviewRequest{Checkout: checkout}), "app", "own", "young")

		local := workspace.Spec{Source: "./app", Upload: &workspace.Upload{Digest: w.sendFiles(admin, fileSet{
			"main.tf": "# 2", "secret.auto.tfvars": "uncommitted",
		})}}
		req := proposing(map[string]workspace.Spec{"app": local, "own": local})
		req.TakeOver = true
		wantUploads(w.previewAs(admin, req), "app", "own")
	})
}

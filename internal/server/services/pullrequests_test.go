package services_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/pullrequest"
	"furrow/internal/core/repository"
	"furrow/internal/core/workspace"
	"furrow/internal/forge"
	"furrow/internal/protocol"
)

func TestEachHeadOfAPullRequestGetsAStatusAndOneComment(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "alpha", "beta")
		n := h.openPull(fileSet{"README.md": "news"})
		h.turnLoops()
		h.wantShown(n, forge.Pending)
		h.settle()
		h.wantShown(n, forge.Success)
		h.wantPreviewed()

		h.push(n, h.writer, fileSet{"alpha/main.tf": "# 1"})
		h.tell(n)
		older := h.untilPlan()
		h.push(n, h.writer, fileSet{"beta/main.tf": "# 1"})
		h.tell(n)
		h.turnLoops()
		older.wantCanceled()
		h.settle()
		h.wantPreviewed(h.planOf("beta", n))
		comment := h.wantShown(n, forge.Success, "beta", "x.a")
		equal(t, "whether the comment names what is not affected", strings.Contains(comment, "alpha"), false)

		for _, step := range []struct {
			changes fileSet
			state   forge.StatusState
			says    string
		}{
			{fileSet{"alpha/main.tf": "fail"}, forge.Failure, "the module is wrong"},
			{rootDocument("alpha", "sorce: x"), forge.Failure, "furrow/alpha.yaml:4"},
			{fileSet{"furrow/p.yaml": declaration("Profile", "p", "{}")}, forge.Failure, "has no team"},
			{fileSet{"README.md": "news"}, forge.Success, "No workspace is affected"},
		} {
			h.push(n, h.writer, step.changes)
			h.tell(n)
			h.settle()
			h.wantShown(n, step.state, step.says)
		}
		equal(t, "the comments that were made", h.forge.Calls("CreateComment"), 1)

		h.forge.DeleteComment(n, h.forge.OwnComments(n)[0].ID)
		h.wait(time.Hour)
		h.wantShown(n, forge.Success, "No workspace is affected")

		h.forge.Edit(n, func(p *forge.PullRequest) { p.BaseBranch = "release" })
		h.wait(time.Minute)
		h.wantShown(n, forge.Pending, "Not previewed")
		h.forge.Edit(n, func(p *forge.PullRequest) { p.State = forge.Closed })
		h.wait(time.Minute)
		h.wait(time.Minute)
		equal(t, "the pull requests in the status", len(h.wantRepository("").PullRequests), 0)
		equal(t, "the sources that are left", w.backedUpSources(), 1)
	})
}

func TestAMergePreviewsAgainOnlyThePullRequestsThatItCanChange(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "alpha", "beta")
		merged := h.openPull(fileSet{"alpha/main.tf": "# 1"})
		conflicting := h.openPull(fileSet{"alpha/main.tf": "# 2"})
		overlapping := h.openPull(rootDocument("alpha", "vars: {v: 1}"))
		apart := h.openPull(fileSet{"beta/main.tf": "# 1"})
		h.settle()
		h.wantShown(merged, forge.Success, "Pull request 2", "Pull request 3")
		h.wantShown(overlapping, forge.Success, "Pull request 1", "Pull request 2")
		equal(t, "a warning", strings.Contains(h.wantShown(apart, forge.Success, "beta"), "Pull request"), false)
		h.previewed = nil

		h.merge(merged)
		h.wait(time.Minute)
		h.wait(10 * time.Second)
		h.wantPreviewed(h.planOf("alpha", overlapping))
		h.wantShown(conflicting, forge.Failure, "conflicts in alpha/main.tf")
		equal(t, "a warning", strings.Contains(h.wantShown(overlapping, forge.Success, "alpha"), "Pull request"), false)
		h.wantShown(merged, forge.Success, "applied")

		// Neither a new workspace nor a file that nobody reads can change a result.
		changes := rootDocument("gamma", "")
		maps.Copy(changes, fileSet{"gamma/main.tf": "# 0", "README.md": "news"})
		h.commit(changes)
		h.wait(time.Minute)
		h.wait(time.Minute)
		h.wantPreviewed()

		writes, looks := h.forgeWrites(), h.forge.Calls("PullRequest")
		lists := h.forge.Calls("OpenPullRequests")
		h.wait(time.Minute)
		equal(t, "the writes of an idle poll", h.forgeWrites()-writes, 0)
		equal(t, "the requests of an idle poll",
			h.forge.Calls("PullRequest")-looks+h.forge.Calls("OpenPullRequests")-lists, 1)
	})
}

func TestARunFindsEveryPullRequestThatWasMergedSinceTheLast(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "alpha", "beta", "old")
		first := h.openPull(fileSet{"alpha/main.tf": "# 1"})
		second := h.openPull(rootDocument("alpha", "vars: {v: 1}"))
		changes := rootDocument("young", "")
		maps.Copy(changes, fileSet{"young/main.tf": "# 0", "furrow/old.yaml": ""})
		third := h.openPull(changes)
		h.settle()
		for _, number := range []int{first, second, third} {
			h.merge(number)
		}
		h.commit(fileSet{"README.md": "news"})
		h.wait(time.Minute)
		equal(t, "the pull requests of alpha's run", fmt.Sprint(h.pullsOfLastRun("alpha")), "[1 2]")
		equal(t, "the pull requests of young's run", fmt.Sprint(h.pullsOfLastRun("young")), "[3]")
		h.wantShown(first, forge.Success, "applied")
		h.wantShown(third, forge.Success, "applied", "waits for approval")

		h.commit(fileSet{"alpha/main.tf": "# 2", "young/main.tf": "# 2"})
		h.wait(time.Minute)
		equal(t, "the pull requests of later runs", len(h.pullsOfLastRun("alpha"))+len(h.pullsOfLastRun("young")), 0)

		// This one is opened and merged between two polls.
		unseen := h.openAs(h.writer, false, fileSet{"beta/main.tf": "# 1"})
		h.merge(unseen)
		h.wait(time.Minute)
		h.wantShown(unseen, "", "without a preview", "beta", "applied")
		h.wait(2 * time.Minute)
		pulls := h.wantRepository("").PullRequests
		equal(t, "the merges that are still followed", len(pulls), 1)
		equal(t, "the one whose destroy waits", pulls[0].Number, third)
	})
}

func TestAForkRunsNothingUntilAWriterAllowsItsExactHead(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "alpha")
		n := h.openAs(h.writer, true, fileSet{"alpha/main.tf": "# 1"})
		unprivileged := h.openAs(h.stranger, false, fileSet{"alpha/main.tf": "# 2"})
		command := pullrequest.AllowCommand(h.heads[n])
		h.forge.Say(n, h.stranger, command)
		h.forge.Say(n, h.writer, command[:len(command)-1])
		h.forge.Say(n, h.writer, "Do not say this yet:\n"+command)
		h.wait(time.Minute)
		h.wantShown(n, forge.Pending, command)
		h.wantShown(unprivileged, forge.Pending, pullrequest.AllowCommand(h.heads[unprivileged]))
		equal(t, "the merges that a worker has made", len(h.merges), 0)

		// This comes in the same second as the look.
		h.forge.Say(n, h.writer, command+"\r\nIt only edits a comment.")
		h.wait(time.Minute)
		h.wantPreviewed(h.planOf("alpha", n))
		h.wantShown(n, forge.Success, "alpha")

		earlier := h.heads[n]
		head := h.push(n, h.stranger, fileSet{"alpha/main.tf": "# 3"})
		h.wait(time.Minute)
		h.wantShown(n, forge.Pending, pullrequest.AllowCommand(head))
		allow := func(c access.Caller, commit string) error {
			_, err := w.PullRequests.Allow(t.Context(), c, org, "infra", n, protocol.AllowRequest{Commit: commit})
			return err
		}
		orgID := w.defaultOrgID()
		planner := access.Caller{Kind: access.KindUser, ID: "user-pat", Name: "pat", Member: []string{orgID}}
		planner.Join(nil, []access.Grant{{OrgID: orgID, Target: orgID, Level: access.LevelPlan}})
		refused(t, "someone who may only plan", allow(planner, head), fault.Forbidden)
		refused(t, "an earlier head", allow(admin, earlier), fault.Conflict)
		refused(t, "an abbreviation", allow(admin, head[:12]), fault.Invalid)
		h.settle()
		h.wantPreviewed()
		must(t, allow(admin, head))
		h.settle()
		h.wantPreviewed(h.planOf("alpha", n))
		equal(t, "the allowances in the audit log", w.audited("repository.allow"), 2)
	})
}

func TestAForgeInTroubleIsShownAndLeftAloneUntilItsLimitEnds(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "alpha")
		n := h.openPull(fileSet{"alpha/main.tf": "# 1"})
		h.forge.Fail(&forge.Error{Kind: forge.ErrRateLimited, RetryAt: w.Now().Add(10 * time.Minute)})
		h.settle()
		h.forge.Fail(nil)
		w.wantTexts(h.wantRepository("").ForgeError, []string{"limits the rate"})
		calls := h.forge.Calls("PullRequest") + h.forge.Calls("OpenPullRequests")
		h.tell(n)
		h.wait(9 * time.Minute)
		equal(t, "the requests within the limit", h.forge.Calls("PullRequest")+h.forge.Calls("OpenPullRequests"), calls)

		h.forge.FailMethod("CreateComment", &forge.Error{Kind: forge.ErrRefused, Detail: "the token lacks a scope"})
		h.wait(time.Minute)
		h.wantShown(n, forge.Success)
		status := h.wantRepository("")
		w.wantTexts(status.ForgeError, []string{"pull request 1", "the token lacks a scope"})
		equal(t, "the phase", status.PullRequests[0].Phase, pullrequest.Passed)

		h.forge.FailMethod("CreateComment", nil)
		h.forge.LoseAnswer("CreateComment")
		h.wait(5 * time.Minute)
		h.wait(5 * time.Minute)
		h.wantShown(n, forge.Success, "alpha")
		equal(t, "the forge's error", h.wantRepository("").ForgeError, "")
	})
}

func TestARepositoryWithoutDocumentsPreviewsOnlyWhatItMayPlan(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(repository.Spec{}, "alpha", "hidden")
		w.newProject("bank")
		w.lendDefault(admin, "bank")
		w.declare("alpha", workspace.Spec{Source: "git::" + infraURL + "//alpha?ref=main"})
		w.declare("vault", workspace.Spec{Source: "git::" + infraURL + "//hidden?ref=main", Project: "bank"})
		h.settle()
		n := h.openPull(fileSet{"alpha/main.tf": "# 1", "hidden/main.tf": "# 1"})
		h.settle()
		h.wantPreviewed(h.planOf("alpha", n))
		h.merge(n)
		h.tell(n)
		h.settle()
		comment := h.wantShown(n, forge.Success, "alpha", "applied")
		equal(t, "whether the comment names another project's workspace", strings.Contains(comment, "vault"), false)

		h.openPull(fileSet{"alpha/main.tf": "# 2"})
		plan := h.untilPlan()
		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindRepository, "infra", protocol.DeleteRequest{})
		must(t, err)
		w.elapsed.Add(int64(time.Minute))
		must(t, w.PullRequests.WorkDue(t.Context()))
		equal(t, "the pull requests that are followed",
			w.number(`SELECT COUNT(*) FROM pull_requests WHERE phase <> 'done'`), 0)
		plan.wantCanceled()
	})
}

func TestAWorkerThatIgnoresTheHeadPassesNothing(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		h := w.hostRoots(following, "alpha")
		n := h.openPull(fileSet{"alpha/main.tf": "fail"})
		for j := h.nextJob(); j != nil; j = h.nextJob() {
			j.Fetch.Head = ""
			h.do(j)
		}
		h.wantShown(n, forge.Pending)
		w.wantTexts(h.wantRepository("").PullRequests[0].Error, []string{"did not make the merge"})
		h.wait(time.Minute)
		h.wantShown(n, forge.Failure, "alpha")
	})
}

func (j *job) wantCanceled() {
	j.w.t.Helper()
	_, err := j.w.Dispatch.Heartbeat(j.w.t.Context(), j.lease, protocol.Orders{})
	refused(j.w.t, "the heartbeat of a canceled plan", err, fault.LeaseLost)
}

func TestFiftyOpenPullRequestsCostNothingAtAMergeElsewhere(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		h := w.hostRoots(following, "alpha", "beta")
		for i := range 48 {
			h.openPull(fileSet{fmt.Sprintf("notes-%d.md", i): "news"})
		}
		h.openPull(fileSet{"alpha/main.tf": "# 1"})
		h.openPull(fileSet{"alpha/main.tf": "# 2"})
		h.settle()
		for number := range h.heads {
			equal(t, "the status", h.statusOf(number).State, forge.Success)
		}
		merges, writes := len(h.merges), h.forgeWrites()
		h.commit(fileSet{"beta/main.tf": "# 1"})
		h.wait(time.Minute)
		h.wait(time.Minute)
		equal(t, "the merges that are made again", len(h.merges)-merges, 0)
		equal(t, "the writes to the forge", h.forgeWrites()-writes, 0)
	})
}

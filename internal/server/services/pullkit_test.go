package services_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/pullrequest"
	"furrow/internal/core/repository"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/forge"
	"furrow/internal/forge/forgetest"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

type fileSet = map[string]string

// gitHost is a repository at a fake forge, with a worker that fetches from it, and plans and applies whatever it is
// given. Each of its roots is a directory with a main.tf, whose plan fails if that says "fail".
type gitHost struct {
	*world
	forge            *forgetest.Fake
	writer, stranger forge.User
	tip              string
	commits          map[string]fileSet
	proposals        map[string]proposal
	heads            map[int]string
	// merges has the head of each merge that the worker has made, and previewed lists the plans of those, as NAME@HEAD.
	merges    map[string]string
	previewed []string
}

// proposal is a commit that changes some files of the commit that it builds on.
type proposal struct {
	parent  string
	changes fileSet
}

func rootDocument(name, fields string) fileSet {
	return fileSet{"furrow/" + name + ".yaml": declaration("Workspace", name, "{source: ../"+name+", "+fields+"}")}
}

// hostRoots has the world follow a repository with these roots, until all are applied.
func (w *world) hostRoots(spec repository.Spec, roots ...string) *gitHost {
	w.t.Helper()
	h := &gitHost{
		forge: forgetest.New(w.Now), commits: map[string]fileSet{}, proposals: map[string]proposal{},
		heads: map[int]string{}, merges: map[string]string{},
	}
	h.serveFrom(w)
	h.writer = h.forge.AddUser("wendy", true)
	h.stranger = h.forge.AddUser("sam", false)
	files := fileSet{}
	for _, name := range roots {
		files[name+"/main.tf"] = "# 0"
		maps.Copy(files, rootDocument(name, ""))
	}
	h.commit(files)
	w.putSecret("forge", map[string]string{"token": "the-forge's-token", "hook": "h"})
	spec.URL = infraURL
	spec.Forge = repository.Gitea
	spec.Secret = "forge"
	spec.WebhookSecret = &workspace.SecretKey{Secret: "forge", Key: "hook"}
	must(w.t, w.tryApply(repositoryDocuments(spec)))
	h.settle()
	return h
}

var following = repository.Spec{Documents: "furrow/"}

func (h *gitHost) serveFrom(w *world) {
	h.world = w
	w.URL = "https://furrow.example"
	w.PullRequests.Connect = func(repository.Spec, map[string]string, func() time.Time) (forge.Forge, error) {
		return h.forge, nil
	}
}

func (h *gitHost) newCommit(parent string, changes fileSet) string {
	files := fileSet{}
	maps.Copy(files, h.commits[parent])
	maps.Copy(files, changes)
	maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
	id := strings.Repeat(fmt.Sprintf("%04x", 0xa000+len(h.commits)), 10)
	h.commits[id] = files
	if parent != "" {
		h.forge.SetParent(id, parent)
	}
	return id
}

// commit moves the branch, and tells nobody.
func (h *gitHost) commit(changes fileSet) { h.tip = h.newCommit(h.tip, changes) }

func (h *gitHost) propose(changes fileSet) string {
	head := h.newCommit(h.tip, changes)
	h.proposals[head] = proposal{h.tip, changes}
	return head
}

func (h *gitHost) openAs(author forge.User, fork bool, changes fileSet) int {
	head := h.propose(changes)
	number := h.forge.Open(forge.PullRequest{Author: author, Fork: fork, Head: head, Title: "A change"}).Number
	h.heads[number] = head
	return number
}

// openPull opens a writer's pull request, and sends the webhook.
func (h *gitHost) openPull(changes fileSet) int {
	number := h.openAs(h.writer, false, changes)
	h.tell(number)
	return number
}

func (h *gitHost) push(number int, by forge.User, changes fileSet) string {
	h.heads[number] = h.propose(changes)
	h.forge.Push(number, by, h.heads[number])
	return h.heads[number]
}

// merge merges a pull request as a squash or a rebase does: the head is in no history afterwards.
func (h *gitHost) merge(number int) {
	h.commit(h.proposals[h.heads[number]].changes)
	h.forge.Merge(number, h.tip)
}

// conflict returns a file in which the head conflicts with the base, or "".
func (h *gitHost) conflict(base, head string) string {
	p := h.proposals[head]
	for _, name := range slices.Sorted(maps.Keys(p.changes)) {
		if now := h.commits[base][name]; now != h.commits[p.parent][name] && now != p.changes[name] {
			return name
		}
	}
	return ""
}

// tell delivers a webhook about a pull request.
func (h *gitHost) tell(number int) {
	h.t.Helper()
	sender, err := h.Repositories.Authenticate(h.t.Context(), org, "infra", func(string) bool { return true })
	must(h.t, err)
	must(h.t, h.PullRequests.Happened(h.t.Context(), sender, forge.Event{Number: number}))
}

// turnLoops gives every background loop a turn.
func (h *gitHost) turnLoops() {
	h.t.Helper()
	must(h.t, h.Repositories.FollowDue(h.t.Context()))
	h.pass(0)
	must(h.t, h.Previews.AdvanceDue(h.t.Context()))
	must(h.t, h.PullRequests.WorkDue(h.t.Context()))
	must(h.t, h.Dispatch.QueueFetches(h.t.Context()))
}

// nextJob returns a job that it has started, or nil.
func (h *gitHost) nextJob() *job {
	h.t.Helper()
	h.turnLoops()
	j, err := h.tryClaim(true)
	must(h.t, err)
	if j != nil {
		j.start()
	}
	return j
}

// settle does all that can be done without time passing.
func (h *gitHost) settle() {
	h.t.Helper()
	for range 2000 {
		j := h.nextJob()
		if j == nil {
			// A loop may have left work for one that had had its turn.
			j = h.nextJob()
		}
		if j == nil {
			return
		}
		h.do(j)
	}
	h.t.Fatal("the jobs never end")
}

// untilPlan does the fetches, and returns the first plan.
func (h *gitHost) untilPlan() *job {
	h.t.Helper()
	for {
		j := h.nextJob()
		if j == nil {
			h.t.Fatal("no plan has come")
		}
		if j.Fetch == nil {
			return j
		}
		h.do(j)
	}
}

func (h *gitHost) wait(d time.Duration) {
	h.t.Helper()
	h.elapsed.Add(int64(d))
	h.settle()
}

func (h *gitHost) do(j *job) {
	h.t.Helper()
	switch {
	case j.Fetch != nil:
		h.fetch(j)
	case j.Kind == protocol.JobApply:
		j.save(stateFile(h.status(j.Run.WorkspaceName).State.Serial+1, "constant"))
		j.finish(reading(succeeded))
	default:
		in := j.Run.Inputs
		if in.Preview != nil {
			h.previewed = append(h.previewed, j.Run.WorkspaceName+"@"+h.merges[in.Revision])
		}
		result := planned(created)
		if strings.Contains(h.commits[in.Revision][in.Subdir+"/main.tf"], "fail") {
			result = run.Result{Outcome: run.Failed, Terminal: true, Message: "the module is wrong"}
		}
		j.finish(reading(result, in.Subdir+"/main.tf"))
	}
}

func (h *gitHost) fetch(j *job) {
	h.t.Helper()
	result := run.Result{Outcome: run.Succeeded, Revision: h.tip, Ref: "refs/heads/main"}
	if head := j.Fetch.Head; head != "" {
		base := j.Fetch.Address.Ref
		if file := h.conflict(base, head); file != "" {
			j.finish(run.Result{Outcome: run.Failed, Terminal: true, Message: "the change conflicts in " + file})
			return
		}
		result = run.Result{Outcome: run.Succeeded, Revision: h.newCommit(base, h.proposals[head].changes), MergedHead: head}
		h.merges[result.Revision] = head
	}
	if result.Revision != j.Fetch.Known {
		_, err := j.tryPutTree(protocol.Configuration, treeOfFiles(h.t, h.commits[result.Revision]))
		must(h.t, err)
	}
	j.finish(result)
}

// statusOf returns the newest status of a pull request's head.
func (h *gitHost) statusOf(number int) forge.Status {
	statuses := h.forge.Statuses(h.heads[number])
	if len(statuses) == 0 {
		return forge.Status{}
	}
	return statuses[len(statuses)-1]
}

// wantShown checks a pull request's status, and that it has one comment with the texts, or none if there are no texts.
func (h *gitHost) wantShown(number int, state forge.StatusState, texts ...string) string {
	h.t.Helper()
	status := h.statusOf(number)
	equal(h.t, fmt.Sprintf("the status of #%d (%s)", number, status.Description), status.State, state)
	comments := h.forge.OwnComments(number)
	equal(h.t, fmt.Sprintf("the comments on #%d", number), len(comments), min(len(texts), 1))
	if len(texts) == 0 {
		return ""
	}
	h.wantTexts(comments[0].Body, texts)
	return comments[0].Body
}

// wantPreviewed checks the plans that previews have made since it was last called.
func (h *gitHost) wantPreviewed(plans ...string) {
	h.t.Helper()
	slices.Sort(h.previewed)
	slices.Sort(plans)
	equal(h.t, "the plans of previews", strings.Join(h.previewed, " "), strings.Join(plans, " "))
	h.previewed = nil
}

func (h *gitHost) planOf(name string, number int) string { return name + "@" + h.heads[number] }

func (h *gitHost) pullsOfLastRun(name string) (numbers []int) {
	h.t.Helper()
	must(h.t, h.store.View(h.t.Context(), func(tx *store.Tx) error {
		id, err := tx.WorkspaceID(h.defaultOrgID(), name)
		must(h.t, err)
		ws, err := tx.Workspace(id)
		must(h.t, err)
		var pulls []*pullrequest.PullRequest
		pulls, err = tx.PullRequestsOfRun(ws.LatestRunID)
		for _, p := range pulls {
			numbers = append(numbers, p.Number)
		}
		return err
	}))
	return numbers
}

func (h *gitHost) forgeWrites() int {
	return h.forge.Calls("SetStatus") + h.forge.Calls("CreateComment") + h.forge.Calls("EditComment")
}

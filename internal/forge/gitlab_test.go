package forge_test

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"furrow/internal/core/repository"
	"furrow/internal/forge"
	"furrow/internal/testenv"
)

// gitLab is a GitLab with the project acme/platform/infra, whose ID is 1. Its paths, parameters and fields are those of
// GitLab's REST API. Answers leave out the fields that Furrow does not read.
type gitLab struct {
	*loopback
	// undated is an older GitLab, which does not say when an approval was given.
	undated bool
}

func newGitLab(t *testing.T) *gitLab {
	g := &gitLab{loopback: newLoopback(t)}
	signedIn := func(token string) bool { return token == "glpat-example" }
	g.serve("GET /api/v4/user", signedIn, func(request) (int, any) { return http.StatusOK, gitLabUser(furrow) })
	for pattern, handle := range map[string]func(request) (int, any){
		"GET /merge_requests":                     g.listRequests,
		"GET /merge_requests/{number}":            g.onPull(g.getRequest),
		"GET /merge_requests/{number}/approvals":  g.onPull(g.getApprovals),
		"GET /merge_requests/{number}/versions":   g.onPull(g.listVersions),
		"GET /merge_requests/{number}/reviewers":  g.onPull(g.listReviewers),
		"GET /merge_requests/{number}/commits":    g.onPull(g.listCommits),
		"GET /merge_requests/{number}/notes":      g.onPull(g.listNotes),
		"POST /merge_requests/{number}/notes":     g.onPull(g.createNote),
		"PUT /merge_requests/{number}/notes/{id}": g.editNote,
		"GET /repository/merge_base":              g.mergeBase,
		"GET /events":                             g.listEvents,
		"GET /members/all/{id}":                   g.getMember,
		"GET /repository/commits/{sha}/statuses":  g.listStatuses,
		"POST /statuses/{sha}":                    g.setStatus,
	} {
		g.serve(strings.Replace(pattern, " ", " /api/v4/projects/{project}", 1), signedIn, func(r request) (int, any) {
			if r.PathValue("project") != "acme/platform/infra" && r.PathValue("project") != "1" {
				return problem(http.StatusNotFound, "404 Project Not Found")
			}
			return handle(r)
		})
	}
	return g
}

func (g *gitLab) client() forge.Forge {
	spec := repository.Spec{URL: g.url + "/acme/platform/infra.git", Forge: repository.GitLab}
	return connectTo(g.t, spec, map[string]string{"token": "glpat-example"}, g.now)
}

func gitLabUser(user forge.User) object { return object{"id": user.ID, "username": user.Login} }

func gitLabPage(r request, items []object) (int, any) {
	page, next := pageOf(r, "page", items)
	r.answer.Set("X-Next-Page", "")
	if next != 0 {
		r.answer.Set("X-Next-Page", fmt.Sprint(next))
	}
	return http.StatusOK, page
}

func (g *gitLab) request(p *pull) object {
	return object{
		"iid": p.number, "title": p.title, "author": gitLabUser(p.author), "draft": strings.HasPrefix(p.title, "WIP"),
		"web_url":       fmt.Sprint(g.url, "/acme/platform/infra/-/merge_requests/", p.number),
		"state":         strings.Replace(string(p.state), "open", "opened", 1),
		"source_branch": p.branch, "target_branch": "main", "sha": p.head, "updated_at": g.clock,
		"source_project_id": map[bool]int{false: 1, true: 2}[p.fork], "target_project_id": 1,
		// The project squashes, and then merges by a fast-forward.
		"merge_commit_sha": nil, "squash_commit_sha": orNull(p.mergeCommit),
	}
}

func (g *gitLab) getRequest(_ request, p *pull) (int, any) {
	answer := g.request(p)
	answer["head_pipeline"] = p.pipeline
	return http.StatusOK, answer
}

func (g *gitLab) listRequests(r request) (int, any) {
	var items []object
	for _, p := range g.pulls {
		if item := g.request(p); r.FormValue("state") == "" || r.FormValue("state") == item["state"] {
			items = append(items, item)
		}
	}
	return gitLabPage(r, items)
}

func (g *gitLab) mergeBase(r request) (int, any) {
	refs := r.URL.Query()["refs[]"]
	for _, id := range g.history(refs[0]) {
		if slices.Contains(g.history(refs[1]), id) {
			return http.StatusOK, object{"id": id}
		}
	}
	return problem(http.StatusBadRequest, "Could not find ref")
}

// getApprovals keeps approvals when commits are pushed, as GitLab's free tier does.
func (g *gitLab) getApprovals(_ request, p *pull) (int, any) {
	approvals := []object{}
	for user, review := range lastReviews(p) {
		if !review.Approved || review.Dismissed {
			continue
		}
		approval := object{"user": gitLabUser(user)}
		if !g.undated {
			approval["approved_at"] = review.At
		}
		approvals = append(approvals, approval)
	}
	return http.StatusOK, object{"approved_by": approvals}
}

func (g *gitLab) listVersions(r request, p *pull) (int, any) {
	var items []object
	for i, version := range slices.Backward(p.versions) {
		items = append(items, object{"id": i + 1, "head_commit_sha": version.id, "created_at": version.at})
	}
	return gitLabPage(r, items)
}

func (g *gitLab) listReviewers(r request, p *pull) (int, any) {
	var items []object
	for _, user := range g.users {
		if review := lastReviews(p)[user]; review != nil {
			state := map[bool]string{true: "approved", false: "requested_changes"}[review.Approved]
			items = append(items, object{"user": gitLabUser(user), "state": state, "created_at": p.versions[0].at})
		}
	}
	return gitLabPage(r, items)
}

func (g *gitLab) listCommits(r request, p *pull) (int, any) {
	var items []object
	for _, id := range g.commitsOf(p) {
		items = append(items, object{"id": id, "committed_date": g.commits[id].at})
	}
	return gitLabPage(r, items)
}

func (g *gitLab) listEvents(r request) (int, any) {
	equal(g.t, "the action", r.FormValue("action"), "pushed")
	var items []object
	for _, push := range slices.Backward(g.pushes) {
		items = append(items, object{"author": gitLabUser(push.by), "created_at": push.at, "push_data": object{
			"ref_type": "branch", "ref": push.branch, "commit_from": orNull(push.before), "commit_to": push.after,
		}})
	}
	return gitLabPage(r, items)
}

func (g *gitLab) getMember(r request) (int, any) {
	for _, user := range g.users {
		if user.ID == r.number("id") {
			level := map[bool]int{true: 30, false: 20}[g.writers[user]]
			return http.StatusOK, object{"id": user.ID, "username": user.Login, "state": "active", "access_level": level}
		}
	}
	return problem(http.StatusNotFound, "404 Not found")
}

func gitLabNote(comment *forge.Comment, system bool) object {
	return object{
		"id": comment.ID, "author": gitLabUser(comment.Author), "body": comment.Body, "created_at": comment.CreatedAt,
		"system": system,
	}
}

func (g *gitLab) listNotes(r request, p *pull) (int, any) {
	items := []object{gitLabNote(&forge.Comment{ID: 9000, Author: furrow, Body: "mentioned in commit"}, true)}
	for _, comment := range p.comments {
		items = append(items, gitLabNote(comment, false))
	}
	if r.FormValue("sort") != "asc" {
		slices.Reverse(items)
	}
	return gitLabPage(r, items)
}

var quickAction = regexp.MustCompile(`(?m)^\r*/`)

func (g *gitLab) noteBody(r request) string {
	body := r.text("body")
	if quickAction.MatchString(body) || utf8.RuneCountInString(body) > 1_000_000 {
		g.t.Errorf("the note is too long, or would run a quick action: %.80q", body)
	}
	return body
}

func (g *gitLab) createNote(r request, p *pull) (int, any) {
	return http.StatusCreated, gitLabNote(g.addComment(p, furrow, g.noteBody(r)), false)
}

func (g *gitLab) editNote(r request) (int, any) {
	comment := g.findComment(r.number("id"))
	if comment == nil {
		return problem(http.StatusNotFound, "404 Not found")
	}
	comment.Body = g.noteBody(r)
	return http.StatusOK, gitLabNote(comment, false)
}

func (s *status) unfinished() bool { return s.state == "pending" || s.state == "running" }

func gitLabStatus(s *status) object {
	answer := object{
		"id": s.id, "name": s.name, "status": s.state, "description": orNull(s.description), "ref": s.ref,
		"target_url": orNull(s.url), "created_at": s.created, "finished_at": s.changed,
	}
	if s.unfinished() {
		answer["finished_at"] = nil
	}
	return answer
}

func (g *gitLab) listStatuses(r request) (int, any) {
	var items []object
	for _, s := range g.statuses {
		matches := func(parameter, value string) bool {
			return r.FormValue(parameter) == "" || r.FormValue(parameter) == value
		}
		inPipeline := matches("ref", s.ref) && matches("pipeline_id", fmt.Sprint(s.pipeline))
		if s.commit == r.PathValue("sha") && matches("name", s.name) && inPipeline {
			items = append(items, gitLabStatus(s))
		}
	}
	return gitLabPage(r, items)
}

// setStatus changes an unfinished job in place, as GitLab does, and refuses what its state machine refuses.
func (g *gitLab) setStatus(r request) (int, any) {
	pipeline, _ := r.fields["pipeline_id"].(float64)
	job := &status{
		id: g.newID(), commit: r.PathValue("sha"), name: r.text("name"), ref: r.text("ref"), pipeline: int64(pipeline),
		created: g.tick(),
	}
	i := slices.IndexFunc(g.statuses, func(s *status) bool {
		samePipeline := s.commit == job.commit && s.ref == job.ref && s.pipeline == job.pipeline
		return samePipeline && s.name == job.name && s.unfinished()
	})
	if i < 0 {
		g.statuses = append(g.statuses, job)
	} else {
		job = g.statuses[i]
	}
	state := r.text("state")
	if !slices.Contains([]string{"pending", "running", "success", "failed", "canceled"}, state) {
		return http.StatusBadRequest, object{"error": "state does not have a valid value"}
	}
	if state == job.state || state == "pending" && job.state == "running" {
		return problem(http.StatusBadRequest, "Cannot transition status")
	}
	job.state, job.changed = state, g.tick()
	job.description, job.url = cmp.Or(r.text("description"), job.description), cmp.Or(r.text("target_url"), job.url)
	return http.StatusCreated, gitLabStatus(job)
}

func TestAnOlderGitLabsApprovalIsOfNoCommit(t *testing.T) {
	g := newGitLab(t)
	g.undated = true
	author, reviewer := g.addUser("author", true), g.addUser("reviewer", true)
	g.push(author, "change", false)
	number := g.open(author, "change", "A change")
	g.review(reviewer, number, true)
	reviews, err := g.client().Reviews(t.Context(), forge.PullRequest{Number: number})
	testenv.Must(t, err)
	equal(t, "the reviews", reviews, []forge.Review{{Reviewer: reviewer, Approved: true}})
}

func TestGitLabsStatusJoinsTheRightPipeline(t *testing.T) {
	g := newGitLab(t)
	client, author := g.client(), g.addUser("author", true)
	head := g.push(author, "change", false)
	own, forked := g.open(author, "change", "A change"), g.openFromFork(author, "main")
	set := func(number int, state forge.StatusState, description string) forge.Status {
		t.Helper()
		pull, err := client.PullRequest(t.Context(), number)
		testenv.Must(t, err)
		testenv.Must(t, client.SetStatus(t.Context(), pull, forge.Status{Name: "f", State: state, Description: description}))
		got, err := client.Status(t.Context(), pull, "f")
		testenv.Must(t, err)
		return got
	}
	set(forked, forge.Success, "")
	set(own, forge.Success, "")
	g.pulls[0].pipeline = object{"id": 70, "project_id": 1, "sha": head, "ref": "refs/merge-requests/1/head"}
	began := set(own, forge.Pending, "first")
	set(own, forge.Pending, "second")
	equal(t, "the description after a third", set(own, forge.Pending, "third").Description, "second")
	equal(t, "whether the result has its own time", set(own, forge.Success, "").At.After(began.At), true)
	var places []string
	for _, s := range g.statuses {
		places = append(places, fmt.Sprint(s.ref, " ", s.pipeline))
	}
	equal(t, "where the statuses went", places,
		[]string{"refs/merge-requests/2/head 0", "change 0", "refs/merge-requests/1/head 70"})
}

package forge_test

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"

	"furrow/internal/core/repository"
	"furrow/internal/forge"
	"furrow/internal/testenv"
)

type signIn int

const (
	withToken signIn = iota
	asApp
)

// gitHub is a GitHub Enterprise Server with the repository acme/infra. Its paths, parameters and fields are those of
// GitHub's OpenAPI description, version 2022-11-28. Answers leave out the fields that Furrow does not read.
type gitHub struct {
	*loopback
	secret map[string]string
	self   forge.User
	// tokens are honoured until these times.
	tokens map[string]time.Time
	issued int
}

func newGitHub(t *testing.T, how signIn) *gitHub {
	g := &gitHub{loopback: newLoopback(t), tokens: map[string]time.Time{}}
	if how == asApp {
		g.serveApp()
	} else {
		g.self, g.secret = furrow, map[string]string{"apiToken": "ghp_personal", "token": "only-for-fetching"}
		g.tokens["ghp_personal"] = g.clock.AddDate(1, 0, 0)
		g.serve("GET /api/v3/user", g.signedIn, func(request) (int, any) { return http.StatusOK, gitHubUser(furrow) })
	}
	for pattern, handle := range map[string]func(request) (int, any){
		"GET /pulls":                            g.listPulls,
		"GET /pulls/{number}":                   g.onPull(g.getPull),
		"GET /pulls/{number}/reviews":           g.onPull(g.listReviews),
		"GET /pulls/{number}/commits":           g.onPull(g.listCommits),
		"GET /compare/{basehead}":               g.compare,
		"GET /activity":                         g.listActivity,
		"GET /collaborators/{login}/permission": g.getPermission,
		"GET /issues/{number}/comments":         g.onPull(g.listComments),
		"POST /issues/{number}/comments":        g.onPull(g.createComment),
		"PATCH /issues/comments/{id}":           g.editComment,
		"GET /commits/{sha}/statuses":           g.listStatuses,
		"POST /statuses/{sha}":                  g.createStatus,
	} {
		g.serve(strings.Replace(pattern, " ", " /api/v3/repos/acme/infra", 1), g.signedIn, handle)
	}
	g.serve("GET /api/v3/repos/{fork}/infra/activity", g.signedIn, func(request) (int, any) {
		return problem(http.StatusNotFound, "Not Found")
	})
	return g
}

func (g *gitHub) client() forge.Forge {
	spec := repository.Spec{URL: g.url + "/acme/infra.git", Forge: repository.GitHub}
	return connectTo(g.t, spec, g.secret, g.now)
}

func (g *gitHub) signedIn(token string) bool { return g.clock.Before(g.tokens[token]) }

func (g *gitHub) serveApp() {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	testenv.Must(g.t, err)
	keyText := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	g.self = forge.User{ID: 501, Login: "furrow[bot]"}
	g.secret = map[string]string{"appID": "7", "installationID": "8", "privateKey": string(keyText)}
	isApp := func(proof string) bool {
		_, err := jwt.Parse(proof, func(*jwt.Token) (any, error) { return &key.PublicKey, nil },
			jwt.WithIssuer("7"), jwt.WithTimeFunc(func() time.Time { return g.clock }))
		return err == nil
	}
	g.serve("GET /api/v3/app", isApp, func(request) (int, any) { return http.StatusOK, object{"id": 7, "slug": "furrow"} })
	g.serve("POST /api/v3/app/installations/{id}/access_tokens", isApp, func(r request) (int, any) {
		if r.number("id") != 8 {
			return problem(http.StatusNotFound, "Not Found")
		}
		equal(g.t, "what the token is for", r.fields, object{
			"repositories": []any{"infra"},
			"permissions":  object{"contents": "read", "metadata": "read", "pull_requests": "write", "statuses": "write"},
		})
		g.issued++
		token := fmt.Sprint("ghs_installation", g.issued)
		g.tokens[token] = g.clock.Add(time.Hour)
		return http.StatusCreated, object{"token": token, "expires_at": g.tokens[token]}
	})
}

func gitHubUser(user forge.User) any {
	if user.ID == 0 {
		return nil
	}
	return object{"id": user.ID, "login": user.Login}
}

func gitHubPage(r request, items []object) (int, any) {
	page, _ := pageOf(r, "page", items)
	return http.StatusOK, page
}

func (g *gitHub) pull(p *pull) object {
	base := object{"id": 1, "full_name": "acme/infra"}
	head := base
	if p.fork {
		head = object{"id": 2, "full_name": p.author.Login + "/infra"}
	}
	answer := object{
		"number": p.number, "title": p.title, "user": gitHubUser(p.author), "state": "closed",
		"html_url": fmt.Sprint(g.url, "/acme/infra/pull/", p.number), "draft": strings.HasPrefix(p.title, "WIP"),
		"head":       object{"ref": p.branch, "sha": p.head, "repo": head},
		"base":       object{"ref": "main", "sha": g.heads["main"], "repo": base},
		"updated_at": g.clock, "merged_at": nil,
		// Before a merge, GitHub gives the commit of a trial merge.
		"merge_commit_sha": cmp.Or(p.mergeCommit, strings.Repeat("f", 40)),
	}
	if p.state == forge.Open {
		answer["state"] = "open"
	}
	if p.state == forge.Merged {
		answer["merged_at"] = g.commits[p.mergeCommit].at
	}
	return answer
}

func (g *gitHub) getPull(_ request, p *pull) (int, any) { return http.StatusOK, g.pull(p) }

func (g *gitHub) listPulls(r request) (int, any) {
	var items []object
	for _, p := range g.pulls {
		if item := g.pull(p); cmp.Or(r.FormValue("state"), "open") == item["state"] {
			items = append(items, item)
		}
	}
	return gitHubPage(r, items)
}

func (g *gitHub) compare(r request) (int, any) {
	base, head, _ := strings.Cut(r.PathValue("basehead"), "...")
	status := "diverged"
	switch {
	case g.commits[base].id == "" || g.commits[head].id == "":
		return problem(http.StatusNotFound, "Not Found")
	case base == head:
		status = "identical"
	case slices.Contains(g.history(head), base):
		status = "ahead"
	case slices.Contains(g.history(base), head):
		status = "behind"
	}
	return http.StatusOK, object{"status": status}
}

func (g *gitHub) listReviews(r request, p *pull) (int, any) {
	var items []object
	for _, review := range p.reviews {
		state := map[bool]string{true: "APPROVED", false: "CHANGES_REQUESTED"}[review.Approved]
		if review.Dismissed {
			state = "DISMISSED"
		}
		// A remark after a verdict leaves the verdict standing.
		for _, state := range []string{state, "COMMENTED"} {
			items = append(items, object{
				"user": gitHubUser(review.Reviewer), "state": state, "commit_id": review.Commit, "submitted_at": review.At,
			})
		}
	}
	return gitHubPage(r, items)
}

func (g *gitHub) listCommits(r request, p *pull) (int, any) {
	var items []object
	for _, id := range slices.Backward(g.commitsOf(p)) {
		items = append(items, object{"sha": id, "author": gitHubUser(g.commits[id].author), "committer": nil})
	}
	return gitHubPage(r, items)
}

func (g *gitHub) listActivity(r request) (int, any) {
	var items []object
	for _, push := range slices.Backward(g.pushes) {
		kind := map[bool]string{true: "force_push", false: "push"}[push.force]
		if push.before == "" {
			kind = "branch_creation"
		}
		if ref := "refs/heads/" + push.branch; ref == r.FormValue("ref") {
			items = append(items, object{
				"ref": ref, "before": cmp.Or(push.before, strings.Repeat("0", 40)), "after": push.after,
				"activity_type": kind, "actor": gitHubUser(push.by), "timestamp": push.at,
			})
		}
	}
	page, _ := pageOf(r, "after", items)
	return http.StatusOK, page
}

func (g *gitHub) getPermission(r request) (int, any) {
	for _, user := range g.users {
		if user.Login == r.PathValue("login") {
			permission := map[bool]string{true: "write", false: "read"}[g.writers[user]]
			role := map[bool]string{true: "maintain", false: "triage"}[g.writers[user]]
			return http.StatusOK, object{"permission": permission, "role_name": role, "user": gitHubUser(user)}
		}
	}
	return problem(http.StatusNotFound, "Not Found")
}

func gitHubComment(comment *forge.Comment) object {
	return object{
		"id": comment.ID, "user": gitHubUser(comment.Author), "body": comment.Body, "created_at": comment.CreatedAt,
	}
}

func (g *gitHub) listComments(r request, p *pull) (int, any) {
	var items []object
	for _, comment := range p.comments {
		items = append(items, gitHubComment(comment))
	}
	return gitHubPage(r, items)
}

func (g *gitHub) createComment(r request, p *pull) (int, any) {
	return http.StatusCreated, gitHubComment(g.addComment(p, g.self, r.text("body")))
}

func (g *gitHub) editComment(r request) (int, any) {
	comment := g.findComment(r.number("id"))
	if comment == nil {
		return problem(http.StatusNotFound, "Not Found")
	}
	if utf8.RuneCountInString(r.text("body")) > 65536 {
		return problem(http.StatusUnprocessableEntity, "Validation Failed")
	}
	comment.Body = r.text("body")
	return http.StatusOK, gitHubComment(comment)
}

func gitHubStatus(s *status) object {
	return object{
		"id": s.id, "context": s.name, "state": s.state, "description": orNull(s.description),
		"target_url": orNull(s.url), "created_at": s.created,
	}
}

func (g *gitHub) listStatuses(r request) (int, any) {
	var items []object
	for _, s := range slices.Backward(g.statuses) {
		if s.commit == r.PathValue("sha") {
			items = append(items, gitHubStatus(s))
		}
	}
	return gitHubPage(r, items)
}

func (g *gitHub) createStatus(r request) (int, any) {
	s := &status{
		id: g.newID(), commit: r.PathValue("sha"), name: r.text("context"), state: r.text("state"),
		description: r.text("description"), url: r.text("target_url"), created: g.tick(),
	}
	known := slices.Contains([]string{"error", "failure", "pending", "success"}, s.state)
	if !known || utf8.RuneCountInString(s.description) > 140 {
		return problem(http.StatusUnprocessableEntity, "Validation Failed")
	}
	g.statuses = append(g.statuses, s)
	return http.StatusCreated, gitHubStatus(s)
}

func TestAnAppsTokenIsKeptUntilItAgesOrIsRejected(t *testing.T) {
	g := newGitHub(t, asApp)
	client := g.client()
	ask := func(wantIssued int) {
		t.Helper()
		_, err := client.OpenPullRequests(t.Context())
		testenv.Must(t, err)
		equal(t, "the tokens issued", g.issued, wantIssued)
	}
	ask(1)
	g.clock = g.clock.Add(29 * time.Minute)
	ask(1)
	g.clock = g.clock.Add(2 * time.Minute)
	ask(2)
	clear(g.tokens)
	_, err := client.OpenPullRequests(t.Context())
	wantKind(t, "a revoked token", err, forge.ErrRefused)
	ask(3)

	g.secret["installationID"] = "9"
	_, err = g.client().PullRequest(t.Context(), 1)
	wantKind(t, "a missing installation", err, forge.ErrRefused)
}

func TestGitHubsPushersNeedAWholeRecord(t *testing.T) {
	g := newGitHub(t, withToken)
	author, helper := g.addUser("author", true), g.addUser("helper", true)
	g.push(helper, "change", false)
	for range 4 {
		g.push(author, "change", true)
	}
	client := g.client()
	pull, err := client.PullRequest(t.Context(), g.open(author, "change", "A change"))
	testenv.Must(t, err)
	pushers, err := client.Pushers(t.Context(), pull)
	testenv.Must(t, err)
	equal(t, "the pushers on three pages", pushers, []forge.User{author, helper})
	g.pushes[2].by = forge.User{}
	_, err = client.Pushers(t.Context(), pull)
	wantKind(t, "a push with no actor", err, forge.ErrCannotTell)
}

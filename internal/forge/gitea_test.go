package forge_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/repository"
	"furrow/internal/forge"
	"furrow/internal/forge/connect"
	"furrow/internal/testenv"
)

type fields = testenv.GiteaFields

// giteaWorld is a real Gitea, with pages of ten items, so that its activity fills several. With much smaller pages
// a record can be on none. Furrow has only the rights and scopes that the manual asks for.
type giteaWorld struct {
	t       *testing.T
	gitea   *testenv.Gitea
	repo    *testenv.GiteaRepository
	furrow  testenv.GiteaUser
	users   map[forge.User]testenv.GiteaUser
	numbers map[string]int
	reviews map[forge.User]int64

	mu sync.Mutex
	// events counts the webhooks that named a pull request, by their type and its number.
	events map[string]int
}

func newGiteaWorld(t *testing.T) world {
	g := testenv.StartGitea(t, "[api]", "MAX_RESPONSE_ITEMS = 10")
	w := &giteaWorld{
		t: t, gitea: g, repo: g.NewRepository(g.AddUser("acme"), "infra"), furrow: g.AddUser("furrow"),
		users:   map[forge.User]testenv.GiteaUser{},
		numbers: map[string]int{},
		reviews: map[forge.User]int64{},
		events:  map[string]int{},
	}
	w.furrow.Token = g.NewToken("furrow", "write:repository", "write:issue", "read:user", "read:organization")
	w.repo.Grant(w.furrow, "write")
	w.repo.Push(w.repo.Owner, "main", map[string]string{"README": "infra"})
	hook := httptest.NewServer(http.HandlerFunc(w.receive))
	t.Cleanup(hook.Close)
	w.repo.AddWebhook(hook.URL, "secret")
	return w
}

func connectTo(t *testing.T, spec repository.Spec, secret map[string]string, now func() time.Time) forge.Forge {
	t.Helper()
	client, err := connect.New(spec, secret, now)
	testenv.Must(t, err)
	return client
}

func (w *giteaWorld) clientOf(url string) forge.Forge {
	spec := repository.Spec{URL: url, Forge: repository.Gitea}
	return connectTo(w.t, spec, map[string]string{"token": w.furrow.Token + "\n"}, time.Now)
}

func (w *giteaWorld) client() forge.Forge { return w.clientOf(w.repo.URL) }

func (w *giteaWorld) receive(_ http.ResponseWriter, r *http.Request) {
	payload, _ := io.ReadAll(r.Body)
	if event, ok := forge.ParseEvent(r.Header, payload); ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.events[fmt.Sprint(r.Header.Get("X-Gitea-Event-Type"), " ", event.Number)]++
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// heard takes one webhook, so the contract also shows that each thing people do leads to its pull request.
func (w *giteaWorld) heard(kind string, number int) {
	w.t.Helper()
	event := fmt.Sprint(kind, " ", number)
	eventually(w.t, "the webhook "+event, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.events[event] == 0 {
			return false
		}
		w.events[event]--
		return true
	})
}

func (w *giteaWorld) account(login string) forge.User {
	account := w.gitea.AddUser(login)
	user := forge.User{ID: account.ID, Login: login}
	w.users[user] = account
	return user
}

func (w *giteaWorld) addUser(login string, canWrite bool) forge.User {
	user := w.account(login)
	w.repo.Grant(w.users[user], map[bool]string{true: "write", false: "read"}[canWrite])
	return user
}

func (w *giteaWorld) push(as forge.User, branch string, force bool) string {
	push := w.repo.Push
	if force {
		push = w.repo.ForcePush
	}
	commit := push(w.users[as], branch, map[string]string{as.Login: branch})
	if number := w.numbers[branch]; number != 0 {
		w.heard("pull_request_sync", number)
	}
	return commit
}

func (w *giteaWorld) branchAt(as forge.User, branch, commit string) {
	w.repo.PushCommit(w.users[as], branch, commit)
}

func (w *giteaWorld) open(as forge.User, branch, title string) int {
	w.numbers[branch] = w.repo.Open(w.users[as], branch, title)
	w.heard("pull_request", w.numbers[branch])
	return w.numbers[branch]
}

func (w *giteaWorld) openFromFork(as forge.User, branch string) int {
	w.repo.Fork(w.users[as]).Push(w.users[as], branch, map[string]string{as.Login: branch})
	return w.open(as, as.Login+":"+branch, "From a fork")
}

func (w *giteaWorld) review(as forge.User, number int, approve bool) {
	pull, err := w.client().PullRequest(w.t.Context(), number)
	testenv.Must(w.t, err)
	verdict, event := "REQUEST_CHANGES", "pull_request_review_rejected"
	if approve {
		verdict, event = "APPROVED", "pull_request_review_approved"
	}
	w.reviews[as] = w.repo.Review(w.users[as], number, pull.Head, verdict)
	w.heard(event, number)
}

func (w *giteaWorld) dismiss(number int, reviewer forge.User) {
	w.repo.Dismiss(number, w.reviews[reviewer])
}

func (w *giteaWorld) say(as forge.User, number int, body string) {
	w.repo.Say(w.users[as], number, body)
	w.heard("pull_request_comment", number)
}

func (w *giteaWorld) close(number int) {
	w.repo.Close(number)
	w.heard("pull_request", number)
}

func (w *giteaWorld) merge(number int) string {
	commit := w.repo.Merge(w.repo.Owner, number, "squash")
	w.heard("pull_request", number)
	for branch := range w.numbers {
		if w.numbers[branch] == number {
			delete(w.numbers, branch)
		}
	}
	return commit
}

// particulars checks what only Gitea has.
func (w *giteaWorld) particulars() {
	w.teams()
	w.hiddenPusher()
	w.branchless()
}

func (w *giteaWorld) teams() {
	g := w.gitea
	g.Call(g.Admin, "POST", "/orgs", fields{"username": "corp"}, nil)
	g.Call(g.Admin, "POST", "/orgs/corp/repos", fields{"name": "infra", "private": true}, nil)
	g.Call(g.Admin, "PUT", "/repos/corp/infra/collaborators/furrow", fields{"permission": "write"}, nil)
	addTeam := func(name, code string) (forge.User, int64) {
		var team struct{ ID int64 }
		g.Call(g.Admin, "POST", "/orgs/corp/teams", fields{
			"name": name, "includes_all_repositories": true, "units_map": fields{"repo.code": code, "repo.pulls": "read"},
		}, &team)
		member := w.account(name)
		g.Call(g.Admin, "PUT", fmt.Sprintf("/teams/%d/members/%s", team.ID, name), nil, nil)
		return member, team.ID
	}
	client := w.clientOf(g.URL + "/corp/infra")
	want := func(what string, who forge.User, want bool) {
		got, err := client.CanWrite(w.t.Context(), who)
		testenv.Must(w.t, err)
		equal(w.t, "whether "+what+" can write", got, want)
	}
	developer, developers := addTeam("developer", "write")
	want("a developer, where all teams write", developer, true)
	auditor, _ := addTeam("auditor", "read")
	want("an auditor", auditor, false)
	want("a developer, whom Furrow cannot tell from an auditor", developer, false)
	g.Call(g.Admin, "PUT", fmt.Sprintf("/teams/%d/members/furrow", developers), nil, nil)
	want("a developer in Furrow's team", developer, true)
	g.Call(g.Admin, "PUT", "/repos/corp/infra/collaborators/furrow", fields{"permission": "admin"}, nil)
	want("an auditor, to an admin", auditor, false)
	want("an owner, to an admin", forge.User{ID: g.Admin.ID, Login: g.Admin.Name}, true)
}

func (w *giteaWorld) hiddenPusher() {
	for user, account := range w.users {
		if user.Login == "helper" {
			w.gitea.Call(account, "PATCH", "/user/settings", fields{"hide_activity": true}, nil)
		}
	}
	pull, err := w.client().PullRequest(w.t.Context(), 1)
	testenv.Must(w.t, err)
	_, err = w.client().Pushers(w.t.Context(), pull)
	wantKind(w.t, "the pushers, when one hides their activity", err, forge.ErrCannotTell)
}

func (w *giteaWorld) branchless() {
	w.repo.PushForReview(w.users[w.addUser("visitor", false)], "topic", map[string]string{"visitor": "1"})
	listed, err := w.client().OpenPullRequests(w.t.Context())
	testenv.Must(w.t, err)
	alone, err := w.client().PullRequest(w.t.Context(), listed[0].Number)
	testenv.Must(w.t, err)
	_, err = w.client().Pushers(w.t.Context(), alone)
	if !listed[0].Fork || !alone.Fork || !errors.Is(err, forge.ErrCannotTell) {
		w.t.Errorf("a pull request that a reader pushed must count as a fork's; got %+v, %+v and %v", listed, alone, err)
	}
}

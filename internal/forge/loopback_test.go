package forge_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/forge"
)

// object is a JSON object of an answer. The loopback servers share no types with the libraries that they test.
type object = map[string]any

// loopback is what the GitHub and GitLab of these tests have in common: what people did there, and how to serve it.
// Its clock moves a second whenever something happens.
type loopback struct {
	t   *testing.T
	url string
	mux *http.ServeMux

	mu       sync.Mutex
	clock    time.Time
	lastID   int64
	users    []forge.User
	writers  map[forge.User]bool
	commits  map[string]commit
	heads    map[string]string
	pushes   []push
	pulls    []*pull
	statuses []*status
}

type commit struct {
	id, parent string
	author     forge.User
	at         time.Time
}

type push struct {
	by                    forge.User
	branch, before, after string
	force                 bool
	at                    time.Time
}

type pull struct {
	number            int
	author            forge.User
	title, branch     string
	fork              bool
	state             forge.State
	head, mergeCommit string
	versions          []commit
	reviews           []*forge.Review
	comments          []*forge.Comment
	pipeline          object
}

type status struct {
	id                                    int64
	commit, name, state, description, url string
	ref                                   string
	pipeline                              int64
	created, changed                      time.Time
}

var furrow = forge.User{ID: 500, Login: "furrow"}

func newLoopback(t *testing.T) *loopback {
	l := &loopback{
		t: t, mux: http.NewServeMux(), clock: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		writers: map[forge.User]bool{}, commits: map[string]commit{}, heads: map[string]string{},
	}
	l.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the API has no %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusNotImplemented)
	})
	server := httptest.NewServer(l.mux)
	t.Cleanup(server.Close)
	l.url = server.URL
	l.push(furrow, "main", false)
	return l
}

// A request is one call of the API.
type request struct {
	*http.Request
	answer http.Header
	fields object
}

func (r request) text(field string) string {
	text, _ := r.fields[field].(string)
	return text
}

func (r request) number(name string) int64 {
	number, _ := strconv.ParseInt(r.PathValue(name), 10, 64)
	return number
}

func problem(status int, message string) (int, any) { return status, object{"message": message} }

// serve adds a route, for requests that signedIn accepts.
func (l *loopback) serve(pattern string, signedIn func(token string) bool, handle func(request) (int, any)) {
	l.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		l.mu.Lock()
		defer l.mu.Unlock()
		call := request{Request: r, answer: w.Header()}
		_ = json.NewDecoder(r.Body).Decode(&call.fields) // A GET has no body.
		status, body := problem(http.StatusUnauthorized, "Bad credentials")
		if signedIn(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
			status, body = handle(call)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	})
}

func (l *loopback) onPull(handle func(request, *pull) (int, any)) func(request) (int, any) {
	return func(r request) (int, any) {
		if r.number("number") < 1 || r.number("number") > int64(len(l.pulls)) {
			return problem(http.StatusNotFound, "Not Found")
		}
		return handle(r, l.pulls[r.number("number")-1])
	}
}

// pageOf returns two items of a list. The parameter names the page, and next is zero on the last.
func pageOf(r request, parameter string, items []object) (page []object, next int) {
	number, _ := strconv.Atoi(r.FormValue(parameter))
	start := min(2*(max(number, 1)-1), len(items))
	page = append([]object{}, items[start:min(start+2, len(items))]...)
	if start+2 >= len(items) {
		return page, 0
	}
	next = max(number, 1) + 1
	query := r.URL.Query()
	query.Set(parameter, strconv.Itoa(next))
	r.answer.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
	return page, next
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (l *loopback) now() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.clock
}

func (l *loopback) tick() time.Time {
	l.clock = l.clock.Add(time.Second)
	return l.clock
}

func (l *loopback) newID() int64 {
	l.lastID++
	return l.lastID
}

// history returns a commit and its ancestors, newest first.
func (l *loopback) history(id string) (ids []string) {
	for ; l.commits[id].id != ""; id = l.commits[id].parent {
		ids = append(ids, id)
	}
	return ids
}

func (l *loopback) commitsOf(p *pull) []string {
	base := l.history(l.heads["main"])
	return slices.DeleteFunc(l.history(p.head), func(id string) bool { return slices.Contains(base, id) })
}

func (l *loopback) addComment(p *pull, author forge.User, body string) *forge.Comment {
	comment := &forge.Comment{ID: l.newID(), Author: author, Body: body, CreatedAt: l.tick()}
	p.comments = append(p.comments, comment)
	return comment
}

func (l *loopback) findComment(id int64) *forge.Comment {
	for _, p := range l.pulls {
		for _, comment := range p.comments {
			if comment.ID == id {
				return comment
			}
		}
	}
	return nil
}

func (l *loopback) addUser(login string, canWrite bool) forge.User {
	l.mu.Lock()
	defer l.mu.Unlock()
	user := forge.User{ID: l.newID(), Login: login}
	l.users = append(l.users, user)
	l.writers[user] = canWrite
	return user
}

func (l *loopback) newCommit(as forge.User, parent string) string {
	id := fmt.Sprintf("%040x", l.newID())
	l.commits[id] = commit{id: id, parent: parent, author: as, at: l.tick()}
	return id
}

func (l *loopback) move(as forge.User, branch, to string, force bool) {
	l.pushes = append(l.pushes, push{as, branch, l.heads[branch], to, force, l.tick()})
	l.heads[branch] = to
	for _, p := range l.pulls {
		if p.branch == branch && p.state == forge.Open {
			p.head = to
			p.versions = append(p.versions, commit{id: to, at: l.tick()})
		}
	}
}

func (l *loopback) push(as forge.User, branch string, force bool) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	parent := l.heads[branch]
	if parent == "" || force {
		parent = l.heads["main"]
	}
	id := l.newCommit(as, parent)
	l.move(as, branch, id, force)
	return id
}

func (l *loopback) branchAt(as forge.User, branch, commit string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.move(as, branch, commit, false)
}

func (l *loopback) addPull(p *pull) int {
	p.number, p.state = len(l.pulls)+1, forge.Open
	p.versions = []commit{{id: p.head, at: l.tick()}}
	l.pulls = append(l.pulls, p)
	return p.number
}

func (l *loopback) open(as forge.User, branch, title string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.addPull(&pull{author: as, title: title, branch: branch, head: l.heads[branch]})
}

func (l *loopback) openFromFork(as forge.User, branch string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	head := l.newCommit(as, l.heads["main"])
	return l.addPull(&pull{author: as, title: "From a fork", branch: branch, fork: true, head: head})
}

func (l *loopback) change(number int, edit func(*pull)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(l.pulls[number-1])
}

func (l *loopback) review(as forge.User, number int, approve bool) {
	l.change(number, func(p *pull) {
		p.reviews = append(p.reviews, &forge.Review{Reviewer: as, Approved: approve, Commit: p.head, At: l.tick()})
	})
}

func lastReviews(p *pull) map[forge.User]*forge.Review {
	last := map[forge.User]*forge.Review{}
	for _, review := range p.reviews {
		last[review.Reviewer] = review
	}
	return last
}

func (l *loopback) dismiss(number int, reviewer forge.User) {
	l.change(number, func(p *pull) { lastReviews(p)[reviewer].Dismissed = true })
}

func (l *loopback) say(as forge.User, number int, body string) {
	l.change(number, func(p *pull) { l.addComment(p, as, body) })
}

func (l *loopback) close(number int) { l.change(number, func(p *pull) { p.state = forge.Closed }) }

func (l *loopback) merge(number int) (commit string) {
	l.change(number, func(p *pull) {
		commit = l.newCommit(p.author, l.heads["main"])
		l.move(p.author, "main", commit, false)
		p.state, p.mergeCommit = forge.Merged, commit
	})
	return commit
}

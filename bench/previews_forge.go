package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"code.gitea.io/sdk/gitea"

	"furrow/internal/localgitea"
)

const forgeRepository = "infra"

// watchedForge is a Gitea with one repository. Its webhooks to Furrow, and Furrow's requests to it, pass through
// relays that note the time, so that nothing has to poll while the clock runs.
type watchedForge struct {
	site              localgitea.Site
	cmd               *exec.Cmd
	owner, furrow     localgitea.Account
	toGitea, toFurrow *httptest.Server

	mu sync.Mutex
	// seen is what the relays have noted since the last pull request was opened.
	seen forgeTraffic
}

type forgeTraffic struct {
	// announced is when the first webhook of a pull request arrived, and commented when Gitea last took a comment.
	announced, commented time.Time
	comment              string
	status               gitea.CreateStatusOption
}

func (l *lab) startForge(furrowURL string) *watchedForge {
	ctx := context.Background()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	f := &watchedForge{site: localgitea.Site{
		Program: must(filepath.Abs(filepath.Join(".tools", "bin", "gitea"))), Dir: l.shell(nil).dir,
		Address: listener.Addr().String(), Password: "for-the-benchmark",
	}}
	check(listener.Close())
	f.cmd = must(f.site.Server())
	check(f.cmd.Start())
	awaitListener(f.site.Address)
	f.owner = must(f.site.AddAdmin(ctx, "bench"))
	_, _, err := f.owner.CreateRepo(gitea.CreateRepoOption{Name: forgeRepository, DefaultBranch: "main"})
	check(err)
	f.furrow = must(f.site.AddCollaborator(ctx, f.owner, forgeRepository, "furrow"))
	f.toGitea = httptest.NewServer(f.noteWrites(httputil.NewSingleHostReverseProxy(must(url.Parse(f.site.URL())))))
	f.toFurrow = httptest.NewServer(f.noteWebhooks(httputil.NewSingleHostReverseProxy(must(url.Parse(furrowURL)))))
	hook := f.toFurrow.URL + "/hooks/repositories/default/" + forgeRepository
	check(f.owner.AddWebhook(forgeRepository, hook, webhookSecret))
	return f
}

func (f *watchedForge) stop() {
	check(f.cmd.Process.Kill())
	_ = f.cmd.Wait() // It was killed.
	f.toGitea.Close()
	f.toFurrow.Close()
}

func (f *watchedForge) noteWebhooks(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		if r.Header.Get("X-Gitea-Event") == "pull_request" && f.seen.announced.IsZero() {
			f.seen.announced = time.Now()
		}
		f.mu.Unlock()
		next.ServeHTTP(w, r)
	}
}

func (f *watchedForge) noteWrites(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || !strings.HasPrefix(r.URL.Path, "/api/") {
			next.ServeHTTP(w, r)
			return
		}
		body := must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
		f.mu.Lock()
		defer f.mu.Unlock()
		switch {
		case strings.Contains(r.URL.Path, "/comments"):
			f.seen.commented = time.Now()
			f.seen.comment = string(body)
		case strings.Contains(r.URL.Path, "/statuses/"):
			check(json.Unmarshal(body, &f.seen.status))
		}
	}
}

// await returns what the relays have noted, once that is as wanted.
func (f *watchedForge) await(what string, done func(forgeTraffic) bool) forgeTraffic {
	for start := time.Now(); time.Since(start) < 10*time.Minute; time.Sleep(20 * time.Millisecond) {
		f.mu.Lock()
		seen := f.seen
		f.mu.Unlock()
		if done(seen) {
			return seen
		}
	}
	panic("the pull request never had " + what)
}

// documents returns the Repository that follows the branch main, and its Secret.
func (f *watchedForge) documents() string {
	return fmt.Sprintf(`{apiVersion: furrow/v1, kind: Secret, metadata: {name: gitea}, spec: {data: {token: %q, hook: %q}}}
---
apiVersion: furrow/v1
kind: Repository
metadata: {name: %s}
spec: {url: %q, forge: gitea, secret: gitea, webhookSecret: {secret: gitea, key: hook}, documents: furrow/}
`, f.furrow.Token, webhookSecret, forgeRepository, f.toGitea.URL+"/"+f.owner.Name+"/"+forgeRepository+".git")
}

func (f *watchedForge) push(repo *gitRepository, branch string) {
	remote := url.URL{
		Scheme: "http", User: url.UserPassword(f.owner.Name, f.owner.Token), Host: f.site.Address,
		Path: path.Join(f.owner.Name, forgeRepository),
	}
	repo.run("git", "push", "--quiet", remote.String(), branch)
}

// settleTime lets Gitea and Furrow finish what one step has set off, before the next is timed.
const settleTime = 2 * time.Second

// watchedPullRequest is the one pull request that is open.
type watchedPullRequest struct {
	forge  *watchedForge
	number int64
}

func (f *watchedForge) open(branch string) watchedPullRequest {
	time.Sleep(settleTime)
	f.mu.Lock()
	f.seen = forgeTraffic{}
	f.mu.Unlock()
	pull, _, err := f.owner.CreatePullRequest(f.owner.Name, forgeRepository,
		gitea.CreatePullRequestOption{Head: branch, Base: "main", Title: branch})
	check(err)
	return watchedPullRequest{f, pull.Index}
}

// awaitResult returns how long after the webhook the comment got its last edit.
func (p watchedPullRequest) awaitResult() time.Duration {
	seen := p.forge.await("a result", func(seen forgeTraffic) bool {
		ended := seen.status.State != "" && seen.status.State != gitea.StatusPending
		return ended && (seen.status.State != gitea.StatusSuccess || strings.Contains(seen.comment, "terraform_data.change"))
	})
	if seen.status.State != gitea.StatusSuccess {
		panic("the preview failed: " + seen.status.Description + "\n" + seen.comment)
	}
	time.Sleep(settleTime)
	seen = p.forge.await("a comment", func(forgeTraffic) bool { return true })
	return seen.commented.Sub(seen.announced)
}

// requireComment makes sure that the time was not saved by leaving a root out.
func (p watchedPullRequest) requireComment(roots []string) {
	seen := p.forge.await("a comment", func(forgeTraffic) bool { return true })
	for _, name := range roots {
		if !strings.Contains(seen.comment, "`"+name+"`") {
			panic("the comment lacks " + name + ":\n" + seen.comment)
		}
	}
}

func (p watchedPullRequest) close() {
	f := p.forge
	_, _, err := f.owner.EditPullRequest(f.owner.Name, forgeRepository, p.number,
		gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	check(err)
	time.Sleep(settleTime)
}

package testenv

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// GiteaRepository is a repository, and what people do with it. Its default branch is main.
type GiteaRepository struct {
	// URL is what git clone takes.
	URL   string
	Owner GiteaUser
	Name  string
	gitea *Gitea
	// clone is where commits are made. A fork shares it.
	clone string
}

// NewRepository makes an empty, private repository. Push to main first.
func (g *Gitea) NewRepository(owner GiteaUser, name string) *GiteaRepository {
	g.t.Helper()
	g.Call(owner, "POST", "/user/repos", GiteaFields{"name": name, "private": true, "default_branch": "main"}, nil)
	r := g.repository(owner, name, g.t.TempDir())
	r.git(owner, "init", "--quiet")
	return r
}

func (g *Gitea) repository(owner GiteaUser, name, clone string) *GiteaRepository {
	url := g.URL + "/" + owner.Name + "/" + name + ".git"
	return &GiteaRepository{URL: url, Owner: owner, Name: name, gitea: g, clone: clone}
}

// Path returns a path of the API beneath the repository's own, for Gitea.Call.
func (r *GiteaRepository) Path(format string, args ...any) string {
	return "/repos/" + r.Owner.Name + "/" + r.Name + fmt.Sprintf(format, args...)
}

// Grant gives a user the permission "read", "write" or "admin".
func (r *GiteaRepository) Grant(user GiteaUser, permission string) {
	r.gitea.t.Helper()
	r.gitea.Call(r.Owner, "PUT", r.Path("/collaborators/%s", user.Name), GiteaFields{"permission": permission}, nil)
}

// AddWebhook sends pushes, and all events of pull requests, to a loopback URL.
func (r *GiteaRepository) AddWebhook(url, secret string) {
	r.gitea.t.Helper()
	r.gitea.Call(r.Owner, "POST", r.Path("/hooks"), GiteaFields{
		"type": "gitea", "active": true, "events": []string{"push", "pull_request"},
		"config": GiteaFields{"url": url, "secret": secret, "content_type": "json"},
	}, nil)
}

// Fork forks the repository for a user who may read it.
func (r *GiteaRepository) Fork(as GiteaUser) *GiteaRepository {
	r.gitea.t.Helper()
	r.gitea.Call(as, "POST", r.Path("/forks"), GiteaFields{}, nil)
	return r.gitea.repository(as, r.Name, r.clone)
}

func (r *GiteaRepository) git(as GiteaUser, args ...string) string {
	r.gitea.t.Helper()
	identity := []string{"-c", "user.name=" + as.Name, "-c", "user.email=" + as.Name + "@example.com"}
	cmd := exec.Command("git", append(identity, args...)...)
	cmd.Dir = r.clone
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.gitea.t.Fatalf("git %s: %v\n%s", args[0], err, output)
	}
	return strings.TrimSpace(string(output))
}

func (r *GiteaRepository) remote(as GiteaUser) string {
	return strings.Replace(r.URL, "://", "://"+as.Name+":"+as.Token+"@", 1)
}

// Push commits files to a branch, and returns the commit. A new branch starts from main. Empty content deletes a file.
func (r *GiteaRepository) Push(as GiteaUser, branch string, files map[string]string) string {
	r.gitea.t.Helper()
	return r.push(as, branch, files, branch, "main")
}

// ForcePush replaces a branch with one commit on top of main.
func (r *GiteaRepository) ForcePush(as GiteaUser, branch string, files map[string]string) string {
	r.gitea.t.Helper()
	return r.push(as, branch, files, "main")
}

// PushForReview opens a pull request that has no branch, as anyone who can read may do (the AGit flow).
func (r *GiteaRepository) PushForReview(as GiteaUser, topic string, files map[string]string) {
	r.gitea.t.Helper()
	r.git(as, "push", "--quiet", r.remote(as), r.commit(as, topic, files, "main")+":refs/for/main/"+topic)
}

func (r *GiteaRepository) push(as GiteaUser, branch string, files map[string]string, parents ...string) string {
	r.gitea.t.Helper()
	commit := r.commit(as, branch, files, parents...)
	r.PushCommit(as, branch, commit)
	return commit
}

// commit makes a commit on top of the first of the parents that is a branch.
func (r *GiteaRepository) commit(as GiteaUser, branch string, files map[string]string, parents ...string) string {
	r.gitea.t.Helper()
	r.git(as, "fetch", "--quiet", "--prune", r.remote(as), "+refs/heads/*:refs/remotes/origin/*")
	branches := strings.Fields(r.git(as, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin"))
	for _, parent := range parents {
		if slices.Contains(branches, parent) {
			r.git(as, "checkout", "--quiet", "--detach", "origin/"+parent)
			break
		}
	}
	for name, content := range files {
		path := filepath.Join(r.clone, name)
		if content == "" {
			Must(r.gitea.t, os.Remove(path))
			continue
		}
		Must(r.gitea.t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(r.gitea.t, os.WriteFile(path, []byte(content), 0o644))
	}
	r.git(as, "add", "--all")
	r.git(as, "commit", "--quiet", "--allow-empty", "--message", "Change "+branch)
	return r.git(as, "rev-parse", "HEAD")
}

// PushCommit points a branch at a commit that Push or ForcePush has made, whoever made it.
func (r *GiteaRepository) PushCommit(as GiteaUser, branch, commit string) {
	r.gitea.t.Helper()
	r.git(as, "push", "--quiet", "--force", r.remote(as), commit+":refs/heads/"+branch)
	// Until Gitea has worked through the first push, it takes the repository for empty, and finds no pull requests.
	r.gitea.await("see the first push", func() bool {
		var repository struct{ Empty bool }
		r.gitea.Call(as, "GET", r.Path(""), nil, &repository)
		return !repository.Empty
	})
}

// Open opens a pull request against main, and returns its number. A fork's branch is OWNER:BRANCH.
func (r *GiteaRepository) Open(as GiteaUser, branch, title string) int {
	r.gitea.t.Helper()
	var opened struct{ Number int }
	r.gitea.Call(as, "POST", r.Path("/pulls"), GiteaFields{"head": branch, "base": "main", "title": title}, &opened)
	return opened.Number
}

// AwaitHead waits until Gitea has moved the pull request's ref to a commit that was pushed.
func (r *GiteaRepository) AwaitHead(number int, commit string) {
	r.gitea.t.Helper()
	r.gitea.await("move the pull request to "+commit, func() bool {
		var refs []struct{ Object struct{ SHA string } }
		r.gitea.Call(r.Owner, "GET", r.Path("/git/refs/pull/%d/head", number), nil, &refs)
		return refs[0].Object.SHA == commit
	})
}

// Approve approves a commit of a pull request, and returns the review's ID.
func (r *GiteaRepository) Approve(as GiteaUser, number int, commit string) int64 {
	r.gitea.t.Helper()
	return r.Review(as, number, commit, "APPROVED")
}

// Review submits the verdict "APPROVED", "REQUEST_CHANGES" or "COMMENT", and returns the review's ID.
func (r *GiteaRepository) Review(as GiteaUser, number int, commit, verdict string) int64 {
	r.gitea.t.Helper()
	var review struct{ ID int64 }
	fields := GiteaFields{"event": verdict, "commit_id": commit, "body": "Reviewed."}
	r.gitea.Call(as, "POST", r.Path("/pulls/%d/reviews", number), fields, &review)
	return review.ID
}

// Dismiss dismisses a review, as the owner.
func (r *GiteaRepository) Dismiss(number int, review int64) {
	r.gitea.t.Helper()
	path := r.Path("/pulls/%d/reviews/%d/dismissals", number, review)
	r.gitea.Call(r.Owner, "POST", path, GiteaFields{"message": "Dismissed."}, nil)
}

// Say comments on a pull request.
func (r *GiteaRepository) Say(as GiteaUser, number int, body string) {
	r.gitea.t.Helper()
	r.gitea.Call(as, "POST", r.Path("/issues/%d/comments", number), GiteaFields{"body": body}, nil)
}

// Comments returns the text of a user's comments on a pull request, oldest first.
func (r *GiteaRepository) Comments(number int, by GiteaUser) (bodies []string) {
	r.gitea.t.Helper()
	var comments []struct {
		Body string
		User struct{ ID int64 }
	}
	r.gitea.Call(r.Owner, "GET", r.Path("/issues/%d/comments", number), nil, &comments)
	for _, comment := range comments {
		if comment.User.ID == by.ID {
			bodies = append(bodies, comment.Body)
		}
	}
	return bodies
}

// GiteaStatus is a commit status.
type GiteaStatus struct{ Context, Status, Description string }

// Statuses returns the 50 newest statuses of a commit, newest first.
func (r *GiteaRepository) Statuses(commit string) (statuses []GiteaStatus) {
	r.gitea.t.Helper()
	// Gitea's "leastindex" puts the highest index first.
	r.gitea.Call(r.Owner, "GET", r.Path("/commits/%s/statuses?sort=leastindex&limit=50", commit), nil, &statuses)
	return statuses
}

// Close closes a pull request without merging it.
func (r *GiteaRepository) Close(number int) {
	r.gitea.t.Helper()
	r.gitea.Call(r.Owner, "PATCH", r.Path("/pulls/%d", number), GiteaFields{"state": "closed"}, nil)
}

// Merge merges a pull request in the style "merge", "squash" or "rebase", and returns the new head of main.
func (r *GiteaRepository) Merge(as GiteaUser, number int, style string) string {
	r.gitea.t.Helper()
	r.gitea.await("merge the pull request", func() bool {
		status, body := r.gitea.Try(as, "POST", r.Path("/pulls/%d/merge", number), GiteaFields{"Do": style})
		// Gitea says this while it is still checking for conflicts.
		if status != http.StatusOK && !strings.Contains(string(body), "try again later") {
			r.gitea.t.Fatalf("Gitea answered the merge with %d: %s", status, body)
		}
		return status == http.StatusOK
	})
	var merged struct {
		Commit string `json:"merge_commit_sha"`
	}
	r.gitea.Call(as, "GET", r.Path("/pulls/%d", number), nil, &merged)
	return merged.Commit
}

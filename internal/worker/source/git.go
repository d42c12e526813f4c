package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"furrow/internal/core/source"
)

var (
	// commitName captures the ID in a commit's ID or abbreviation, and in a name from `git describe`.
	commitName = regexp.MustCompile(`^(?:.+-\d+-g)?([0-9a-f]{4,64})$`)
	// trackingRef captures the branch in a name that a clone would have for it, such as origin/main.
	trackingRef = regexp.MustCompile(`^(?:(?:refs/)?remotes/)?origin(?:/(.+))?$`)
)

// target is what a source's ref stands for on the remote.
type target struct {
	// ref is a full ref name. It is empty when the source names a commit.
	ref string
	// head is the branch that HEAD names, if ref is HEAD.
	head string
	// commit is the commit's ID, abbreviated if the source's was.
	commit string
	// steps lead from that commit to the one that is wanted, as in "~2".
	steps  string
	sha256 bool
}

// followed returns the full name of the branch or tag that the source follows, or "".
func (t target) followed() string {
	if t.ref == "HEAD" {
		return t.head
	}
	return t.ref
}

func fetchGit(ctx context.Context, req Request, env environment) (Result, error) {
	if req.Address.Pinned() && strings.EqualFold(req.Address.Ref, req.Known) {
		return Result{Revision: req.Known}, nil
	}
	return withClient(ctx, "git", req, env, func(ctx context.Context, client *vcsClient) (Result, error) {
		g := &git{client}
		if err := g.prepare(ctx, req); err != nil {
			return Result{}, err
		}
		return g.fetch(ctx, req)
	})
}

func (g *git) fetch(ctx context.Context, req Request) (Result, error) {
	want := target{commit: strings.ToLower(req.Address.Ref), sha256: len(req.Address.Ref) == 64}
	if !req.Address.Pinned() {
		name, steps := source.CutAncestry(req.Address.Ref)
		var err error
		want, err = g.resolve(ctx, name)
		if err != nil {
			return Result{}, err
		}
		want.steps = steps
		if steps == "" && strings.HasPrefix(req.Known, want.commit) {
			return Result{Revision: req.Known, Ref: want.followed()}, nil
		}
	}
	// The ref may have moved since it was listed, so the revision is whatever arrived.
	commit, err := g.download(ctx, want)
	if err != nil {
		return Result{}, err
	}
	if commit == req.Known {
		return Result{Revision: commit, Ref: want.followed()}, nil
	}
	if err := g.checkout(ctx, commit); err != nil {
		return Result{}, err
	}
	if err := g.pullLFS(ctx); err != nil {
		return Result{}, err
	}
	packed, err := g.pack(commit, req.Limits)
	packed.Ref = want.followed()
	return packed, err
}

// resolve asks the remote what ref means, in git's own order: tag, branch, then commit.
func (g *git) resolve(ctx context.Context, ref string) (target, error) {
	if ref == "" {
		ref = "HEAD"
	}
	// These flags spare a forge from listing its pull requests.
	args := []string{"ls-remote", "--heads", "--tags", "--", g.url}
	names := []string{"refs/" + ref, "refs/tags/" + ref, "refs/heads/" + ref}
	if ref == "HEAD" || strings.HasPrefix(ref, "refs/") {
		args = []string{"ls-remote", "--symref", "--", g.url, ref, ref + "^{}"}
		names = []string{ref}
	}
	listing, err := g.run(ctx, args...)
	if err != nil {
		return target{}, err
	}
	ids, sha256 := map[string]string{}, false
	var head string
	for line := range strings.Lines(listing) {
		id, name, ok := strings.Cut(strings.TrimSpace(line), "\t")
		branch, symbolic := strings.CutPrefix(id, "ref: ")
		if symbolic && name == "HEAD" {
			head = branch
		}
		if ok && !symbolic {
			ids[name] = id
			sha256 = len(id) == 64
		}
	}
	for _, name := range names {
		// An annotated tag is listed twice; "^{}" marks its commit.
		for _, listed := range []string{name + "^{}", name} {
			if id := ids[listed]; id != "" {
				return target{ref: name, head: head, commit: id, sha256: sha256}, nil
			}
		}
	}
	if m := commitName.FindStringSubmatch(strings.ToLower(ref)); m != nil {
		return target{commit: m[1], sha256: sha256}, nil
	}
	if m := trackingRef.FindStringSubmatch(ref); m != nil {
		if m[1] == "" || m[1] == "HEAD" {
			return g.resolve(ctx, "HEAD")
		}
		return g.resolve(ctx, "refs/heads/"+m[1])
	}
	if ref == "HEAD" {
		return target{}, errors.New("the repository has no default branch; push one, or name a ref with ?ref=")
	}
	return target{}, fmt.Errorf("the repository has no branch or tag %q; push it, or correct ?ref=", ref)
}

// download fetches as little history as the remote allows, and returns the full ID of want's commit.
func (g *git) download(ctx context.Context, want target) (string, error) {
	format, fullLength := "sha1", 40
	if want.sha256 {
		format = "sha256"
		fullLength = 64
	}
	if _, err := g.run(ctx, "init", "--quiet", "--template=", "--object-format="+format); err != nil {
		return "", err
	}
	// Submodules with relative URLs are resolved against the remote.
	if _, err := g.run(ctx, "remote", "add", "--", "origin", g.url); err != nil {
		return "", err
	}
	fetch := func(args ...string) error {
		_, err := g.run(ctx, append([]string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}, args...)...)
		return err
	}
	// Only history can expand an abbreviation or lead to an ancestor. Some servers hand out
	// no commit by ID, and a repository that is served as plain files cannot be fetched shallowly.
	name := want.commit
	everything := []string{"+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"}
	if want.ref != "" {
		name = "FETCH_HEAD"
		everything = []string{want.ref}
	}
	mayBeShallow := want.steps == "" && (want.ref != "" || len(want.commit) == fullLength)
	var err error
	if !mayBeShallow || fetch("--depth=1", "origin", cmp.Or(want.ref, want.commit)) != nil {
		err = fetch(append([]string{"origin"}, everything...)...)
	}
	if err != nil {
		return "", err
	}
	commit, err := g.run(ctx, "rev-parse", "--verify", "--quiet", name+want.steps+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%q is not exactly one commit of the repository; push it, or correct ?ref=",
			want.commit+want.steps)
	}
	return strings.TrimSpace(commit), nil
}

func (g *git) checkout(ctx context.Context, commit string) error {
	if _, err := g.run(ctx, "checkout", "--quiet", "--detach", commit); err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(g.tree, ".gitmodules")); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Not shallow: a submodule's commit is seldom a tip, and not every server hands out others.
	_, err := g.run(ctx, "submodule", "--quiet", "update", "--init", "--recursive", "--no-recommend-shallow")
	return err
}

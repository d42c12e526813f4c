package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/run"
)

// lastRef names the commit of the last fetch, which tells the remote what it need not send.
const lastRef = "refs/furrow/last"

// revision is a commit whose files are among the repository's objects.
type revision struct {
	id    string
	about run.Commit
	// shallow says that its history is missing.
	shallow bool
	merges  Merge
}

// create makes an empty working tree and a repository around the objects, as `git init` and `git remote add` would,
// but without their processes. The repository has the commit of last, if there is one.
func (g *git) create(last snapshot, sha256 bool) error {
	dir, err := os.MkdirTemp(g.dir, "tree")
	if err != nil {
		return err
	}
	g.tree = dir
	config := "[core]\nrepositoryformatversion = 0\n"
	if sha256 {
		config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	// Submodules with relative URLs are resolved against the remote.
	config += "[remote \"origin\"]\nurl = \"" + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(g.url) + "\"\n"
	files := map[string]string{"config": config, "HEAD": "ref: " + lastRef + "\n"}
	if last.Commit != "" {
		files[lastRef] = last.Commit + "\n"
	}
	if last.Shallow {
		files["shallow"] = last.Commit + "\n"
	}
	return g.inRepository(func(root *os.Root) error {
		err := errors.Join(root.MkdirAll(path.Dir(".git/"+lastRef), 0o755), root.Symlink(g.objects, ".git/objects"))
		for name, content := range files {
			err = errors.Join(err, root.WriteFile(".git/"+name, []byte(content), 0o644))
		}
		return err
	})
}

// inRepository calls f with the working tree, and with no more rights than git has.
func (g *git) inRepository(f func(*os.Root) error) error {
	return g.box.Do(func() error {
		root, err := os.OpenRoot(g.tree)
		if err != nil {
			return err
		}
		defer root.Close()
		return f(root)
	})
}

// download fetches as little as the remote allows, given that the objects of last are here.
func (g *git) download(ctx context.Context, want target, last snapshot) (revision, error) {
	if want.mayBeShallow() {
		if err := g.create(last, want.sha256); err != nil {
			return revision{}, err
		}
		if g.receive(ctx, "--depth=1", "origin", cmp.Or(want.ref, want.commit)) == nil {
			found, err := g.describe(ctx, want)
			found.shallow = true
			return found, err
		}
	}
	// Only history can expand an abbreviation or lead to an ancestor. Some servers hand out
	// no commit by ID, and a repository that is served as plain files cannot be fetched shallowly.
	if err := g.createForHistory(last, want.sha256); err != nil {
		return revision{}, err
	}
	return g.downloadHistory(ctx, want)
}

// createForHistory is create for a fetch that must not stop at a commit whose history is missing.
func (g *git) createForHistory(last snapshot, sha256 bool) error {
	if last.Shallow {
		last = snapshot{}
	}
	return g.create(last, sha256)
}

func (g *git) downloadHistory(ctx context.Context, want target) (revision, error) {
	refs := []string{"+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"}
	if want.ref != "" {
		refs = []string{want.ref}
	}
	if err := g.receive(ctx, append([]string{"origin"}, refs...)...); err != nil {
		return revision{}, err
	}
	found, err := g.describe(ctx, want)
	if err != nil || want.ref != "" {
		return found, err
	}
	// The cache may still have a commit that a force-push has taken away. A clone would not.
	holder, err := g.run(ctx, "for-each-ref", "--count=1", "--contains="+found.id, "refs/remotes", "refs/tags")
	if err == nil && holder == "" {
		err = want.missing()
	}
	return found, err
}

func (g *git) receive(ctx context.Context, args ...string) error {
	flags := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
	_, err := g.run(ctx, append(flags, args...)...)
	return err
}

// describe finds want's commit, just after it has been fetched.
func (g *git) describe(ctx context.Context, want target) (revision, error) {
	name := want.commit
	if want.ref != "" {
		name = "FETCH_HEAD"
	}
	// A commit's author chooses the length of its texts.
	const format = "--format=%H%x00%ct%x00%<(400,trunc)%an%x00%<(400,trunc)%s"
	output, err := g.run(ctx, "rev-list", "--max-count=1", "--encoding=UTF-8", format, name+want.steps+"^{commit}", "--")
	_, line, _ := strings.Cut(output, "\n")
	fields := strings.SplitN(line, "\x00", 4)
	if err != nil || len(fields) < 4 {
		return revision{}, want.missing()
	}
	about := run.Commit{Author: fields[2], Subject: fields[3]}
	if seconds, err := strconv.ParseInt(fields[1], 10, 64); err == nil {
		about.Time = time.Unix(seconds, 0)
	}
	return revision{id: fields[0], about: about.Plain()}, nil
}

func (t target) missing() error {
	return fmt.Errorf("%q is not exactly one commit of the repository; push it, or correct ?ref=", t.commit+t.steps)
}

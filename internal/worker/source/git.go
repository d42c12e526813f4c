package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
)

var abbreviatedCommit = regexp.MustCompile(`^[0-9a-f]{4,63}$`)

// target is what a source's ref stands for on the remote.
type target struct {
	// ref is a full ref name. It is empty when the source names a commit.
	ref string
	// commit is the commit's ID, abbreviated if the source's was.
	commit string
	sha256 bool
}

func fetchGit(ctx context.Context, req Request, env environment) (Result, error) {
	if req.Address.Pinned() && strings.EqualFold(req.Address.Ref, req.Known) {
		return Result{Revision: req.Known}, nil
	}
	g, err := newGit(req, env)
	if err != nil {
		return Result{}, err
	}
	defer g.close()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go limitDisk(ctx, cancel, g.dir, req.Limits.OrDefault())
	result, err := g.fetch(ctx, req)
	if err != nil && ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	return result, err
}

// limitDisk cancels a fetch that fills dir, since git has no limit of its own.
// History may take as much room again as the largest tree.
func limitDisk(ctx context.Context, cancel context.CancelCauseFunc, dir string, limits archive.Limits) {
	maxBytes, maxEntries := 2*limits.Unpacked+limits.Packed, 2*limits.Entries+10_000
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		size, entries := int64(0), 0
		_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
			if info != nil { // git renames files as it goes
				size, entries = size+info.Size(), entries+1
			}
			return ctx.Err()
		})
		if size > maxBytes || entries > maxEntries {
			cancel(fault.New(fault.TooLarge, "the repository takes more than the limit of %d bytes or %d files on disk; "+
				"name a branch or tag, which needs no history, or move the module to a smaller repository", maxBytes, maxEntries))
		}
	}
}

func (g *git) fetch(ctx context.Context, req Request) (Result, error) {
	want := target{commit: strings.ToLower(req.Address.Ref), sha256: len(req.Address.Ref) == 64}
	if !req.Address.Pinned() {
		var err error
		if want, err = g.resolve(ctx, req.Address.Ref); err != nil {
			return Result{}, err
		}
		if strings.HasPrefix(req.Known, want.commit) {
			return Result{Revision: req.Known}, nil
		}
	}
	// The ref may have moved since it was listed, so the revision is whatever arrived.
	commit, err := g.download(ctx, want)
	if err != nil {
		return Result{}, err
	}
	if commit == req.Known {
		return Result{Revision: commit}, nil
	}
	if err := g.checkout(ctx, commit); err != nil {
		return Result{}, err
	}
	packed := archive.Buffer{Limits: req.Limits}
	skip := func(_ string, d fs.DirEntry) bool { return d.Name() == ".git" }
	if err := g.box.Do(func() error { return archive.Pack(&packed, g.tree, archive.PackOptions{Skip: skip}) }); err != nil {
		return Result{}, err
	}
	if err := archive.Check(bytes.NewReader(packed.Bytes()), req.Limits); err != nil {
		return Result{}, err
	}
	return Result{Revision: commit, Archive: packed.Bytes()}, nil
}

// resolve asks the remote what ref means, in git's own order: tag, branch, then commit.
func (g *git) resolve(ctx context.Context, ref string) (target, error) {
	if ref == "" {
		ref = "HEAD"
	}
	// These flags spare a forge from listing its pull requests.
	args, names := []string{"ls-remote", "--heads", "--tags", "--", g.url}, []string{"refs/" + ref, "refs/tags/" + ref, "refs/heads/" + ref}
	if ref == "HEAD" || strings.HasPrefix(ref, "refs/") {
		args, names = []string{"ls-remote", "--", g.url, ref, ref + "^{}"}, []string{ref}
	}
	listing, err := g.run(ctx, args...)
	if err != nil {
		return target{}, err
	}
	ids, sha256 := map[string]string{}, false
	for line := range strings.Lines(listing) {
		if id, name, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
			ids[name], sha256 = id, len(id) == 64
		}
	}
	for _, name := range names {
		// An annotated tag is listed twice; "^{}" marks its commit.
		for _, listed := range []string{name + "^{}", name} {
			if id := ids[listed]; id != "" {
				return target{ref: name, commit: id, sha256: sha256}, nil
			}
		}
	}
	if commit := strings.ToLower(ref); abbreviatedCommit.MatchString(commit) {
		return target{commit: commit, sha256: sha256}, nil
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
		format, fullLength = "sha256", 64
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
	var err error
	name := want.commit
	if want.ref != "" {
		name = "FETCH_HEAD"
		// A repository served as plain files cannot be fetched shallowly.
		if err = fetch("--depth=1", "origin", want.ref); err != nil {
			err = fetch("origin", want.ref)
		}
	} else if len(name) != fullLength || fetch("--depth=1", "origin", name) != nil {
		// Only history can expand an abbreviation, and some servers hand out no commit by ID.
		err = fetch("origin", "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")
	}
	if err != nil {
		return "", err
	}
	commit, err := g.run(ctx, "rev-parse", "--verify", "--quiet", name+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%q is not exactly one commit of the repository; push it, or correct ?ref=", want.commit)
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

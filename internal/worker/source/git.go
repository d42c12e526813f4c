package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/source"
	"furrow/internal/core/tree"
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
	// branch is the one that HEAD names, if ref is HEAD.
	branch string
	// commit is the commit's ID, abbreviated if the source's was.
	commit string
	// steps lead from that commit to the one that is wanted, as in "~2".
	steps  string
	sha256 bool
	// head, if set, is to be merged into the commit.
	head *target
}

// followed returns the full name of the branch or tag that the source follows, or "".
func (t target) followed() string {
	if t.ref == "HEAD" {
		return t.branch
	}
	return t.ref
}

// mayBeShallow reports whether the commit can be found without history.
func (t target) mayBeShallow() bool {
	return t.steps == "" && (t.ref != "" || len(t.commit) == 64 || len(t.commit) == 40 && !t.sha256)
}

func fetchGit(ctx context.Context, req Request, env environment) (Result, error) {
	if req.Head == "" && req.Address.Pinned() && strings.EqualFold(req.Address.Ref, req.Known) {
		return Result{Revision: req.Known}, nil
	}
	return withClient(ctx, "git", req, env, func(ctx context.Context, client *vcsClient) (Result, error) {
		g := &git{vcsClient: client}
		if err := g.prepare(ctx, req); err != nil {
			return Result{}, err
		}
		return g.fetch(ctx, req)
	})
}

func (g *git) fetch(ctx context.Context, req Request) (Result, error) {
	want, err := g.locate(ctx, req.Address)
	if err != nil {
		return Result{}, err
	}
	if req.Head != "" {
		head, err := g.locate(ctx, source.Address{Kind: source.Git, Ref: req.Head})
		if err != nil {
			return Result{}, err
		}
		want.head = &head
		// A merge needs history, and brings in commits that nobody has accepted, so it has a cache of its own.
		req.Cache.Key += " merges"
	} else if want.steps == "" && strings.HasPrefix(req.Known, want.commit) {
		return Result{Revision: req.Known, Ref: want.followed()}, nil
	}
	return g.fetchThroughCache(ctx, req, want)
}

// fetchThroughCache tries again with an empty cache after any failure that the cache could have caused.
// So damage needs no diagnosis, and the error that users see is one that a clone would meet too.
func (g *git) fetchThroughCache(ctx context.Context, req Request, want target) (Result, error) {
	cache := req.Cache.open()
	if cache == nil {
		cache = temporaryCache(g.dir)
	}
	defer cache.close()
	last, err := cache.load()
	if err != nil {
		return Result{}, err
	}
	g.objects = cache.objects()
	if cache.lock != nil {
		g.lend(g.objects)
	}
	for {
		found, t, err := g.fetchTree(ctx, want, cache, last)
		suspect := err != nil && !fault.Is(err, fault.Conflict)
		switch {
		case err == nil && found.Revision == req.Known:
			return Result{Revision: found.Revision, Ref: found.Ref, Merge: found.Merge}, nil
		case err == nil:
			found, err = req.store(ctx, found, t)
			suspect = err != nil && g.misled.Load()
		}
		// A worker that stops is no sign of damage, but a limit may have been passed because of old objects.
		if !suspect || errors.Is(context.Cause(ctx), context.Canceled) {
			return found, err
		}
		if cache.empty() != nil || last.Commit == "" || ctx.Err() != nil || os.RemoveAll(g.tree) != nil {
			return Result{}, err
		}
		last = snapshot{}
	}
}

// fetchTree downloads what is wanted, makes its tree from that of last, and leaves it as the cache's snapshot.
func (g *git) fetchTree(
	ctx context.Context, want target, cache *objectCache, last snapshot,
) (Result, tree.Tree, error) {
	// The ref may have moved since it was listed, so the revision is whatever arrives.
	download := g.download
	if want.head != nil {
		download = g.downloadMerge
	}
	arrived, err := download(ctx, want, last)
	if err != nil {
		return Result{}, tree.Tree{}, err
	}
	t, err := g.convert(ctx, arrived.id, last)
	if err != nil {
		return Result{}, tree.Tree{}, err
	}
	// Without a snapshot the next fetch starts afresh, which only costs time.
	_ = cache.save(arrived, t)
	return Result{Revision: arrived.id, Ref: want.followed(), Commit: arrived.about, Merge: arrived.merges}, t, nil
}

// locate finds what an address's ref stands for. A full commit ID needs no question to the remote.
func (g *git) locate(ctx context.Context, address source.Address) (target, error) {
	if address.Pinned() {
		return target{commit: strings.ToLower(address.Ref), sha256: len(address.Ref) == 64}, nil
	}
	name, steps := source.CutAncestry(address.Ref)
	want, err := g.resolve(ctx, name)
	want.steps = steps
	return want, err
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
				return target{ref: name, branch: head, commit: id, sha256: sha256}, nil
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

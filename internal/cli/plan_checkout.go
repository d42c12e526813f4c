package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"furrow/internal/archive"
	"furrow/internal/core/applyset"
	"furrow/internal/protocol"
	"furrow/internal/worktree"
)

// followedCheckout uploads the whole checkout, if the paths lie in a directory that a Repository follows. The uploads
// that an apply makes would be other code than the commit's, and so would have every workspace planned.
func (s *session) followedCheckout(ctx context.Context, opts applyOptions) (*protocol.PreviewCheckout, error) {
	if opts.set != "" || opts.takeOver || opts.input.convergeType != "" {
		// These describe an apply by hand.
		return nil, nil
	}
	repo, err := s.followerOf(ctx, opts.input.paths)
	if repo == nil {
		return nil, err
	}
	dir := opts.input.paths[0]
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir = filepath.Dir(dir)
	}
	checkout, err := worktree.Holding(ctx, dir)
	if err != nil {
		return nil, err
	}
	s.note("Repository %s follows %s, so this shows what merging the whole checkout would do.",
		repo.Metadata.Name, repo.Spec.Documents)
	if applied := orZero(repo.Status).Applied; applied.Revision != "" && !checkout.Contains(ctx, applied.Revision) {
		s.note("Warning: the checkout lacks commit %s, which has been applied, so the plans also undo what it brought. "+
			"Pull or rebase to see only your own changes.", applied.Short())
	}
	packed, err := checkout.Pack(ctx)
	if err != nil {
		return nil, err
	}
	digest := archive.Digest(packed)
	err = s.upload(ctx, map[string][]byte{digest: packed})
	return &protocol.PreviewCheckout{Repository: repo.Metadata.Name, Archive: digest}, err
}

// followerOf returns the Repository whose directory holds all the paths, or nil.
func (s *session) followerOf(ctx context.Context, paths []string) (*protocol.Repository, error) {
	var sets []string
	for _, path := range paths {
		// Loading the documents reports a path that cannot be read.
		origin, _ := originOfPath(ctx, path)
		if origin.Set == origin.Local {
			return nil, nil
		}
		sets = append(sets, origin.Set)
	}
	repos, err := protocol.List[protocol.Repository](ctx, s.client, protocol.KindRepository, nil)
	for _, repo := range repos {
		outside := func(set string) bool { return !applyset.Covers(repo.Spec.ApplySet(), set) }
		if repo.Spec.Follows() && !slices.ContainsFunc(sets, outside) {
			return &repo, nil
		}
	}
	return nil, err
}

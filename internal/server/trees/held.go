package trees

import (
	"context"
	"slices"

	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/server/usecase"
)

// Knowing a digest proves nothing. So a job is told, sent and trusted to have only what is in the archives that it
// has been given. What else the organization stores is never consulted: the job sends it again, and it is dropped.

// part is an object in its role.
type part struct {
	digest    tree.Digest
	directory bool
}

func partOf(e tree.Entry) part { return part{e.Digest, e.Kind == tree.Directory} }

// search visits the entries of the archives, shallow ones first, until visit reports that it is done.
// It enters each distinct directory once.
func search(ctx context.Context, env *usecase.Env, archives []Archive, visit func(tree.Entry) (done bool)) error {
	entered := map[tree.Digest]bool{}
	for _, a := range archives {
		t := a.detached(ctx, env)
		top, err := t.Top()
		if err != nil || visit(top) {
			return err
		}
		for queue := []tree.Entry{top}; len(queue) > 0; queue = queue[1:] {
			listing, err := t.List(queue[0])
			if err != nil {
				return err
			}
			for _, e := range listing {
				if visit(e) {
					return nil
				}
				if e.Kind == tree.Directory && !entered[e.Digest] {
					entered[e.Digest] = true
					queue = append(queue, e)
				}
			}
		}
	}
	return nil
}

// Lacking returns those of the offered objects that are in none of the archives.
func Lacking(ctx context.Context, env *usecase.Env, held []Archive, offer protocol.Objects) (protocol.Objects, error) {
	lacked := map[part]bool{}
	for _, d := range offer.Listings {
		lacked[part{d, true}] = true
	}
	for _, d := range offer.Files {
		lacked[part{d, false}] = true
	}
	delete(lacked, part{tree.Empty, true})
	err := search(ctx, env, held, func(e tree.Entry) bool {
		delete(lacked, partOf(e))
		return len(lacked) == 0
	})
	return protocol.Objects{
		Listings: slices.DeleteFunc(slices.Clone(offer.Listings), func(d tree.Digest) bool { return !lacked[part{d, true}] }),
		Files:    slices.DeleteFunc(slices.Clone(offer.Files), func(d tree.Digest) bool { return !lacked[part{d, false}] }),
	}, err
}

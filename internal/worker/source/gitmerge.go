package source

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/shortlist"
	"furrow/internal/core/source"
)

// Merge names the two commits whose merge a fetch has made.
type Merge struct{ Base, Head string }

// checkHead refuses a request for a merge that could not be made, or whose head is not safe to hand to git.
func checkHead(req Request) error {
	if req.Head == "" {
		return nil
	}
	if req.Address.Kind != source.Git {
		return fault.New(fault.Invalid, "only a git source can be merged")
	}
	_, err := source.Parse(source.Address{Kind: source.Git, URL: req.Address.URL, Ref: req.Head}.String())
	return err
}

// downloadMerge fetches two commits with their history, which has their common ancestor, and merges them.
// The revision is described as its head is.
func (g *git) downloadMerge(ctx context.Context, base target, last snapshot) (revision, error) {
	head := *base.head
	if err := g.createForHistory(last, base.sha256); err != nil {
		return revision{}, err
	}
	into, err := g.downloadHistory(ctx, base)
	if err != nil {
		return revision{}, err
	}
	// With a ref at the base, the remote sends only what the head adds to it.
	if _, err := g.run(ctx, "update-ref", "refs/furrow/base", into.id); err != nil {
		return revision{}, err
	}
	if head.ref == "" && head.mayBeShallow() {
		// A fork's commit is on no branch, so it is asked for by its ID.
		head.ref = head.commit
	}
	merged, err := g.downloadHistory(ctx, head)
	if err != nil {
		return revision{}, err
	}
	merged.merges = Merge{Base: into.id, Head: merged.id}
	merged.id, err = g.merge(ctx, merged.merges)
	return merged, err
}

// merge returns a commit that merges the two. Its ID depends on nothing else, so every worker finds the same.
func (g *git) merge(ctx context.Context, parents Merge) (string, error) {
	// A repository's attributes could choose a merge driver from the worker's settings, so git is shown none.
	plain := *g.vcsClient
	plain.env = maps.Clone(g.env)
	maps.DeleteFunc(plain.env, func(name, _ string) bool { return strings.HasPrefix(name, "GIT_CONFIG") })
	plain.env["GIT_CONFIG_GLOBAL"] = os.DevNull
	plain.env["GIT_CONFIG_NOSYSTEM"] = "1"
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		plain.env["GIT_"+role+"_NAME"] = "Furrow"
		plain.env["GIT_"+role+"_EMAIL"] = "furrow@invalid"
		plain.env["GIT_"+role+"_DATE"] = "2000-01-01T00:00:00Z"
	}
	output, err := plain.run(ctx,
		"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", parents.Base, parents.Head)
	merged, conflicts, _ := strings.Cut(output, "\x00")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 && merged != "" {
		return "", conflictIn(conflicts)
	}
	if err != nil {
		return "", err
	}
	commit, err := plain.run(ctx, "commit-tree", "-m", "Merge", "-p", parents.Base, "-p", parents.Head, merged)
	return strings.TrimSpace(commit), err
}

// conflictIn is given the names of files, each of which ends in a NUL. Some conflicts between directories have none.
func conflictIn(files string) error {
	const most = 20
	var names []string
	for name := range strings.FieldsFuncSeq(files, func(r rune) bool { return r == 0 }) {
		names = append(names, strconv.Quote(name))
	}
	place := ""
	if len(names) > 0 {
		place = " in " + strings.Join(shortlist.Items(names, most), ", ")
	}
	return fault.New(fault.Conflict, "the change conflicts with its base%s; merge the base into it, and push", place)
}

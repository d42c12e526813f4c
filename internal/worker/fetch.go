package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/worker/ownsecrets"
	"furrow/internal/worker/source"
	"furrow/internal/worker/workdir"
)

const fetchTimeout = 10 * time.Minute

// fetch looks for a new revision of a source. It changes nothing, so it needs no runner and no spool.
func (j *job) fetch() {
	if err := j.start(j.wanted); refused(err) {
		return
	}
	found, err := j.fetchRevision()
	result := run.Result{
		Outcome: run.Succeeded, Revision: found.Revision, Commit: found.Commit, Subdir: found.Subdir, Ref: found.Ref,
		MergedHead: found.Merge.Head,
	}
	if err != nil && j.wanted.Err() != nil {
		result = j.stopped()
	} else if err != nil {
		result = run.Result{
			Outcome:  run.Failed,
			Message:  j.fetchMasker().Text(err.Error()),
			Terminal: fault.CodeOf(err) != "",
		}
	}
	j.report(result)
}

// fetchMasker hides the credentials that a remote, a proxy or a helper program may quote in an error.
func (j *job) fetchMasker() *mask.Masker {
	// The source's own variables must not choose files for this process to read, since it is not confined.
	secrets := ownsecrets.Find(j.worker.fetchEnviron())
	for name, value := range j.Fetch.Env {
		secrets = append(secrets, ownsecrets.InValue(name, value)...)
	}
	return mask.New(append(secrets, j.Fetch.Git.Secrets()...))
}

func (j *job) fetchRevision() (source.Result, error) {
	f := j.Fetch
	env := j.worker.fetchEnviron()
	for _, name := range slices.Sorted(maps.Keys(f.Env)) {
		env = append(env, name+"="+f.Env[name])
	}
	temp, err := workdir.PrivateDir(workdir.TempRoot(j.worker.settings.WorkRoot))
	if err != nil {
		return source.Result{}, err
	}
	ctx, cancel := context.WithTimeout(j.wanted, fetchTimeout)
	defer cancel()
	found, err := source.Fetch(ctx, source.Request{
		Address:       f.Address,
		Known:         f.Known,
		Head:          f.Head,
		Credentials:   f.Git,
		Env:           env,
		Limits:        archive.Limits{Packed: f.MaxArchive},
		Sandbox:       j.worker.settings.Sandbox,
		Temp:          temp,
		Cache:         j.sourceCache(),
		Store:         j.storeFetched,
		ProcessLimits: j.worker.settings.Limits,
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return source.Result{}, fmt.Errorf("fetch %s: no end after %s; check that the worker can reach it",
			f.Address.Origin(), fetchTimeout)
	}
	return found, err
}

func (j *job) storeFetched(ctx context.Context, fetched tree.Tree) error {
	return j.worker.retry(ctx, "upload a source", transferTimeout, func(ctx context.Context) error {
		return j.lease.PutTree(ctx, protocol.Configuration, fetched)
	})
}

// sourceCache keeps nothing for a source without an identity, which could be any organization's.
func (j *job) sourceCache() source.Cache {
	if j.Fetch.SourceID == "" {
		return source.Cache{}
	}
	return source.Cache{Dir: filepath.Join(j.worker.settings.DataDir, "sources"), Key: j.Fetch.SourceID}
}

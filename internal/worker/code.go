package worker

import (
	"context"
	"io"
	"path/filepath"

	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/spool"
)

func (w *worker) openCheckouts() *checkout.Pool {
	return checkout.Open(checkout.Options{
		WorkRoot: w.settings.WorkRoot,
		CacheDir: filepath.Join(w.settings.DataDir, "code"),
		Limit:    w.CodeCache,
		Log:      w.Log,
	})
}

// takeCheckout returns a checkout of one of the job's trees.
func (j *job) takeCheckout(ctx context.Context, name protocol.Artifact) (*checkout.Checkout, error) {
	root, given := j.Trees[name]
	if !given && j.Kind == protocol.JobApply {
		// A plan of an earlier release holds its whole tree. The runner refuses any other.
		root = tree.Empty
	} else if !given {
		return nil, fault.New(fault.NotFound, "the server no longer has the job's %s", name)
	}
	fetch := func(ctx context.Context, wanted []tree.Digest, receive func(tree.Digest, io.Reader) error) error {
		return j.transfer(ctx, "download code", func(ctx context.Context) error {
			return j.lease.GetObjects(ctx, name, wanted, func(d tree.Digest, content io.Reader) error {
				if err := store(content, func(r io.Reader) error { return receive(d, r) }); err != nil {
					return err
				}
				// Another try asks only for the rest.
				wanted = wanted[1:]
				return nil
			})
		})
	}
	return j.worker.checkouts.Take(ctx, checkout.Code{Org: j.OrgID, Root: root, Uploaded: j.uploaded(name), Fetch: fetch})
}

// uploaded reports whether one of the job's trees may have come from someone's disk. Only fetched code has a revision.
func (j *job) uploaded(name protocol.Artifact) bool {
	switch {
	case name != protocol.Configuration:
		return name != protocol.Modules
	case j.Replay != nil:
		return j.Replay.Inputs.Revision == ""
	}
	return j.Run.Inputs.Revision == ""
}

// lendCode gives the job's runner a checkout of each tree that it needs.
func (j *job) lendCode(s *spool.Spool) error {
	var names []protocol.Artifact
	if j.Kind != protocol.JobMigrate {
		names = append(names, protocol.Configuration)
	}
	if j.Kind == protocol.JobPlan && j.Run.ReadsNewerCode() {
		names = append(names, protocol.NewerCode)
	}
	if _, kept := j.Trees[protocol.Modules]; kept && j.Kind == protocol.JobPlan {
		names = append(names, protocol.Modules)
	}
	for _, name := range names {
		taken, err := j.takeCheckout(j.wanted, name)
		if err != nil {
			return err
		}
		j.lent = append(j.lent, taken)
		if name == protocol.Configuration {
			if err := j.dateAfterWrittenFiles(s, taken); err != nil {
				return err
			}
		}
		if err := taken.Lend(s.Index(name)); err != nil {
			return err
		}
	}
	return nil
}

// returnCode comes once the runner is done with the job, or if there will be no runner.
func (j *job) returnCode() {
	for _, taken := range j.lent {
		taken.Return()
	}
	j.lent = nil
}

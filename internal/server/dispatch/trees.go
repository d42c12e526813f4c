package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"furrow/internal/archive"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/results"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// givenTrees are the archives that a job may read, and need not send again.
type givenTrees struct {
	orgID    string
	archives map[protocol.Artifact]string
}

// treesIn is the one list of the trees that a job with these inputs is given.
func treesIn(orgID string, in run.Inputs) givenTrees {
	return givenTrees{orgID, map[protocol.Artifact]string{
		protocol.Configuration: in.Archive,
		protocol.NewerCode:     ptr.Deref(in.Newer, run.Code{}).Archive,
		protocol.Modules:       in.Modules.Tree,
	}}
}

func treesOf(tx *store.Tx, job *store.Job) (givenTrees, error) {
	if job.Kind == protocol.JobFetch {
		src, err := tx.Source(job.SubjectID)
		if err != nil {
			return givenTrees{}, fmt.Errorf("read the source: %w", err)
		}
		if src.Refetch {
			return givenTrees{orgID: src.OrgID}, nil
		}
		return treesIn(src.OrgID, run.Inputs{Archive: cmp.Or(src.Archive, src.Merge.BaseArchive)}), nil
	}
	ws, err := tx.Workspace(job.WorkspaceID)
	if err != nil {
		return givenTrees{}, fmt.Errorf("find the job's organization: %w", err)
	}
	inputs := blob.RunInputs(job.SubjectID)
	if job.Kind == protocol.JobReplay {
		inputs = blob.ReplayInputs(job.TraceID)
	}
	in, err := usecase.Optional(inputs.Get(tx))
	return treesIn(ws.OrgID, in), err
}

// find reads the archives. One that has been deleted is left out, and the worker reports that it lacks it.
func (g givenTrees) find(tx *store.Tx) (map[protocol.Artifact]trees.Archive, error) {
	found := map[protocol.Artifact]trees.Archive{}
	for name, archive := range g.archives {
		if archive == "" {
			continue
		}
		stored, err := trees.Find(tx, g.orgID, archive)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read the job's %s: %w", name, err)
		}
		found[name] = stored
	}
	return found, nil
}

// describeTrees sets the Trees of a job that is otherwise described, and their owner.
func describeTrees(tx *store.Tx, job *store.Job, claimed *protocol.Job) error {
	var given givenTrees
	var err error
	if claimed.Replay != nil {
		// Replays are many, so they do not read their inputs twice.
		given = treesIn(claimed.Replay.OrgID, claimed.Replay.Inputs)
	} else {
		given, err = treesOf(tx, job)
	}
	if err != nil {
		return err
	}
	found, err := given.find(tx)
	claimed.OrgID = given.orgID
	claimed.Trees = map[protocol.Artifact]tree.Digest{}
	for name, stored := range found {
		claimed.Trees[name] = stored.Root
	}
	return err
}

// treeHolder is a leased job, with the trees that it has been given.
type treeHolder struct {
	job   *store.Job
	orgID string
	held  map[protocol.Artifact]trees.Archive
}

func (s *Service) treeHolder(ctx context.Context, l Lease) (treeHolder, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (treeHolder, error) {
		job, err := l.find(tx.Job)
		if err != nil {
			return treeHolder{}, err
		}
		given, err := treesOf(tx, job)
		if err != nil {
			return treeHolder{}, err
		}
		held, err := given.find(tx)
		return treeHolder{job, given.orgID, held}, err
	})
}

func (h treeHolder) archives() []trees.Archive { return slices.Collect(maps.Values(h.held)) }

// GetObjects returns the function that streams some objects of a tree that the job has been given.
func (s *Service) GetObjects(
	ctx context.Context, l Lease, name protocol.Artifact, want []tree.Digest,
) (func(io.Writer) error, error) {
	holder, err := s.treeHolder(ctx, l)
	if err != nil {
		return nil, err
	}
	stored, given := holder.held[name]
	if !given {
		return nil, authz.NameNotFound(store.ErrNotFound, "input %q", name)
	}
	return stored.Send(ctx, s.Env, want)
}

// Lacking returns those of the offered objects that the job must send with PutTree.
func (s *Service) Lacking(ctx context.Context, l Lease, offer protocol.Objects) (protocol.Objects, error) {
	holder, err := s.treeHolder(ctx, l)
	if err != nil {
		return protocol.Objects{}, err
	}
	return trees.Lacking(ctx, s.Env, holder.archives(), offer)
}

// PutTree stores a tree as one of a job's products: the code of a fetch, or the modules of a plan.
func (s *Service) PutTree(ctx context.Context, l Lease, name protocol.Artifact, body io.Reader) error {
	holder, err := s.treeHolder(ctx, l)
	if err != nil {
		return err
	}
	from := trees.Sender{OrgID: holder.orgID, Held: holder.archives(), Admit: func(tx *store.Tx) error {
		_, err := l.find(tx.Job)
		return err
	}}
	switch {
	case holder.job.Kind == protocol.JobFetch && name == protocol.Configuration:
		from.Rules = archive.UnpackOptions{Limits: s.ArchiveLimits()}
	case holder.job.Kind == protocol.JobPlan && name == protocol.Modules:
		from.Rules = archive.UnpackOptions{Limits: archive.Limits{Packed: protocol.MaxArtifact}, OutsideLinks: true}
	default:
		return results.NotPartOf(holder.job, string(name))
	}
	upload, err := trees.Receive(ctx, s.Env, from, body)
	if err != nil {
		return err
	}
	return s.withJob(ctx, l, func(tx *store.Tx, job *store.Job) error {
		if job.Kind == protocol.JobFetch {
			return keepFetched(tx, job, upload)
		}
		if err := upload.Keep(tx); err != nil {
			return fmt.Errorf("keep the %s: %w", name, err)
		}
		return trees.Output(job.SubjectID, name).Put(tx, upload.Name)
	})
}

package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/results"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

func phaseOf(job *store.Job) run.Phase {
	if job.Kind == protocol.JobPlan {
		return run.PlanPhase
	}
	return run.ApplyPhase
}

// AppendLog stores the bytes at an offset of a job's log, and skips those that it already has.
func (s *Service) AppendLog(ctx context.Context, l Lease, offset int64, data []byte) error {
	return s.withJob(ctx, l, func(tx *store.Tx, job *store.Job) error {
		if !job.ForRun() {
			return results.NotPartOf(job, "a log")
		}
		size, err := tx.LogSize(job.SubjectID, phaseOf(job))
		if err != nil {
			return fmt.Errorf("read the log's size: %w", err)
		}
		have := size - job.LogBase - offset
		if offset < 0 || have < 0 {
			return fault.New(fault.Conflict, "the log has %d bytes, so it cannot go on at %d", size-job.LogBase, offset)
		}
		if offset+int64(len(data)) > run.MaxLog {
			return fault.New(fault.TooLarge, "the log is larger than the limit of %d MiB", run.MaxLog>>20)
		}
		return tx.AppendLog(job.SubjectID, phaseOf(job), data[min(have, int64(len(data))):])
	})
}

// Upload stores one of a job's products.
func (s *Service) Upload(ctx context.Context, l Lease, name protocol.Artifact, body io.Reader) error {
	checkLease := func() error {
		_, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (*store.Job, error) { return l.find(tx.Job) })
		return err
	}
	switch name {
	case protocol.State, protocol.ErroredState:
		return s.uploadState(ctx, l, name, body)
	default:
		return blob.Put(ctx, s.Env, body, checkLease, func(upload *blob.Upload) error {
			return s.withJob(ctx, l, func(tx *store.Tx, job *store.Job) error {
				if name == protocol.WrittenFiles {
					return keepWrittenFiles(tx, job, upload)
				}
				return keepPlanArtifact(tx, job, name, upload)
			})
		})
	}
}

func keepPlanArtifact(tx *store.Tx, job *store.Job, name protocol.Artifact, upload *blob.Upload) error {
	ofPlans := []protocol.Artifact{
		protocol.PlanArchive, protocol.PlanJSON, protocol.RenderedPlan, protocol.WholeDiff, protocol.Trace,
	}
	if job.Kind != protocol.JobPlan || !slices.Contains(ofPlans, name) {
		return results.NotPartOf(job, string(name))
	}
	return upload.KeepAs(tx, blob.Artifact(job.SubjectID, name))
}

// uploadState does not stream, since a state is parsed whole.
func (s *Service) uploadState(ctx context.Context, l Lease, name protocol.Artifact, body io.Reader) error {
	data, err := io.ReadAll(body)
	if err != nil {
		return fmt.Errorf("read the state: %w", err)
	}
	file, err := lifecycle.ParseState(data)
	if err != nil {
		return err
	}
	err = s.changeJob(ctx, l.find, func(_ *store.Tx, job *store.Job) error { return results.NotPartOf(job, "state") },
		func(wtx *lifecycle.WorkspaceTx, job *store.Job) error { return results.TakeState(wtx, job, name, file) })
	if store.IsDamage(err) {
		return s.takeStateDespiteDamage(ctx, l, name, file)
	}
	return err
}

// takeStateDespiteDamage keeps an apply's state although a Secret, say, can no longer be read.
func (s *Service) takeStateDespiteDamage(
	ctx context.Context, l Lease, name protocol.Artifact, file lifecycle.StateFile,
) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		var ws *workspace.Workspace
		job, err := l.find(func(id string) (job *store.Job, err error) {
			job, ws, err = tx.LockJobAndWorkspace(id)
			return job, err
		})
		if err != nil {
			return err
		}
		return lifecycle.WithoutInputs(s.Env, tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			return results.TakeState(wtx, job, name, file)
		})
	})
}

// Finish ends a job.
func (s *Service) Finish(ctx context.Context, l Lease, res run.Result) error {
	if err := fault.OneOf(
		cmp.Or(res.Outcome, "none"), run.Succeeded, run.Failed, run.Interrupted, run.Lost, run.Abandoned,
	); err != nil {
		return err
	}
	return s.changeJob(ctx, l.find,
		func(tx *store.Tx, job *store.Job) error { return s.finishFetch(tx, job, res) },
		func(wtx *lifecycle.WorkspaceTx, job *store.Job) error { return results.FinishJob(wtx, job, res) })
}

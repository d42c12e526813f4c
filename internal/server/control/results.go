package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

func phaseOf(job *store.Job) run.Phase {
	if job.Kind == protocol.JobPlan {
		return run.PlanPhase
	}
	return run.ApplyPhase
}

func notPartOf(job *store.Job, what string) error {
	return fault.New(fault.Invalid, "a %s job that is %s cannot send %s", job.Kind, job.Status, what)
}

// AppendLog stores the bytes at an offset of a job's log, and skips those that it already has.
func (s *Service) AppendLog(ctx context.Context, l Lease, offset int64, data []byte) error {
	return s.withJob(ctx, l, func(tx *store.Tx, job *store.Job) error {
		if !job.ForRun() {
			return notPartOf(job, "a log")
		}
		size, err := tx.LogSize(job.SubjectID, phaseOf(job))
		if err != nil {
			return err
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
func (s *Service) Upload(ctx context.Context, l Lease, name protocol.Artifact, data []byte) error {
	switch name {
	case protocol.State, protocol.ErroredState:
		file, err := parseState(data)
		if err != nil {
			return err
		}
		err = s.changeJob(ctx, l.find, func(_ *store.Tx, job *store.Job) error { return notPartOf(job, "state") },
			func(u *unit, job *store.Job) error { return u.takeState(job, name, file) })
		if store.IsDamage(err) {
			return s.takeStateDespiteDamage(ctx, l, name, file)
		}
		return err
	case protocol.Configuration:
		if err := s.checkArchive(data); err != nil {
			return err
		}
	}
	return s.withJob(ctx, l, func(tx *store.Tx, job *store.Job) error {
		switch {
		case job.Kind == protocol.JobFetch && name == protocol.Configuration:
			return keepFetched(tx, job, data)
		case job.Kind == protocol.JobPlan && slices.Contains([]protocol.Artifact{protocol.PlanArchive, protocol.PlanJSON, protocol.RenderedPlan, protocol.WholeDiff, protocol.Trace}, name):
			return tx.PutBlob(artifactBlob(job.SubjectID, name), data)
		}
		return notPartOf(job, string(name))
	})
}

// takeStateDespiteDamage keeps an apply's state although a Secret, say, can no longer be read.
func (s *Service) takeStateDespiteDamage(ctx context.Context, l Lease, name protocol.Artifact, file stateFile) error {
	return s.store.Update(ctx, func(tx *store.Tx) error {
		var ws *workspace.Workspace
		job, err := l.find(func(id string) (job *store.Job, err error) {
			job, ws, err = tx.LockJobAndWorkspace(id)
			return job, err
		})
		if err != nil {
			return err
		}
		return s.withoutInputs(tx, ws, func(u *unit) error { return u.takeState(job, name, file) })
	})
}

// takeState stores a state that a worker sent. Whatever keeps it from becoming current, it is kept.
func (u *unit) takeState(job *store.Job, name protocol.Artifact, file stateFile) error {
	if job.Kind == protocol.JobPlan || job.Status == store.JobClaimed {
		return notPartOf(job, "state")
	}
	v := u.newVersion(job.SubjectID, job.Worker)
	v.Describe(file.raw, file.summary)
	newest, err := u.tx.StateVersions(u.ws.ID, store.Window{Limit: 1})
	if err != nil || len(newest) > 0 && newest[0].MD5 == v.MD5 && newest[0].RunID == v.RunID {
		return err
	}
	current, err := currentVersion(u.tx, u.ws)
	switch {
	case err != nil || current != nil && current.MD5 == v.MD5:
		return err
	case name == protocol.ErroredState:
		v.PutAside("the engine could not write this to " + u.ws.State.Pinned.String())
	case job.Status == store.JobRevoked:
		v.PutAside("it came after its run's hold was released")
	case current != nil && v.Lineage != current.Lineage:
		return v.Follows(current)
	case current != nil && v.Serial < current.Serial:
		v.PutAside("it came after a later one")
	default:
		return u.makeCurrent(v, file)
	}
	return u.keepState(v, file)
}

// Finish ends a job.
func (s *Service) Finish(ctx context.Context, l Lease, res run.Result) error {
	if err := fault.OneOf(cmp.Or(res.Outcome, "none"), run.Succeeded, run.Failed, run.Interrupted, run.Lost, run.Abandoned); err != nil {
		return err
	}
	return s.changeJob(ctx, l.find,
		func(tx *store.Tx, job *store.Job) error { return s.finishFetch(tx, job, res) },
		func(u *unit, job *store.Job) error { return u.finishJob(job, res) })
}

const preemptedNote = "This plan was stopped to free a slot for another project or for an apply. " +
	"It begins again in its turn, and may then keep its slot for twice as long."

// maxPlanTries keeps a plan that brings its workers down from doing so for ever.
const maxPlanTries = 5

func (u *unit) finishJob(job *store.Job, res run.Result) error {
	if job.Status == store.JobRevoked {
		return u.tx.DeleteJob(job.ID)
	}
	if job.Kind == protocol.JobReplay {
		return u.finishReplay(job, res)
	}
	r := u.openRun(job.SubjectID)
	if job.Status != store.JobClaimed {
		u.logged = res.Message
	} else {
		if res.Outcome != run.Failed {
			return u.queueJob(r)
		}
		// The worker could not even prepare the job. Nothing was changed, so it fails like any other.
		if err := r.Start(job.Worker, u.Now); err != nil {
			return err
		}
	}
	in, err := inputsOf(r.ID).Get(u.tx)
	if err != nil {
		return err
	}
	if job.Kind == protocol.JobPlan {
		if err := u.afterLook(r, &in, &res); err != nil {
			return err
		}
	}
	var outputs state.Outputs
	switch {
	case job.Kind == protocol.JobTest:
		err = u.afterTests(r, res.Suspects)
	case job.Kind != protocol.JobPlan:
		outputs, err = u.afterApply(r, in, &res)
	case res.Outcome == run.Succeeded && res.Plan != nil:
		if err = u.afterPlan(r, in, &res); err == nil && !r.Managed() && !res.Plan.HasChanges {
			outputs, err = u.afterEmptyPlan(r, in)
		}
	case job.Preempted && !r.CancelRequested:
		res = run.Result{Outcome: run.Abandoned}
		err = u.tx.AppendNote(r.ID, run.PlanPhase, preemptedNote)
	case res.Outcome != run.Failed && r.Times(run.Planning) >= maxPlanTries:
		res = run.Result{Outcome: run.Failed, Message: fmt.Sprintf("The plan lost its worker %d times.", maxPlanTries)}
	}
	if err != nil {
		return err
	}
	if err := u.prepareReport(r, in, res); err != nil {
		return err
	}
	if err := u.Finish(r, res, outputs); err != nil {
		return err
	}
	u.excuseContention(r, res)
	if u.ws.Hold == nil || u.ws.Hold.RunID != r.ID {
		return nil
	}
	return u.tx.AppendNote(r.ID, run.ApplyPhase, "The workspace is held. Run `furrow recover "+u.ws.Name+"`.")
}

func (u *unit) afterPlan(r *run.Run, in run.Inputs, res *run.Result) error {
	if err := keepChanges(u.tx, r.ID, res.Plan); err != nil {
		return err
	}
	if r.Operation == run.OpCheck {
		return errors.Join(u.noteSeen(res), u.afterCheck(r, in, res))
	}
	if err := u.judgePlan(r, in, res); err != nil {
		return err
	}
	u.judgeDestroy(r, in, res)
	// The apply, and later checks and destroys, must use just what this plan used.
	in.Engine, in.LockFile = res.Engine, res.LockFile
	if err := inputsOf(r.ID).Put(u.tx, in); err != nil {
		return err
	}
	var changed []string
	for _, change := range res.Plan.Changes {
		if name, ok := strings.CutPrefix(change.Address, run.OutputPrefix); ok {
			changed = append(changed, name)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return u.noteAffected(r, changed)
}

// afterEmptyPlan returns the outputs to publish after a person's plan that changes nothing.
// If that was to be applied, it stands for an apply.
func (u *unit) afterEmptyPlan(r *run.Run, in run.Inputs) (state.Outputs, error) {
	if r.Mode == run.Writing {
		if err := errors.Join(u.acceptEvidence(r), u.noteNullOutputs(r)); err != nil {
			return nil, err
		}
	}
	return u.latestOutputs(in)
}

// afterApply records where an apply or migration left the state, and returns the outputs to publish.
func (u *unit) afterApply(r *run.Run, in run.Inputs, res *run.Result) (state.Outputs, error) {
	if res.Outcome == run.Succeeded && res.State == nil && !in.Backend.Hosted() {
		res.Outcome, res.Message = run.Failed, "The apply ended, but its state could not be read back from "+in.Backend.String()+"."
	}
	if r.Operation == run.OpMigrate {
		if res.Outcome != run.Succeeded {
			return nil, nil
		}
		return nil, u.afterMigration(r, in.Backend, res)
	}
	if err := u.afterOwnApply(r, in, res); err != nil {
		return nil, err
	}
	if err := u.noteScripts(r, in, *res); err != nil {
		return nil, err
	}
	if res.Outcome == run.Lost && !in.Backend.Hosted() {
		u.ws.State.Empty = false
	}
	if res.Outcome == run.Succeeded {
		summary, err := latestSummary(u.tx, u.ws)
		if err := errors.Join(err, u.noteNullOutputs(r)); err != nil {
			return nil, err
		}
		res.Assertions = state.TidyAssertions(summary.Assertions, mask.New(slices.Concat(in.Secrets, in.FormerSecrets)).Text)
	}
	return u.latestOutputs(in)
}

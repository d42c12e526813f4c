package control

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/queue"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// Ref names a workspace, by ID or else by organization and name.
type Ref struct {
	Org, Name, ID string
	// OrFormer also finds a workspace that had the name until it was renamed.
	OrFormer bool
}

func findOrg(tx *store.Tx, name string) (store.Organization, error) {
	org, err := tx.OrganizationByName(name)
	return org, named(err, "organization %q", name)
}

// find reads the workspace with read, which may lock it. A removed workspace is not found.
func (ref Ref) find(tx *store.Tx, read func(id string) (*workspace.Workspace, error)) (*workspace.Workspace, error) {
	id := ref.ID
	if id == "" {
		org, err := findOrg(tx, ref.Org)
		if err != nil {
			return nil, err
		}
		if id, err = ref.workspaceID(tx, org.ID); err != nil {
			return nil, named(err, "workspace %q", ref.Name)
		}
	}
	ws, err := read(id)
	if err == nil && ws.Removed {
		err = store.ErrNotFound
	}
	return ws, named(err, "workspace %q", ref.Name+ref.ID)
}

// read checks the caller's right, and reads something of a workspace.
func read[T any](ctx context.Context, s *Service, c access.Caller, ref Ref, fn func(*store.Tx, *workspace.Workspace) (T, error)) (T, error) {
	return readAs(ctx, s, c, access.Read, ref, fn)
}

// change checks the caller's right, locks the workspace, lets fn change it, and reconciles it.
// So a workspace's status always agrees with its runs, and no step waits for the loop.
func (s *Service) change(ctx context.Context, c access.Caller, right access.Right, ref Ref, fn func(*unit) error) error {
	return s.store.Update(ctx, func(tx *store.Tx) error {
		ws, err := ref.findFor(tx, c, right, tx.LockWorkspace)
		if err != nil {
			return err
		}
		return s.with(tx, ws, fn)
	})
}

// with is change for a workspace that is already locked. fn may be nil.
func (s *Service) with(tx *store.Tx, ws *workspace.Workspace, fn func(*unit) error) error {
	if err := tx.ExpectReconcile(ws); err != nil {
		return err
	}
	runs, err := tx.OpenRuns(ws.ID)
	if err != nil {
		return err
	}
	u := &unit{s: s, tx: tx, ws: ws, Keeper: reconcile.Keeper{Facts: reconcile.Facts{Workspace: ws, Runs: runs, FullPlanInterval: s.FullPlanInterval}, Now: s.Now()}}
	u.remember()
	if ws.Status.Phase == "" {
		if err := u.inheritPause(); err != nil {
			return err
		}
	}
	if err := u.loadMaterials(); err != nil {
		return err
	}
	if fn != nil {
		if err := fn(u); err != nil {
			return err
		}
	}
	return u.settle()
}

// unit is one locked workspace within one transaction.
type unit struct {
	reconcile.Keeper
	s  *Service
	tx *store.Tx
	ws *workspace.Workspace

	materials resolve.Materials
	// checkLimits are the IDs of its profiles that cap checks.
	checkLimits []string
	links       []store.Link
	// setsOf is the project for which the variable sets were read.
	setsOf string
	// desired are the inputs that Fingerprint stands for.
	desired run.Inputs

	// logged is a worker's message, which is in its log already. The server tells any other itself.
	logged string
	// tracked are the runs that may have changed, with what was last stored of each.
	tracked []trackedRun
	// seen and outputs are what other workspaces last knew of this one.
	seen    reconcile.Neighbour
	outputs state.Outputs
	// replayID and traces are the workspace's replay and traces, as last stored.
	replayID string
	traces   []string
}

type trackedRun struct {
	run    *run.Run
	stored run.Run
}

func (u *unit) remember() {
	u.seen, u.outputs, u.tracked = reconcile.AsNeighbour(u.ws), u.ws.OutputsForDependents(), nil
	u.replayID, u.traces = u.ws.Checks.Current.ReplayID(), u.ws.Checks.Traces()
	for _, r := range u.Runs {
		u.tracked = append(u.tracked, trackedRun{r, *r})
	}
}

// openRun returns the open run with the ID, or nil.
func (u *unit) openRun(id string) *run.Run {
	if i := slices.IndexFunc(u.Runs, func(r *run.Run) bool { return r.ID == id }); i >= 0 {
		return u.Runs[i]
	}
	return nil
}

// addRun gives the workspace a run that a person asked for.
func (u *unit) addRun(r *run.Run, in run.Inputs, by string) error {
	if err := u.useArchive(in.Archive); err != nil {
		return err
	}
	r.WorkspaceID, r.Generation, r.Flow = u.ws.ID, u.ws.Generation, u.Flow
	if err := u.loadRules(); err != nil {
		return err
	}
	u.Add(r, by)
	return u.snapshot(r, in)
}

func (u *unit) snapshot(r *run.Run, in run.Inputs) error {
	r.Revision, r.Engine = in.Revision, in.Engine
	u.tracked = append(u.tracked, trackedRun{run: r})
	var err error
	if in.FormerSecrets, err = u.formerSecrets(in); err != nil {
		return err
	}
	if u.Repeats(r) == "" {
		if in.Context, err = u.describeContext(r, in.Context); err != nil {
			return err
		}
	}
	return inputsOf(r.ID).Put(u.tx, in)
}

// settle reconciles the workspace and stores all that has changed.
func (u *unit) settle() error {
	if !u.ws.Removed {
		if err := noteLateSecrets(u); err != nil {
			return err
		}
		if err := u.advance(); err != nil {
			return err
		}
	}
	for _, t := range u.tracked {
		if err := u.saveRun(t.run, &t.stored); err != nil {
			return err
		}
	}
	for _, save := range []func() error{u.saveReplay, u.saveWorkspace, u.queueEvents, u.fireTriggers} {
		if err := save(); err != nil {
			return err
		}
	}
	u.count()
	u.Started, u.Events, u.Checked, u.BlindSpots = nil, nil, nil, 0
	u.remember()
	return nil
}

func (u *unit) advance() error {
	if err := u.loadFacts(); err != nil {
		return err
	}
	if u.NeedsRules() {
		if err := u.loadRules(); err != nil {
			return err
		}
	}
	if err := u.Advance(); err != nil {
		return err
	}
	if u.Obstacle != nil && u.Obstacle.Busy && (u.ws.DueAt.IsZero() || u.ws.DueAt.Sub(u.Now) > time.Minute) && !u.ws.Removed {
		// The fetch wakes its users, unless its source was dropped just as this one took it up.
		u.ws.DueAt = u.Now.Add(time.Minute)
	}
	for _, r := range u.Started {
		in := u.desired
		if earlier := u.Repeats(r); earlier != "" {
			var err error
			if in, err = u.reuse(earlier); err != nil {
				return err
			}
		}
		if err := u.snapshot(r, in); err != nil {
			return err
		}
	}
	return nil
}

// saveRun stores a changed run, and keeps its job, log and blobs in step with its status.
func (u *unit) saveRun(r, stored *run.Run) error {
	if reflect.DeepEqual(r, stored) {
		return nil
	}
	if err := u.tx.SaveRun(r); err != nil {
		return err
	}
	if err := saveStages(u.tx, r, stored); err != nil || len(r.Timeline) == len(stored.Timeline) {
		return err
	}
	if _, queued := r.Queued(); queued {
		return u.queueJob(r)
	}
	if r.Status == run.Planning || r.Status == run.Applying {
		return nil
	}
	if err := u.dropJob(r.ID); err != nil || !r.Done() {
		return err
	}
	u.countEnd(r)
	if r.Message != "" && r.Message != u.logged {
		if err := u.tx.AppendNote(r.ID, stored.OpenPhase(), r.Message); err != nil {
			return err
		}
	}
	if r.Encrypted || u.ws.State.HostedEncrypted() {
		// The plan's JSON holds the whole state in clear, and policies have no more need of it.
		if err := u.tx.DeleteBlob(artifactBlob(r.ID, protocol.PlanJSON)); err != nil {
			return err
		}
	}
	if r.Operation == run.OpCheck {
		if err := errors.Join(u.tx.DeleteBlob(store.Blob(inputsOf(r.ID))), u.dropTrace(r.ID)); err != nil {
			return err
		}
		return u.tx.TrimChecks(u.ws.ID, reconcile.HistoryLength)
	}
	return errors.Join(u.tx.DeleteBlob(artifactBlob(r.ID, protocol.PlanArchive)), u.tx.DeleteBlob(store.Blob(evidenceOf(r.ID))))
}

func (u *unit) dropJob(subjectID string) error {
	if len(u.checkLimits) > 0 {
		// Another check may have been waiting for its place.
		u.tx.WakeWorker(u.ws.PoolID)
	}
	return u.tx.DropJob(subjectID)
}

func (u *unit) queueJob(r *run.Run) error {
	phase, _ := r.Queued()
	job := store.Job{
		Kind: protocol.JobKind(phase), SubjectID: r.ID, WorkspaceID: u.ws.ID, Pool: r.Pool, Priority: queue.Background,
		Project: u.ws.ProjectID, Work: workOf(r, phase),
	}
	since := r.CreatedAt()
	if r.Mode == run.Speculative && r.Reached(run.Planning) {
		// It has had a turn, and may well hang again, so its project's other plans go first.
		job.EarlierTries, since = r.Times(run.Planning), u.Now
	}
	var limits []string
	switch {
	case r.Operation == run.OpMigrate:
		job.Kind, job.Priority = protocol.JobMigrate, queue.ForPerson
	case r.Operation == run.OpTest:
		job.Kind, job.Priority = protocol.JobTest, queue.ForPerson
	case !r.Managed():
		job.Priority = queue.ForPerson
	case r.Operation == run.OpCheck:
		job.Priority, limits = u.checkPriority()
	}
	var err error
	if job.LogBase, err = u.tx.LogSize(r.ID, phase); err != nil {
		return err
	}
	return u.tx.QueueJob(job, since, limits)
}

// saveWorkspace stores the workspace, and wakes those whom its change concerns.
func (u *unit) saveWorkspace() error {
	ws, tx := u.ws, u.tx
	links, before := u.allLinks(), ws.LinkDigest
	ws.LinkDigest = store.DigestLinks(links)
	err := tx.SaveWorkspace(ws)
	if err == nil && ws.Removed {
		err = errors.Join(u.releaseNames(), u.finishPrunes())
	}
	var dropped []store.Link
	if err == nil && ws.LinkDigest != before {
		dropped, err = tx.SetLinks(ws, links)
	}
	if err != nil {
		return err
	}
	if err := releaseSources(tx, ws.OrgID, dropped, u.Now); err != nil {
		return err
	}
	var upstreams []string
	for _, link := range dropped {
		if link.Kind == store.ToWorkspace {
			upstreams = append(upstreams, link.Name)
		}
	}
	self := store.Link{Kind: store.ToWorkspace, Name: ws.Name}
	news := reconcile.NewsOf(u.seen, reconcile.AsNeighbour(ws), !reflect.DeepEqual(u.outputs, ws.OutputsForDependents()))
	if news.Invalidate {
		err = tx.Invalidate(ws.OrgID, self, u.Now)
	} else if news.Wake {
		err = tx.WakeUsers(ws.OrgID, self, u.Now)
	}
	if err != nil {
		return err
	}
	if news.Wake {
		upstreams = append(upstreams, ws.Upstreams()...)
	}
	return tx.WakeDeleting(ws.OrgID, upstreams, u.Now)
}

func (u *unit) allLinks() []store.Link {
	if u.ws.Removed {
		return nil
	}
	links := slices.Concat(consumerLinks(u.ws.Spec), namingLinks(u.ws), u.stalledLinks(), u.links)
	if key := u.ws.WantedPool(); key != "" {
		links = append(links, store.Link{Kind: store.ToPool, Name: key})
	}
	for _, name := range u.ws.Upstreams() {
		links = append(links, store.Link{Kind: store.ToWorkspace, Name: name})
	}
	return links
}

// releaseNames frees what a removed workspace held: its state location, and a stack that waits for it.
func (u *unit) releaseNames() error {
	if err := u.tx.RecordOrphan(u.ws); err != nil {
		return err
	}
	if err := u.tx.ClaimLocation(u.ws.ID, ""); err != nil || u.ws.Stack == "" {
		return err
	}
	stack, err := optional(u.tx.LockDocument(u.ws.OrgID, protocol.KindStack, u.ws.Stack))
	if err != nil || stack == nil || !stack.Deleting {
		return err
	}
	return removeStackIfEmpty(u.tx, stack)
}

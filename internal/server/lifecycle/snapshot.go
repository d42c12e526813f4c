package lifecycle

import (
	"encoding/json"
	"fmt"

	"furrow/internal/core/ptr"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/usecase"
)

// LoadInputs reads the pool, Profiles, Secrets, variables and upstreams that the workspace uses.
// A use case that changes any of those calls it again.
func (wtx *WorkspaceTx) LoadInputs() error {
	loaded, err := inputs.Load(wtx.Tx, wtx.Workspace)
	if err != nil {
		return err
	}
	wtx.Sources = loaded.Sources
	wtx.inputLinks = loaded.Links
	wtx.checkLimits = loaded.CheckLimits
	wtx.inputsProject = wtx.Workspace.ProjectID
	wtx.Workspace.DefaultProfiles = loaded.DefaultProfiles
	wtx.Workspace.OutputLoans = loaded.OutputLoans
	wtx.usePool(loaded.PoolID)
	wtx.Upstreams = loaded.Upstreams
	wtx.Sync = wtx.Sources.Sync()
	wtx.MaxAttempts = wtx.Sources.MaxAttempts()
	wtx.UpstreamValuesHash = wtx.Env.Store.Fingerprint("flow", wtx.Sources.UpstreamValuesHash())
	return nil
}

// followMove catches up with a use case that has given the workspace another pool or another project.
func (wtx *WorkspaceTx) followMove() error {
	poolID, blocker, err := inputs.RouteToPool(wtx.Tx, wtx.Workspace)
	if err != nil {
		return fmt.Errorf("find the pool: %w", err)
	}
	wtx.Sources.NoPool = blocker
	wtx.usePool(poolID)
	if wtx.Workspace.ProjectID == wtx.inputsProject {
		return nil
	}
	return wtx.LoadInputs()
}

func (wtx *WorkspaceTx) usePool(id string) {
	if id != wtx.Workspace.PoolID {
		// A trace says nothing of what the credentials of another pool would see.
		wtx.Workspace.PoolID = id
		wtx.Workspace.Checks.InvalidateCheck()
	}
}

// loadSnapshot works out what the workspace's next run and next check would be given, or what blocks them.
func (wtx *WorkspaceTx) loadSnapshot() error {
	if err := wtx.followMove(); err != nil {
		return err
	}
	if err := wtx.loadCredentials(); err != nil {
		return err
	}
	if err := wtx.loadDependents(); err != nil {
		return err
	}
	if err := wtx.loadDesired(); err != nil {
		return err
	}
	if reconcile.ChecksSpec(wtx.Workspace) {
		wtx.CheckFingerprint = wtx.Fingerprint
	}
	var err error
	wtx.RepeatsScript, err = wtx.repeatsFailedScript(wtx.desired)
	if err != nil {
		return err
	}
	return wtx.checkFoundBackend()
}

// loadCredentials works out whether a check can run, and its fingerprint.
func (wtx *WorkspaceTx) loadCredentials() (err error) {
	var credentials run.Inputs
	wtx.CheckBlocker = wtx.Sources.Credentials(&credentials)
	if wtx.CheckBlocker == nil {
		wtx.CheckBlocker, err = wtx.placeState(credentials.Backend)
		if err != nil {
			return err
		}
	}
	// Every apply and every write to the state drops the trace, so only credentials can outdate a trace.
	wtx.CheckFingerprint, err = fingerprint(wtx.Env, credentials)
	return err
}

// loadDependents reads the workspaces that a delete must wait for.
func (wtx *WorkspaceTx) loadDependents() error {
	ws := wtx.Workspace
	wtx.Dependents = nil
	if ws.Deletion == nil {
		return nil
	}
	dependents, err := wtx.Tx.Dependents(ws.OrgID, linkTo(ws))
	if err != nil {
		return fmt.Errorf("read the dependents: %w", err)
	}
	for _, dependent := range dependents {
		neighbour := reconcile.AsNeighbour(dependent)
		neighbour.Name = ws.NameOf(dependent)
		neighbour.OtherProject = dependent.ProjectID != ws.ProjectID
		wtx.Dependents = append(wtx.Dependents, neighbour)
	}
	return nil
}

// loadDesired works out the inputs of the run that the reconciler would start, and their fingerprint.
func (wtx *WorkspaceTx) loadDesired() (err error) {
	wtx.desired = run.Inputs{}
	wtx.Fingerprint = ""
	wtx.Blocker = nil
	wtx.NewerCode = ""
	wtx.awaitedReport = ""
	switch ws := wtx.Workspace; {
	case ws.Deletion != nil && ws.AttemptedRunID != "":
		err = wtx.loadDestroy()
	case ws.Spec.Declared():
		err = wtx.loadDeclared()
	case ws.Deletion != nil:
		wtx.Blocker = &resolve.Blocker{
			Failed:  true,
			Message: "No configuration was ever applied here to destroy with. Delete it with --orphan.",
		}
	default:
		// A repair of a CLI-driven workspace is outdated only by new credentials.
		wtx.Fingerprint = wtx.CheckFingerprint
	}
	if err != nil || wtx.desired.Archive == "" {
		return err
	}
	wtx.Fingerprint, err = fingerprint(wtx.Env, wtx.desired)
	return err
}

// loadDeclared works out the inputs that the workspace's spec calls for.
func (wtx *WorkspaceTx) loadDeclared() error {
	in, blocker := wtx.Sources.Inputs()
	fetching, err := wtx.useDeclaredCode(&in)
	if err != nil {
		return err
	}
	switch {
	case blocker != nil:
		wtx.Blocker = blocker
	case wtx.CheckBlocker != nil:
		wtx.Blocker = wtx.CheckBlocker
	default:
		wtx.desired = in
		wtx.Blocker = fetching
	}
	return nil
}

// loadDestroy works out a destroy's inputs: those of the last attempted apply, and the spec's code if that is newer.
func (wtx *WorkspaceTx) loadDestroy() (err error) {
	ws := wtx.Workspace
	wtx.desired, err = wtx.repeatInputs(ws.AttemptedRunID)
	if err != nil {
		return err
	}
	wtx.desired.Newer = nil
	wtx.Blocker = wtx.Sources.NoPool
	if ws.NothingToDestroy() {
		return nil
	}
	declared := run.Inputs{Files: ws.Spec.Files}
	fetching, err := wtx.useDeclaredCode(&declared)
	if err != nil {
		return err
	}
	// A fetch that has failed blocks nothing, so that a delete works after its repository is gone.
	if wtx.Blocker == nil && fetching != nil && fetching.Busy {
		wtx.Blocker = fetching
	}
	wtx.destroyWithNewestCopy(declared)
	if declared.Archive == "" || declared.SameOwnCode(wtx.desired) {
		return nil
	}
	wtx.desired.Newer = new(declared.Code())
	wtx.NewerCode, err = digestCode(wtx.Env, declared)
	return err
}

// repeatInputs returns an earlier run's inputs with today's credentials. If a Profile or Secret is gone,
// it keeps the earlier credentials, so that a destroy still works.
func (wtx *WorkspaceTx) repeatInputs(runID string) (run.Inputs, error) {
	in, err := blob.RunInputs(runID).Get(wtx.Tx)
	if err != nil {
		return in, fmt.Errorf("read the inputs of run %s: %w", runID, err)
	}
	if fresh, ok := wtx.Sources.Repeat(in); ok {
		fresh.Backend = wtx.Sources.Known(fresh.Backend)
		return fresh, nil
	}
	in.Backend = ptr.Deref(wtx.Workspace.State.Pinned, in.Backend)
	return in, nil
}

// fingerprint stands for all of the inputs whose change calls for a new run.
func fingerprint(env *usecase.Env, in run.Inputs) (string, error) {
	codePart, credentialsPart := in.Fingerprinted()
	code, err := digestJSON(env, "inputs", codePart)
	if err != nil {
		return "", err
	}
	credentials, err := digestJSON(env, "inputs", credentialsPart)
	if err != nil {
		return "", err
	}
	return reconcile.JoinFingerprint(code, credentials), nil
}

// digestJSON returns a keyed digest of the value, which reveals no secret in it.
func digestJSON[T run.Inputs | run.Code](env *usecase.Env, purpose string, value T) (string, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("encode the inputs for their fingerprint: %w", err)
	}
	return env.Store.Fingerprint(purpose, encoded), nil
}

package lifecycle

import (
	"cmp"
	"encoding/json"

	"furrow/internal/core/ptr"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
)

// LoadInputs reads the pool, Profiles, Secrets, variables and upstreams that the workspace uses.
func (wtx *WorkspaceTx) LoadInputs() error {
	loaded, err := inputs.Load(wtx.Tx, wtx.Workspace)
	if err != nil {
		return err
	}
	wtx.Sources = loaded.Sources
	wtx.links = loaded.Links
	wtx.checkLimits = loaded.CheckLimits
	wtx.setsOf = wtx.Workspace.ProjectID
	wtx.Workspace.DefaultProfiles = loaded.DefaultProfiles
	wtx.usePool(loaded.PoolID)
	wtx.Upstreams = loaded.Upstreams
	wtx.Sync = wtx.Sources.Sync()
	wtx.MaxAttempts = wtx.Sources.MaxAttempts()
	wtx.UpstreamValuesHash = wtx.Env.Store.Fingerprint("flow", wtx.Sources.UpstreamValuesHash())
	return nil
}

// loadPool settles again which pool gets the workspace's jobs.
func (wtx *WorkspaceTx) loadPool() error {
	id, obstacle, err := inputs.RouteToPool(wtx.Tx, wtx.Workspace)
	if err != nil {
		return err
	}
	wtx.Sources.NoPool = obstacle
	wtx.usePool(id)
	return nil
}

func (wtx *WorkspaceTx) usePool(id string) {
	if id != wtx.Workspace.PoolID {
		// A trace says nothing of what other credentials would see.
		wtx.Workspace.PoolID = id
		wtx.Workspace.Checks.InvalidateCheck()
	}
}

// LoadSnapshot works out what the workspace should run next, as it is now.
func (wtx *WorkspaceTx) LoadSnapshot() (err error) {
	// The use case may have changed the workspace's pool, or its project.
	if err := wtx.loadPool(); err != nil {
		return err
	}
	ws := wtx.Workspace
	if ws.ProjectID != wtx.setsOf {
		if err := wtx.LoadInputs(); err != nil {
			return err
		}
	}
	var credentials run.Inputs
	wtx.CheckBlocker = wtx.Sources.Credentials(&credentials)
	if wtx.CheckBlocker == nil {
		wtx.CheckBlocker, err = wtx.placeState(credentials.Backend)
		if err != nil {
			return err
		}
	}
	wtx.Desired = run.Inputs{}
	wtx.Fingerprint = ""
	wtx.Blocker = nil
	wtx.Dependents = nil
	wtx.NewerCode = ""
	if ws.Deletion != nil {
		dependents, err := wtx.Tx.Dependents(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name})
		if err != nil {
			return err
		}
		for _, dependent := range dependents {
			neighbour := reconcile.AsNeighbour(dependent)
			neighbour.Name = wtx.NameOf(dependent)
			wtx.Dependents = append(wtx.Dependents, neighbour)
		}
	}
	// Every apply and every write to the state drops the trace, so only credentials can outdate it.
	wtx.CheckFingerprint, err = wtx.fingerprint(credentials)
	if err != nil {
		return err
	}
	switch {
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
	if err == nil && wtx.Desired.Archive != "" {
		wtx.Fingerprint, err = wtx.fingerprint(wtx.Desired)
	}
	if reconcile.ChecksSpec(ws) {
		wtx.CheckFingerprint = wtx.Fingerprint
	}
	if err != nil {
		return err
	}
	if err := wtx.loadScriptCode(); err != nil {
		return err
	}
	return wtx.checkFoundBackend()
}

func (wtx *WorkspaceTx) loadDeclared() error {
	spec := wtx.Workspace.Spec
	in, obstacle := wtx.Sources.Inputs()
	in.Archive = wtx.Workspace.Archive
	var fetching *resolve.Blocker
	if spec.Upload != nil {
		in.Subdir = spec.Upload.Subdir
	} else if spec.Source != "" {
		address, err := source.Parse(spec.Source)
		if err != nil {
			return err
		}
		fetching, err = wtx.useSource(address, &in)
		if err != nil {
			return err
		}
	}
	wtx.Blocker = cmp.Or(obstacle, wtx.CheckBlocker)
	if wtx.Blocker == nil {
		wtx.Desired = in
		wtx.Blocker = fetching
	}
	return nil
}

// reuse returns an earlier run's inputs with today's credentials. If those cannot be had, because
// a profile or secret is gone, it keeps that run's, so that a destroy still works.
func (wtx *WorkspaceTx) reuse(runID string) (run.Inputs, error) {
	in, err := blob.RunInputs(runID).Get(wtx.Tx)
	if err != nil {
		return in, err
	}
	if fresh, ok := wtx.Sources.Repeat(in); ok {
		fresh.Backend = wtx.Sources.Known(fresh.Backend)
		return fresh, nil
	}
	in.Backend = ptr.Deref(wtx.Workspace.State.Pinned, in.Backend)
	return in, nil
}

func (wtx *WorkspaceTx) fingerprint(in run.Inputs) (string, error) {
	credentials, err := json.Marshal(run.Inputs{Env: in.Env, Providers: in.Providers, Backend: in.Backend.Declared()})
	if err != nil {
		return "", err
	}
	code, err := json.Marshal(run.Inputs{
		Archive:  in.Archive,
		Subdir:   in.Subdir,
		Revision: in.Revision,
		Files:    in.Files,
		Engine:   in.Engine,
		Vars:     in.Vars,
		TextVars: in.TextVars,
		VarFiles: in.VarFiles,
	})
	return reconcile.JoinFingerprint(
		wtx.Env.Store.Fingerprint("inputs", code), wtx.Env.Store.Fingerprint("inputs", credentials),
	), err
}

// NameOf names another workspace in this one's status, which all who may read this one see.
func (wtx *WorkspaceTx) NameOf(other *workspace.Workspace) string {
	if other.ProjectID != wtx.Workspace.ProjectID {
		return "(one in another project)"
	}
	return other.Name
}

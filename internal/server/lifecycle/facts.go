package lifecycle

import (
	"cmp"
	"encoding/json"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
)

// LoadMaterials reads the pool, Profiles, Secrets, variables and upstreams that the workspace uses.
func (wtx *WorkspaceTx) LoadMaterials() error {
	loaded, err := inputs.Load(wtx.Tx, wtx.Workspace)
	if err != nil {
		return err
	}
	wtx.Materials = loaded.Materials
	wtx.links = loaded.Links
	wtx.checkLimits = loaded.CheckLimits
	wtx.setsOf = wtx.Workspace.ProjectID
	wtx.Workspace.DefaultProfiles = loaded.DefaultProfiles
	wtx.usePool(loaded.PoolID)
	wtx.Upstreams = loaded.Upstreams
	wtx.Sync = wtx.Materials.Sync()
	wtx.MaxAttempts = wtx.Materials.MaxAttempts()
	wtx.Flow = wtx.Env.Store.Fingerprint("flow", wtx.Materials.Flow())
	return nil
}

// loadPool settles again which pool gets the workspace's jobs.
func (wtx *WorkspaceTx) loadPool() error {
	id, obstacle, err := inputs.RouteToPool(wtx.Tx, wtx.Workspace)
	if err != nil {
		return err
	}
	wtx.Materials.NoPool = obstacle
	wtx.usePool(id)
	return nil
}

func (wtx *WorkspaceTx) usePool(id string) {
	if id != wtx.Workspace.PoolID {
		// A trace says nothing of what other credentials would see.
		wtx.Workspace.PoolID = id
		wtx.Workspace.Checks.Disown()
	}
}

// LoadFacts works out what the workspace should run next, as it is now.
func (wtx *WorkspaceTx) LoadFacts() (err error) {
	// The use case may have changed the workspace's pool, or its project.
	if err := wtx.loadPool(); err != nil {
		return err
	}
	ws := wtx.Workspace
	if ws.ProjectID != wtx.setsOf {
		if err := wtx.LoadMaterials(); err != nil {
			return err
		}
	}
	var credentials run.Inputs
	if wtx.CheckObstacle = wtx.Materials.Credentials(&credentials); wtx.CheckObstacle == nil {
		if wtx.CheckObstacle, err = wtx.placeState(credentials.Backend); err != nil {
			return err
		}
	}
	wtx.Desired, wtx.Fingerprint, wtx.Obstacle, wtx.Dependents = run.Inputs{}, "", nil, nil
	wtx.NewerCode = ""
	if ws.Deletion != nil {
		dependents, err := wtx.Tx.Users(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name})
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
	if wtx.CheckFingerprint, err = wtx.fingerprint(credentials); err != nil {
		return err
	}
	switch {
	case ws.Deletion != nil && ws.AttemptedRunID != "":
		err = wtx.loadDestroy()
	case ws.Spec.Declared():
		err = wtx.loadDeclared()
	case ws.Deletion != nil:
		wtx.Obstacle = &resolve.Obstacle{Failed: true, Message: "No configuration was ever applied here to destroy with. Delete it with --orphan."}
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
	in, obstacle := wtx.Materials.Inputs()
	in.Archive = wtx.Workspace.Archive
	var fetching *resolve.Obstacle
	if spec.Upload != nil {
		in.Subdir = spec.Upload.Subdir
	} else if spec.Source != "" {
		address, err := source.Parse(spec.Source)
		if err != nil {
			return err
		}
		if fetching, err = wtx.useSource(address, &in); err != nil {
			return err
		}
	}
	wtx.Obstacle = cmp.Or(obstacle, wtx.CheckObstacle)
	if wtx.Obstacle == nil {
		wtx.Desired, wtx.Obstacle = in, fetching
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
	if fresh, ok := wtx.Materials.Repeat(in); ok {
		fresh.Backend = wtx.Materials.Known(fresh.Backend)
		return fresh, nil
	}
	in.Backend = *cmp.Or(wtx.Workspace.State.Pinned, &in.Backend)
	return in, nil
}

func (wtx *WorkspaceTx) fingerprint(in run.Inputs) (string, error) {
	credentials, err := json.Marshal(run.Inputs{Env: in.Env, Providers: in.Providers, Backend: in.Backend.Declared()})
	if err != nil {
		return "", err
	}
	code, err := json.Marshal(run.Inputs{
		Archive: in.Archive, Subdir: in.Subdir, Revision: in.Revision, Files: in.Files, Engine: in.Engine, Vars: in.Vars, TextVars: in.TextVars,
		VarFiles: in.VarFiles,
	})
	return reconcile.JoinFingerprint(wtx.Env.Store.Fingerprint("inputs", code), wtx.Env.Store.Fingerprint("inputs", credentials)), err
}

// NameOf names another workspace in this one's status, which all who may read this one see.
func (wtx *WorkspaceTx) NameOf(other *workspace.Workspace) string {
	if other.ProjectID != wtx.Workspace.ProjectID {
		return "(one in another project)"
	}
	return other.Name
}

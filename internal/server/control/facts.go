package control

import (
	"cmp"
	"encoding/json"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/server/store"
)

// loadMaterials reads the pool, Profiles, Secrets, variables and upstreams that the workspace uses.
func (u *unit) loadMaterials() error {
	loaded, err := loadInputs(u.tx, u.ws)
	if err != nil {
		return err
	}
	u.materials = loaded.Materials
	u.links = loaded.Links
	u.checkLimits = loaded.CheckLimits
	u.setsOf = u.ws.ProjectID
	u.ws.DefaultProfiles = loaded.DefaultProfiles
	u.usePool(loaded.PoolID)
	u.Upstreams = loaded.Upstreams
	u.Sync = u.materials.Sync()
	u.MaxAttempts = u.materials.MaxAttempts()
	u.Flow = u.s.store.Fingerprint("flow", u.materials.Flow())
	return nil
}

// loadPool settles again which pool gets the workspace's jobs.
func (u *unit) loadPool() error {
	id, obstacle, err := routeToPool(u.tx, u.ws)
	if err != nil {
		return err
	}
	u.materials.NoPool = obstacle
	u.usePool(id)
	return nil
}

func (u *unit) usePool(id string) {
	if id != u.ws.PoolID {
		// A trace says nothing of what other credentials would see.
		u.ws.PoolID = id
		u.ws.Checks.Disown()
	}
}

// loadFacts works out what the workspace should run next, as it is now.
func (u *unit) loadFacts() (err error) {
	// The use case may have changed the workspace's pool, or its project.
	if err := u.loadPool(); err != nil {
		return err
	}
	ws := u.ws
	if ws.ProjectID != u.setsOf {
		if err := u.loadMaterials(); err != nil {
			return err
		}
	}
	var credentials run.Inputs
	if u.CheckObstacle = u.materials.Credentials(&credentials); u.CheckObstacle == nil {
		if u.CheckObstacle, err = u.placeState(credentials.Backend); err != nil {
			return err
		}
	}
	u.desired, u.Fingerprint, u.Obstacle, u.Dependents = run.Inputs{}, "", nil, nil
	u.NewerCode = ""
	if ws.Deletion != nil {
		dependents, err := u.tx.Users(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name})
		if err != nil {
			return err
		}
		for _, dependent := range dependents {
			neighbour := reconcile.AsNeighbour(dependent)
			neighbour.Name = u.nameOf(dependent)
			u.Dependents = append(u.Dependents, neighbour)
		}
	}
	// Every apply and every write to the state drops the trace, so only credentials can outdate it.
	if u.CheckFingerprint, err = u.fingerprint(credentials); err != nil {
		return err
	}
	switch {
	case ws.Deletion != nil && ws.AttemptedRunID != "":
		err = u.loadDestroy()
	case ws.Spec.Declared():
		err = u.loadDeclared()
	case ws.Deletion != nil:
		u.Obstacle = &resolve.Obstacle{Failed: true, Message: "No configuration was ever applied here to destroy with. Delete it with --orphan."}
	default:
		// A repair of a CLI-driven workspace is outdated only by new credentials.
		u.Fingerprint = u.CheckFingerprint
	}
	if err == nil && u.desired.Archive != "" {
		u.Fingerprint, err = u.fingerprint(u.desired)
	}
	if reconcile.ChecksSpec(ws) {
		u.CheckFingerprint = u.Fingerprint
	}
	if err != nil {
		return err
	}
	if err := u.loadScriptCode(); err != nil {
		return err
	}
	return u.checkFoundBackend()
}

func (u *unit) loadDeclared() error {
	spec := u.ws.Spec
	in, obstacle := u.materials.Inputs()
	in.Archive = u.ws.Archive
	var fetching *resolve.Obstacle
	if spec.Upload != nil {
		in.Subdir = spec.Upload.Subdir
	} else if spec.Source != "" {
		address, err := source.Parse(spec.Source)
		if err != nil {
			return err
		}
		if fetching, err = u.useSource(address, &in); err != nil {
			return err
		}
	}
	u.Obstacle = cmp.Or(obstacle, u.CheckObstacle)
	if u.Obstacle == nil {
		u.desired, u.Obstacle = in, fetching
	}
	return nil
}

// reuse returns an earlier run's inputs with today's credentials. If those cannot be had, because
// a profile or secret is gone, it keeps that run's, so that a destroy still works.
func (u *unit) reuse(runID string) (run.Inputs, error) {
	in, err := inputsOf(runID).Get(u.tx)
	if err != nil {
		return in, err
	}
	if fresh, ok := u.materials.Repeat(in); ok {
		fresh.Backend = u.materials.Known(fresh.Backend)
		return fresh, nil
	}
	in.Backend = *cmp.Or(u.ws.State.Pinned, &in.Backend)
	return in, nil
}

func (u *unit) fingerprint(in run.Inputs) (string, error) {
	credentials, err := json.Marshal(run.Inputs{Env: in.Env, Providers: in.Providers, Backend: in.Backend.Declared()})
	if err != nil {
		return "", err
	}
	code, err := json.Marshal(run.Inputs{
		Archive: in.Archive, Subdir: in.Subdir, Revision: in.Revision, Files: in.Files, Engine: in.Engine, Vars: in.Vars, TextVars: in.TextVars,
		VarFiles: in.VarFiles,
	})
	return reconcile.JoinFingerprint(u.s.store.Fingerprint("inputs", code), u.s.store.Fingerprint("inputs", credentials)), err
}

package control

import (
	"cmp"
	"encoding/json"
	"slices"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// loadMaterials reads the profiles, secrets, variables and upstreams that the workspace uses.
func (u *unit) loadMaterials() error {
	u.materials = resolve.Materials{Workspace: u.ws, Secrets: map[string]workspace.Secret{}, Outputs: map[string]state.Outputs{}}
	u.links, u.gates, u.Upstreams = nil, nil, nil
	for _, load := range []func() error{u.loadPool, u.loadProfiles, u.loadSecrets, u.loadVariables, u.loadUpstreams} {
		if err := load(); err != nil {
			return err
		}
	}
	u.Sync, u.MaxAttempts, u.Flow = u.materials.Sync(), u.materials.MaxAttempts(), u.s.store.Fingerprint("flow", u.materials.Flow())
	return nil
}

func (u *unit) loadProfiles() error {
	class := u.ws.Spec.ClassName()
	u.links = append(u.links, store.Link{Kind: store.ToClass, Name: class})
	docs, err := u.tx.DefaultProfiles(u.ws.OrgID, class)
	if err != nil {
		return err
	}
	docs = slices.DeleteFunc(docs, u.withdrawn)
	if u.ws.TestedModule != nil {
		for i, doc := range docs {
			docs[i] = withoutCredentials(*doc)
		}
	}
	slices.SortFunc(docs, func(a, b *store.Document) int { return cmp.Compare(a.Name, b.Name) })
	if err := u.rememberDefaults(docs); err != nil {
		return err
	}
	for _, name := range u.ws.Spec.Profiles {
		doc, err := u.findProfile(name)
		if err != nil {
			return err
		}
		if doc != nil {
			docs = append(slices.DeleteFunc(docs, func(d *store.Document) bool { return d.ID == doc.ID }), doc)
		}
	}
	for _, doc := range docs {
		u.materials.Profiles = append(u.materials.Profiles, *doc.Spec.Profile)
		if doc.Spec.Profile.Checks != (workspace.CheckLimits{}) {
			u.gates = append(u.gates, doc.ID)
		}
	}
	return nil
}

// withoutCredentials returns what a module's tests get of a default profile. They make resources, and no policy judges them.
func withoutCredentials(doc store.Document) *store.Document {
	p := doc.Spec.Profile
	doc.Spec.Profile = &workspace.Profile{Engine: p.Engine, EnforceEngine: p.EnforceEngine, Timeout: p.Timeout}
	return &doc
}

// findProfile returns nil for a profile that is missing, which the workspace then waits for.
func (u *unit) findProfile(name string) (*store.Document, error) {
	u.links = append(u.links, store.Link{Kind: store.ToProfile, Name: name})
	doc, err := optional(u.tx.Document(u.ws.OrgID, protocol.KindProfile, name))
	if doc == nil || u.withdrawn(doc) {
		u.materials.MissingProfiles = append(u.materials.MissingProfiles, name)
		return nil, err
	}
	return doc, nil
}

func (u *unit) rememberDefaults(defaults []*store.Document) error {
	var names []string
	for _, doc := range defaults {
		names = append(names, doc.Name)
	}
	for _, name := range u.ws.DefaultProfiles {
		if slices.Contains(names, name) || u.ws.AttemptedRunID == "" {
			continue
		}
		if _, err := u.findProfile(name); err != nil {
			return err
		}
	}
	u.ws.DefaultProfiles = append(names, u.materials.MissingProfiles...)
	return nil
}

func (u *unit) loadSecrets() error {
	names := []string{u.ws.Spec.SourceSecret}
	for _, ref := range u.ws.Spec.AllRefs() {
		names = append(names, ref.Secret)
	}
	for _, p := range u.materials.Profiles {
		names = append(names, p.SecretNames()...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if name == "" {
			continue
		}
		u.links = append(u.links, store.Link{Kind: store.ToSecret, Name: name})
		doc, err := optional(u.tx.Document(u.ws.OrgID, protocol.KindSecret, name))
		if err != nil {
			return err
		}
		if doc != nil && !u.withdrawn(doc) {
			u.materials.Secrets[name] = *doc.Spec.Secret
		}
	}
	return nil
}

func (u *unit) loadVariables() (err error) {
	if u.materials.Variables, err = sortedVariables(u.tx, u.ws.ID); err != nil {
		return err
	}
	u.setsOf = u.ws.ProjectID
	u.materials.Sets, err = setsOf(u.tx, u.ws)
	return err
}

func (u *unit) loadUpstreams() error {
	names := u.ws.Spec.Upstreams()
	found, err := u.tx.WorkspacesNamed(u.ws.OrgID, names)
	if err != nil {
		return err
	}
	neighbours := map[string]reconcile.Neighbour{}
	for _, up := range found {
		if u.impostor(up) {
			continue
		}
		neighbour := reconcile.AsNeighbour(up)
		if up.ProjectID != u.ws.ProjectID {
			neighbour.BlockedBy = "" // It may be hidden from this workspace's readers.
		}
		neighbours[up.Name], u.materials.Outputs[up.Name] = neighbour, up.OutputsForDependents()
	}
	for _, name := range names {
		u.Upstreams = append(u.Upstreams, cmp.Or(neighbours[name], reconcile.Neighbour{Name: name, Missing: true}))
	}
	return nil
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

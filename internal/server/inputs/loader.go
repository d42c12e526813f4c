package inputs

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"furrow/internal/core/access"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Loaded is all that a workspace uses, as one transaction sees it.
type Loaded struct {
	Sources resolve.InputSources
	// Upstreams are the workspaces that it depends on, the missing ones too.
	Upstreams []reconcile.Neighbour
	// Links name what was looked for, found or not, so that a change there can wake the workspace.
	Links []store.Link
	// CheckLimits are the IDs of its Profiles that cap checks.
	CheckLimits []string
	// PoolID is the pool that gets its jobs, or pool.Nobody.
	PoolID string
	// DefaultProfiles are the names of the Profiles that it must not silently lose.
	DefaultProfiles []string
	// OutputLoans are the loans of outputs that the workspace is to keep on record.
	OutputLoans workspace.OutputLoans
}

// loader fills in a Loaded, step by step.
type loader struct {
	Loaded
	tx *store.Tx
	ws *workspace.Workspace
	// grants reads the organization's grants, at most once.
	grants func() ([]access.Grant, error)
}

func newLoader(tx *store.Tx, ws *workspace.Workspace) *loader {
	l := &loader{tx: tx, ws: ws}
	l.grants = sync.OnceValues(func() ([]access.Grant, error) { return tx.GrantsIn(ws.OrgID) })
	l.Sources = resolve.InputSources{
		Revoked:   map[string][]string{},
		Workspace: ws,
		Secrets:   map[string]workspace.Secret{},
		Outputs:   map[string]state.Outputs{},
	}
	return l
}

// Load reads the pool, Profiles, Secrets, variables and upstreams that a workspace uses.
// It changes neither the database nor the workspace, so it may be given a workspace that is only proposed.
func Load(tx *store.Tx, ws *workspace.Workspace) (Loaded, error) {
	l := newLoader(tx, ws)
	var err error
	l.PoolID, l.Sources.NoPool, err = RouteToPool(tx, ws)
	if err != nil {
		return Loaded{}, fmt.Errorf("find the pool: %w", err)
	}
	if err := l.loadProfiles(); err != nil {
		return Loaded{}, fmt.Errorf("read the Profiles: %w", err)
	}
	if err := l.loadSecrets(); err != nil {
		return Loaded{}, fmt.Errorf("read the Secrets: %w", err)
	}
	if err := l.loadVariables(); err != nil {
		return Loaded{}, fmt.Errorf("read the variables: %w", err)
	}
	if err := l.loadUpstreams(); err != nil {
		return Loaded{}, fmt.Errorf("read the upstreams: %w", err)
	}
	return l.Loaded, nil
}

// LoadSync reads a workspace's settings for drift checks, which may come from a Profile.
func LoadSync(tx *store.Tx, ws *workspace.Workspace) (*workspace.Sync, error) {
	l := newLoader(tx, ws)
	if err := l.loadProfiles(); err != nil {
		return nil, fmt.Errorf("read the Profiles: %w", err)
	}
	return l.Sources.Sync(), nil
}

func (l *loader) loadProfiles() error {
	class := l.ws.Spec.ClassName()
	l.Links = append(l.Links, store.Link{Kind: store.ToClass, Name: class})
	docs, err := l.tx.DefaultProfiles(l.ws.OrgID, class)
	if err != nil {
		return err
	}
	docs = slices.DeleteFunc(docs, l.accessRevoked)
	if l.ws.TestedModule != nil {
		for i, doc := range docs {
			docs[i] = new(*doc)
			docs[i].Spec.Profile = new(doc.Spec.Profile.WithoutCredentials())
		}
	}
	slices.SortFunc(docs, func(a, b *store.Document) int { return cmp.Compare(a.Name, b.Name) })
	if err := l.rememberDefaults(docs); err != nil {
		return err
	}
	for _, name := range l.ws.Spec.Profiles {
		doc, err := l.findProfile(name)
		if err != nil {
			return err
		}
		if doc != nil {
			docs = append(slices.DeleteFunc(docs, func(d *store.Document) bool { return d.ID == doc.ID }), doc)
		}
	}
	for _, doc := range docs {
		l.Sources.Profiles = append(l.Sources.Profiles, *doc.Spec.Profile)
		if doc.Spec.Profile.Checks != (workspace.CheckLimits{}) {
			l.CheckLimits = append(l.CheckLimits, doc.ID)
		}
	}
	return nil
}

// findProfile returns nil for a profile that is missing, which the workspace then waits for.
func (l *loader) findProfile(name string) (*store.Document, error) {
	l.Links = append(l.Links, store.Link{Kind: store.ToProfile, Name: name})
	doc, err := usecase.Optional(l.tx.Document(l.ws.OrgID, protocol.KindProfile, name))
	if doc == nil || l.accessRevoked(doc) {
		l.Sources.MissingProfiles = append(l.Sources.MissingProfiles, name)
		return nil, err
	}
	return doc, nil
}

// rememberDefaults lists the workspace's default Profiles. A default that an apply has used and that has since been
// deleted counts as missing, since without it a run might reach another account.
func (l *loader) rememberDefaults(defaults []*store.Document) error {
	var names []string
	for _, doc := range defaults {
		names = append(names, doc.Name)
	}
	for _, name := range l.ws.DefaultProfiles {
		if slices.Contains(names, name) || l.ws.AttemptedRunID == "" {
			continue
		}
		if _, err := l.findProfile(name); err != nil {
			return err
		}
	}
	l.DefaultProfiles = append(names, l.Sources.MissingProfiles...)
	return nil
}

func (l *loader) loadSecrets() error {
	names := []string{l.ws.Spec.SourceSecret}
	for _, ref := range l.ws.Spec.AllRefs() {
		names = append(names, ref.Secret)
	}
	for _, p := range l.Sources.Profiles {
		names = append(names, p.SecretNames()...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if name == "" {
			continue
		}
		l.Links = append(l.Links, store.Link{Kind: store.ToSecret, Name: name})
		doc, err := usecase.Optional(l.tx.Document(l.ws.OrgID, protocol.KindSecret, name))
		if err != nil {
			return err
		}
		if doc != nil && !l.accessRevoked(doc) {
			l.Sources.Secrets[name] = *doc.Spec.Secret
		}
	}
	return nil
}

func (l *loader) loadVariables() (err error) {
	l.Sources.Variables, err = SortedVariables(l.tx, l.ws.ID)
	if err != nil {
		return err
	}
	l.Sources.Sets, err = SetsOf(l.tx, l.ws)
	return err
}

// Upstreams reads the workspaces that a spec names. The error for a damaged one has its name, which the readers of the
// spec know already.
func Upstreams(tx *store.Tx, ws *workspace.Workspace) ([]*workspace.Workspace, error) {
	found, err := tx.WorkspacesNamed(ws.OrgID, ws.Spec.Upstreams())
	if err != nil {
		return nil, err
	}
	for _, up := range found {
		if damage := tx.Damage(up.ID); damage != nil {
			return nil, damage
		}
	}
	return found, nil
}

func (l *loader) loadUpstreams() error {
	names := l.ws.Spec.Upstreams()
	found, err := Upstreams(l.tx, l.ws)
	if err != nil {
		return err
	}
	// A loan stays on record while its upstream is missing, so that it binds the next workspace of that name.
	l.OutputLoans = workspace.OutputLoans{}
	for _, name := range names {
		if loan, recorded := l.ws.OutputLoans[name]; recorded {
			l.OutputLoans[name] = loan
		}
	}
	neighbours := map[string]reconcile.Neighbour{}
	for _, up := range found {
		if l.upstreamReplaced(up) {
			continue
		}
		if err := l.checkOutputLoan(up); err != nil {
			return err
		}
		neighbour := reconcile.AsNeighbour(up)
		if up.ProjectID != l.ws.ProjectID {
			neighbour.OtherProject = true
			neighbour.BlockedBy = "" // It may be hidden from this workspace's readers.
		}
		neighbours[up.Name] = neighbour
		l.Sources.Outputs[up.Name] = up.OutputsForDependents()
	}
	for _, name := range names {
		l.Upstreams = append(l.Upstreams, cmp.Or(neighbours[name], reconcile.Neighbour{Name: name, Missing: true}))
	}
	return nil
}

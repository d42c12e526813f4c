package documents

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"furrow/internal/core/access"
	"furrow/internal/core/ident"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// NewWorkspace locks the organization, and returns a workspace that has no document and is not stored yet.
// The caller sets it up, authorises it with RequireNew, and stores it with AddWorkspace.
func NewWorkspace(env *usecase.Env, tx *store.Tx, c access.Caller, orgName, name string) (*workspace.Workspace, error) {
	b, err := beginBatch(env, tx, c, orgName)
	if err != nil {
		return nil, err
	}
	return newWorkspace(b.orgID, name, b.now), nil
}

func newWorkspace(orgID, name string, now time.Time) *workspace.Workspace {
	return &workspace.Workspace{
		ID:         ident.New("ws"),
		UID:        uuid.NewString(),
		OrgID:      orgID,
		ProjectID:  access.DefaultProjectID(orgID),
		Name:       name,
		CreatedAt:  now.UTC(),
		Spec:       workspace.Spec{}.WithDefaults(),
		Generation: 1,
		Stale:      true,
	}
}

// RequireNew returns an error unless the caller may make the workspace, in its project and by its name.
//
// Specs name their upstreams, and the workspaces that may read their state, whether or not these exist. Whoever
// takes such a name would choose that spec's inputs or get its state, so they need write access there already.
func RequireNew(tx *store.Tx, c access.Caller, ws *workspace.Workspace) error {
	if err := authz.RequireProject(tx, c, ws.OrgID, ws.ProjectID); err != nil {
		return err
	}
	if c.Can(access.Write, access.Scope{Org: ws.OrgID}) {
		return nil
	}
	for _, kind := range []store.LinkKind{store.ToWorkspace, store.ToConsumer} {
		naming, err := tx.Dependents(ws.OrgID, store.Link{Kind: kind, Name: ws.Name})
		if err != nil {
			return fmt.Errorf("find the specs that have the name: %w", err)
		}
		for _, other := range naming {
			// A dependent that borrows the outputs has recorded its upstream's ID, and rejects a new one of that name.
			_, borrowed := other.ProjectScopedRefs[inputs.Use{Kind: protocol.KindWorkspace, Name: ws.Name}.Key()]
			if !c.Can(access.Write, other.Scope()) && (kind == store.ToConsumer || !borrowed) {
				return takenByHidden(c, workspaceKey(ws.Name))
			}
		}
	}
	return nil
}

// AddWorkspace stores and reconciles a workspace from NewWorkspace. Its name stops being another workspace's former
// name.
func AddWorkspace(env *usecase.Env, tx *store.Tx, c access.Caller, ws *workspace.Workspace) error {
	b := newBatch(env, tx, c, ws.OrgID)
	names := renamer{batch: b, req: &request{}}
	if err := names.freeName(ws.Name); err != nil {
		return err
	}
	if err := b.touch(ws); err != nil {
		return err
	}
	if err := tx.SaveTags(ws); err != nil {
		return fmt.Errorf("save the tags: %w", err)
	}
	return b.reconcileTouched()
}

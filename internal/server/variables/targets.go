package variables

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/variable"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// A set's targets are the projects and workspaces that it is applied to.

// targetKind is what differs between projects and workspaces as targets.
type targetKind struct {
	noun   string
	change protocol.TargetChange
	find   func(tx *store.Tx, c access.Caller, orgID, nameOrID string) (store.SetTarget, error)
}

// retarget changes a set's targets, and describes each change for the audit log.
func retarget(tx *store.Tx, c access.Caller, set *variable.Set, change protocol.VariableSetChange) ([]string, error) {
	present, err := tx.SetTargets(set.ID)
	if err != nil {
		return nil, fmt.Errorf("read the set's targets: %w", err)
	}
	kinds := []targetKind{
		{noun: "project", change: change.Projects, find: findProjectTarget},
		{noun: "workspace", change: change.Workspaces, find: findWorkspaceTarget},
	}
	var add, remove []store.SetTarget
	for _, kind := range kinds {
		for _, name := range kind.change.Add {
			t, err := kind.find(tx, c, set.OrgID, name)
			if err != nil {
				return nil, err
			}
			if err := checkTarget(set, t); err != nil {
				return nil, err
			}
			add = append(add, t)
		}
		for _, name := range kind.change.Remove {
			t, err := kind.find(tx, c, set.OrgID, name)
			if err != nil {
				return nil, err
			}
			remove = append(remove, t)
		}
		for _, t := range present {
			if t.Noun() == kind.noun && (set.Global || kind.change.Only && !slices.Contains(add, t)) {
				remove = append(remove, t)
			}
		}
	}
	return saveTargets(tx, set, add, remove)
}

// checkTarget refuses a target that the set cannot be applied to.
func checkTarget(set *variable.Set, t store.SetTarget) error {
	if set.Global {
		return fault.New(fault.Invalid,
			"variable set %s is global, so it applies to %s %s already; to narrow it, turn global off",
			set.Name, t.Noun(), t.Name)
	}
	if !withinOwner(set, t) {
		return fault.New(fault.Invalid,
			"%s %s is outside the project that owns variable set %s; use a set of the organization",
			t.Noun(), t.Name, set.Name)
	}
	return nil
}

// withinOwner reports whether the target is in the project that owns the set, if a project does.
func withinOwner(set *variable.Set, t store.SetTarget) bool {
	return set.OwnerID == "" || set.OwnerID == t.Project
}

func saveTargets(tx *store.Tx, set *variable.Set, add, remove []store.SetTarget) (moves []string, err error) {
	for _, t := range add {
		if err := tx.AddSetTarget(set.ID, t.ID()); err != nil {
			return nil, fmt.Errorf("attach the set to %s: %w", t.Name, err)
		}
		moves = append(moves, "attach "+t.Noun()+" "+t.Name)
	}
	for _, t := range remove {
		if err := tx.RemoveSetTarget(set.ID, t.ID()); err != nil {
			return nil, fmt.Errorf("detach the set from %s: %w", t.Name, err)
		}
		moves = append(moves, "detach "+t.Noun()+" "+t.Name)
	}
	return moves, nil
}

func findProjectTarget(tx *store.Tx, c access.Caller, orgID, nameOrID string) (store.SetTarget, error) {
	project, err := authz.ReadableProject(tx, c, orgID, nameOrID)
	if err != nil {
		return store.SetTarget{}, err
	}
	return store.SetTarget{Scope: project.Scope(), Name: project.Name}, nil
}

func findWorkspaceTarget(tx *store.Tx, c access.Caller, orgID, nameOrID string) (store.SetTarget, error) {
	ws, err := authz.WorkspaceIn(tx, orgID, nameOrID)
	if err != nil {
		return store.SetTarget{}, err
	}
	if err := c.Require(access.Read, ws.Scope()); err != nil {
		return store.SetTarget{}, authz.NameNotFound(err, "workspace %q", nameOrID)
	}
	return store.SetTarget{Scope: ws.Scope(), Name: ws.Name}, nil
}

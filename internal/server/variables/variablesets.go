package variables

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/ptr"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// find reads a set on whose owner the caller has the right.
func findSet(tx *store.Tx, c access.Caller, right access.Right, ref authz.Ref) (set *variable.Set, err error) {
	if ref.ID != "" {
		set, err = tx.VariableSet(ref.ID)
	} else {
		var org access.Organization
		org, err = authz.OrgFor(tx, c, access.OrgMember, ref.Org)
		if err != nil {
			return nil, err
		}
		set, err = tx.VariableSetByName(org.ID, ref.Name)
	}
	if err == nil {
		err = c.Require(right, set.Scope())
	}
	return set, authz.NameNotFound(err, "variable set %q", ref.Name+ref.ID)
}

// describeSet leaves out sensitive values, and the targets that the caller cannot see.
func describeSet(tx *store.Tx, c access.Caller, set *variable.Set) (protocol.VariableSet, error) {
	org, err := tx.Organization(set.OrgID)
	described := protocol.VariableSet{
		ID:           set.ID,
		Organization: org.Name,
		Name:         set.Name,
		Description:  set.Description,
		Global:       set.Global,
		Priority:     set.Priority,
		Projects:     []protocol.Named{},
		Workspaces:   []protocol.Named{},
		Variables:    set.Variables.Redacted(),
	}
	if err == nil && set.OwnerID != "" {
		var owner access.Project
		owner, err = tx.Project(set.OwnerID)
		described.Owner = protocol.Named{ID: owner.ID, Name: owner.Name}
	}
	if err != nil {
		return described, err
	}
	targets, err := tx.SetTargets(set.ID)
	for _, t := range targets {
		list := &described.Workspaces
		if t.Workspace == "" {
			list = &described.Projects
		}
		// A workspace may have left the project that owns the set.
		if c.Can(access.Read, t.Scope) && cmp.Or(set.OwnerID, t.Project) == t.Project {
			*list = append(*list, protocol.Named{ID: t.ID(), Name: t.Name})
		}
	}
	return described, err
}

// VariableSet reads a set.
func (s *Service) VariableSet(ctx context.Context, c access.Caller, ref authz.Ref) (protocol.VariableSet, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.VariableSet, error) {
		set, err := findSet(tx, c, access.Read, ref)
		if err != nil {
			return protocol.VariableSet{}, err
		}
		return describeSet(tx, c, set)
	})
}

// VariableSets reads the sets whose owner, the organization or a project, the caller may read.
func (s *Service) VariableSets(ctx context.Context, c access.Caller, orgName string) ([]protocol.VariableSet, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.VariableSet, error) {
		sets, err := tx.VariableSets(orgID)
		if err != nil {
			return nil, err
		}
		return describeSets(tx, c, slices.DeleteFunc(sets, func(set *variable.Set) bool {
			return !c.Can(access.Read, set.Scope())
		}))
	})
}

// WorkspaceVariableSets reads the sets that apply to a workspace.
func (s *Service) WorkspaceVariableSets(
	ctx context.Context, c access.Caller, ref authz.Ref,
) ([]protocol.VariableSet, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) ([]protocol.VariableSet, error) {
			applied, err := inputs.SetsOf(tx, ws)
			if err != nil {
				return nil, err
			}
			return describeApplied(tx, c, applied)
		})
}

// ProjectVariableSets reads the sets that apply to all of a project.
func (s *Service) ProjectVariableSets(
	ctx context.Context, c access.Caller, projectID string,
) ([]protocol.VariableSet, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) ([]protocol.VariableSet, error) {
		project, err := tx.Project(projectID)
		if err = cmp.Or(err, c.Require(access.Read, project.Scope())); err != nil {
			return nil, authz.NameNotFound(err, "project %q", projectID)
		}
		applied, err := tx.AppliedSets(project.Scope())
		if err != nil {
			return nil, err
		}
		return describeApplied(tx, c, applied)
	})
}

func describeApplied(tx *store.Tx, c access.Caller, applied []variable.AppliedSet) ([]protocol.VariableSet, error) {
	sets := make([]*variable.Set, len(applied))
	for i, a := range applied {
		sets[i] = a.Set
	}
	return describeSets(tx, c, sets)
}

func describeSets(tx *store.Tx, c access.Caller, sets []*variable.Set) (described []protocol.VariableSet, err error) {
	described = make([]protocol.VariableSet, len(sets))
	for i, set := range sets {
		described[i], err = describeSet(tx, c, set)
		if err != nil {
			return nil, err
		}
	}
	return described, nil
}

// CreateVariableSet makes a set, for an admin of its owner.
func (s *Service) CreateVariableSet(
	ctx context.Context, c access.Caller, orgName string, change protocol.VariableSetChange,
) (created protocol.VariableSet, err error) {
	err = authz.ChangeOrg(ctx, s.Env, c, access.OrgMember, orgName,
		func(tx *store.Tx, org access.Organization) (err error) {
			set := &variable.Set{ID: ident.New("varset"), OrgID: org.ID}
			if change.Owner != "" {
				owner, err := FindSetProject(tx, c, org.ID, change.Owner)
				if err != nil {
					return err
				}
				set.OwnerID = owner.Project
			}
			if err := c.Require(access.Admin, set.Scope()); err != nil {
				return err
			}
			created, err = s.updateSet(tx, c, set, "variable-set.create", change)
			return err
		})
	return created, err
}

// UpdateVariableSet changes a set.
func (s *Service) UpdateVariableSet(
	ctx context.Context, c access.Caller, ref authz.Ref, change protocol.VariableSetChange,
) (changed protocol.VariableSet, err error) {
	err = s.changeSet(ctx, c, ref, func(tx *store.Tx, set *variable.Set) (err error) {
		if change.Owner != "" && change.Owner != set.OwnerID {
			return fault.New(fault.Invalid, "the owner of a variable set cannot be changed; make another set")
		}
		changed, err = s.updateSet(tx, c, set, "variable-set.update", change)
		return err
	})
	return changed, err
}

// DeleteVariableSet deletes a set, and so takes its variables from its workspaces.
func (s *Service) DeleteVariableSet(ctx context.Context, c access.Caller, ref authz.Ref) error {
	return s.changeSet(ctx, c, ref, func(tx *store.Tx, set *variable.Set) error {
		if err := tx.DeleteVariableSet(set.ID); err != nil {
			return err
		}
		return s.RecordAudit(tx, c, set.Scope(), "variable-set.delete", set.Name, "")
	})
}

// AddSetVariable adds a variable to a set. If one has its key and category, replace says whether that is an error.
func (s *Service) AddSetVariable(
	ctx context.Context, c access.Caller, ref authz.Ref, v variable.Variable, replace bool,
) (variable.Variable, error) {
	return s.changeSetVariable(ctx, c, ref, "variable-set.set-variable",
		func(l *variable.List) (variable.Variable, error) {
			return l.Add(v, replace)
		})
}

// EditSetVariable changes a variable of a set with edit.
func (s *Service) EditSetVariable(
	ctx context.Context, c access.Caller, ref authz.Ref, id string, edit func(*variable.Variable) error,
) (variable.Variable, error) {
	return s.changeSetVariable(ctx, c, ref, "variable-set.set-variable",
		func(l *variable.List) (variable.Variable, error) {
			return l.Edit(id, edit)
		})
}

// DeleteSetVariable deletes a variable of a set.
func (s *Service) DeleteSetVariable(ctx context.Context, c access.Caller, ref authz.Ref, id string) error {
	_, err := s.changeSetVariable(ctx, c, ref, "variable-set.delete-variable",
		func(l *variable.List) (variable.Variable, error) {
			return l.Remove(id)
		})
	return err
}

func (s *Service) changeSetVariable(
	ctx context.Context, c access.Caller, ref authz.Ref, action string,
	change func(*variable.List) (variable.Variable, error),
) (v variable.Variable, err error) {
	err = s.changeSet(ctx, c, ref, func(tx *store.Tx, set *variable.Set) (err error) {
		v, err = change(&set.Variables)
		if err != nil {
			return err
		}
		if err := saveSet(tx, set); err != nil {
			return err
		}
		if err := tx.InvalidateSetUsers(set, s.Now()); err != nil {
			return err
		}
		return s.RecordAudit(tx, c, set.Scope(), action, set.Name, fmt.Sprintf("%s %s", v.Category, v.Key))
	})
	return v.Redacted(), err
}

// changeSet has the set's present workspaces reconciled once fn has changed it. It locks the organization,
// as making a workspace does, so that none can begin with the old values unnoticed.
func (s *Service) changeSet(
	ctx context.Context, c access.Caller, ref authz.Ref, fn func(*store.Tx, *variable.Set) error,
) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		set, err := findSet(tx, c, access.Admin, ref)
		if err != nil {
			return err
		}
		if err := tx.LockOrganization(set.OrgID); err != nil {
			return err
		}
		set, err = findSet(tx, c, access.Admin, ref)
		if err != nil {
			return err
		}
		if err := tx.InvalidateSetUsers(set, s.Now()); err != nil {
			return err
		}
		return fn(tx, set)
	})
}

func (s *Service) updateSet(
	tx *store.Tx, c access.Caller, set *variable.Set, action string, change protocol.VariableSetChange,
) (none protocol.VariableSet, err error) {
	set.Name = ptr.Deref(change.Name, set.Name)
	set.Description = ptr.Deref(change.Description, set.Description)
	set.Global = ptr.Deref(change.Global, set.Global)
	set.Priority = ptr.Deref(change.Priority, set.Priority)
	if len(change.Variables) > variable.MaxSetVariables {
		return none, fault.New(fault.TooLarge, "a set may have at most %d variables; split it", variable.MaxSetVariables)
	}
	details := []string{fmt.Sprintf("global %t, priority %t", set.Global, set.Priority)}
	for _, v := range change.Variables {
		if _, err := set.Variables.Add(v, true); err != nil {
			return none, err
		}
		details = append(details, fmt.Sprintf("set %s %s", v.Category, v.Key))
	}
	if err := saveSet(tx, set); err != nil {
		return none, err
	}
	moves, err := retarget(tx, c, set, change)
	if err != nil {
		return none, err
	}
	if err := tx.InvalidateSetUsers(set, s.Now()); err != nil {
		return none, err
	}
	if err := s.RecordAudit(
		tx, c, set.Scope(), action, set.Name, strings.Join(append(details, moves...), ", "),
	); err != nil {
		return none, err
	}
	return describeSet(tx, c, set)
}

func saveSet(tx *store.Tx, set *variable.Set) error {
	if err := set.Validate(); err != nil {
		return err
	}
	others, err := tx.VariableSets(set.OrgID)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.Name == set.Name && other.ID != set.ID {
			return fault.New(fault.Invalid, "the name %s has already been taken by another variable set", set.Name)
		}
		if err := set.CheckBeside(other); err != nil {
			return err
		}
	}
	return tx.SaveVariableSet(set)
}

// retarget changes what a set is applied to, and says how.
func retarget(
	tx *store.Tx, c access.Caller, set *variable.Set, change protocol.VariableSetChange,
) (moves []string, err error) {
	present, err := tx.SetTargets(set.ID)
	if err != nil {
		return nil, err
	}
	var add, remove []store.SetTarget
	for _, kind := range []struct {
		protocol.TargetChange
		noun string
		find func(*store.Tx, access.Caller, string, string) (store.SetTarget, error)
	}{{change.Projects, "project", FindSetProject}, {change.Workspaces, "workspace", findSetWorkspace}} {
		for i, name := range slices.Concat(kind.Add, kind.Remove) {
			t, err := kind.find(tx, c, set.OrgID, name)
			switch {
			case err != nil:
				return nil, err
			case i >= len(kind.Add):
				remove = append(remove, t)
			case set.Global:
				return nil, fault.New(fault.Invalid,
					"variable set %s is global, so it applies to %s %s already; to narrow it, turn global off",
					set.Name, kind.noun, t.Name)
			case cmp.Or(set.OwnerID, t.Project) != t.Project:
				return nil, fault.New(fault.Invalid,
					"%s %s is outside the project that owns variable set %s; use a set of the organization", kind.noun,
					t.Name, set.Name)
			default:
				add = append(add, t)
			}
		}
		for _, t := range present {
			if t.Noun() == kind.noun && (set.Global || kind.Only && !slices.Contains(add, t)) {
				remove = append(remove, t)
			}
		}
	}
	for _, t := range add {
		moves = append(moves, "attach "+t.Noun()+" "+t.Name)
		err = tx.AddSetTarget(set.ID, t.ID())
		if err != nil {
			return nil, err
		}
	}
	for _, t := range remove {
		moves = append(moves, "detach "+t.Noun()+" "+t.Name)
		err = tx.RemoveSetTarget(set.ID, t.ID())
		if err != nil {
			return nil, err
		}
	}
	return moves, nil
}

func FindSetProject(tx *store.Tx, c access.Caller, orgID, nameOrID string) (store.SetTarget, error) {
	project, err := usecase.Optional(tx.Project(nameOrID))
	if err == nil && project.OrgID != orgID {
		project, err = tx.ProjectByName(orgID, nameOrID)
	}
	if err == nil {
		err = c.Require(access.Read, project.Scope())
	}
	return store.SetTarget{Scope: project.Scope(), Name: project.Name}, authz.NameNotFound(err, "project %q", nameOrID)
}

func findSetWorkspace(tx *store.Tx, c access.Caller, orgID, nameOrID string) (store.SetTarget, error) {
	ws, err := usecase.Optional(tx.Workspace(nameOrID))
	if err == nil && (ws == nil || ws.OrgID != orgID || ws.Removed) {
		var id string
		id, err = tx.WorkspaceID(orgID, nameOrID)
		if err == nil {
			ws, err = tx.Workspace(id)
		}
	}
	if err != nil {
		return store.SetTarget{}, authz.NameNotFound(err, "workspace %q", nameOrID)
	}
	return store.SetTarget{Scope: ws.Scope(), Name: ws.Name}, authz.NameNotFound(
		c.Require(access.Read, ws.Scope()), "workspace %q", nameOrID,
	)
}

package variables

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// findSet reads a set, for a caller who has the right on the organization or project that owns it.
func findSet(tx *store.Tx, c access.Caller, right access.Right, ref authz.Ref) (*variable.Set, error) {
	set, err := authz.LookUp(tx, c, ref, tx.VariableSet, tx.VariableSetByName)
	if err == nil {
		err = c.Require(right, set.Scope())
	}
	return set, authz.NameNotFound(err, "variable set %q", ref.Name+ref.ID)
}

// describeSet leaves out sensitive values, and the targets that the caller cannot see.
func describeSet(tx *store.Tx, c access.Caller, set *variable.Set) (protocol.VariableSet, error) {
	org, err := tx.Organization(set.OrgID)
	if err != nil {
		return protocol.VariableSet{}, fmt.Errorf("read the organization: %w", err)
	}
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
	if set.OwnerID != "" {
		owner, err := tx.Project(set.OwnerID)
		if err != nil {
			return described, fmt.Errorf("read the project that owns the set: %w", err)
		}
		described.Owner = protocol.Named{ID: owner.ID, Name: owner.Name}
	}
	targets, err := tx.SetTargets(set.ID)
	if err != nil {
		return described, fmt.Errorf("read the set's targets: %w", err)
	}
	for _, t := range targets {
		list := &described.Workspaces
		if t.Workspace == "" {
			list = &described.Projects
		}
		// A workspace may have left the project that owns the set.
		if c.Can(access.Read, t.Scope) && withinOwner(set, t) {
			*list = append(*list, protocol.Named{ID: t.ID(), Name: t.Name})
		}
	}
	return described, nil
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
			return nil, fmt.Errorf("list the variable sets: %w", err)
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
				return nil, fmt.Errorf("find the workspace's variable sets: %w", err)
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
		if err == nil {
			err = c.Require(access.Read, project.Scope())
		}
		if err != nil {
			return nil, authz.NameNotFound(err, "project %q", projectID)
		}
		applied, err := tx.AppliedSets(project.Scope())
		if err != nil {
			return nil, fmt.Errorf("find the project's variable sets: %w", err)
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

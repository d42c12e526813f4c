package variables

import (
	"context"
	"fmt"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/ptr"
	"furrow/internal/core/variable"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// CreateVariableSet makes a set, for an admin of its owner.
func (s *Service) CreateVariableSet(
	ctx context.Context, c access.Caller, orgName string, change protocol.VariableSetChange,
) (created protocol.VariableSet, err error) {
	err = authz.ChangeOrg(ctx, s.Env, c, access.OrgMember, orgName,
		func(tx *store.Tx, org access.Organization) (err error) {
			set := &variable.Set{ID: ident.New("varset"), OrgID: org.ID}
			if change.Owner != "" {
				owner, err := authz.ReadableProject(tx, c, org.ID, change.Owner)
				if err != nil {
					return err
				}
				set.OwnerID = owner.ID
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
			return fmt.Errorf("delete the variable set: %w", err)
		}
		return s.RecordAudit(tx, c, set.Scope(), "variable-set.delete", set.Name, "")
	})
}

// AddSetVariable adds a variable to a set. A variable of the same key and category is an error without replace.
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
			return fmt.Errorf("invalidate the set's workspaces: %w", err)
		}
		return s.RecordAudit(tx, c, set.Scope(), action, set.Name, fmt.Sprintf("%s %s", v.Category, v.Key))
	})
	return v.Redacted(), err
}

// changeSet lets fn change a set, and has the workspaces that used the set until now reconciled. Creating a workspace
// takes the same lock on the organization, so a new workspace cannot start with the old values unnoticed.
func (s *Service) changeSet(
	ctx context.Context, c access.Caller, ref authz.Ref, fn func(*store.Tx, *variable.Set) error,
) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		find := func() (*variable.Set, error) { return findSet(tx, c, access.Admin, ref) }
		set, err := authz.Relock(tx, find, func(set *variable.Set) string { return set.OrgID })
		if err != nil {
			return err
		}
		if err := tx.InvalidateSetUsers(set, s.Now()); err != nil {
			return fmt.Errorf("invalidate the set's workspaces: %w", err)
		}
		return fn(tx, set)
	})
}

// updateSet applies a change to a new or locked set, saves the set and audits the change.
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
		return none, fmt.Errorf("invalidate the set's workspaces: %w", err)
	}
	details = append(details, moves...)
	if err := s.RecordAudit(tx, c, set.Scope(), action, set.Name, strings.Join(details, ", ")); err != nil {
		return none, err
	}
	return describeSet(tx, c, set)
}

// saveSet stores a set, unless it is invalid or conflicts with another of the organization's sets.
func saveSet(tx *store.Tx, set *variable.Set) error {
	if err := set.Validate(); err != nil {
		return err
	}
	others, err := tx.VariableSets(set.OrgID)
	if err != nil {
		return fmt.Errorf("list the variable sets: %w", err)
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

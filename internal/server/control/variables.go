package control

import (
	"cmp"
	"context"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

func sortedVariables(tx *store.Tx, workspaceID string) ([]variable.Variable, error) {
	stored, err := tx.Variables(workspaceID)
	all := make([]variable.Variable, len(stored))
	for i, v := range stored {
		all[i] = *v
	}
	slices.SortFunc(all, func(a, b variable.Variable) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Category, b.Category))
	})
	return all, err
}

// Variables reads a workspace's variables. Sensitive values are left out.
func (s *Service) Variables(ctx context.Context, c access.Caller, ref Ref) ([]variable.Variable, error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) ([]variable.Variable, error) {
		all, err := sortedVariables(tx, ws.ID)
		for i := range all {
			all[i] = all[i].Redacted()
		}
		return all, err
	})
}

// AddVariable adds a variable. If one has its key and category, replace says whether that is an error.
func (s *Service) AddVariable(ctx context.Context, c access.Caller, ref Ref, v variable.Variable, replace bool) (variable.Variable, error) {
	err := s.change(ctx, c, access.Write, ref, func(u *unit) error {
		v.ID = ident.New("var")
		if twin := u.variableLike(v); twin != nil && replace {
			v.ID = twin.ID
		}
		return u.saveVariable(v)
	})
	return v.Redacted(), err
}

// EditVariable changes a variable with edit.
func (s *Service) EditVariable(ctx context.Context, c access.Caller, ref Ref, id string, edit func(*variable.Variable)) (v variable.Variable, err error) {
	err = s.change(ctx, c, access.Write, ref, func(u *unit) error {
		old, err := u.variable(id)
		if err != nil {
			return err
		}
		v = old
		if edit(&v); old.Sensitive && !v.Sensitive {
			return fault.New(fault.Invalid, "%s is sensitive, and cannot be made readable; delete it and add it again", old.Key)
		}
		return u.saveVariable(v)
	})
	return v.Redacted(), err
}

// DeleteVariable deletes a variable.
func (s *Service) DeleteVariable(ctx context.Context, c access.Caller, ref Ref, id string) error {
	return s.change(ctx, c, access.Write, ref, func(u *unit) error {
		if _, err := u.variable(id); err != nil {
			return err
		}
		if err := u.tx.DeleteVariable(id); err != nil {
			return err
		}
		return u.loadVariables()
	})
}

func (u *unit) variable(id string) (variable.Variable, error) {
	for _, v := range u.materials.Variables {
		if v.ID == id {
			return v, nil
		}
	}
	return variable.Variable{}, fault.New(fault.NotFound, "variable %q not found", id)
}

// variableLike returns the other variable with v's key and category, or nil.
func (u *unit) variableLike(v variable.Variable) *variable.Variable {
	for _, other := range u.materials.Variables {
		if other.ID != v.ID && other.Key == v.Key && other.Category == v.Category {
			return &other
		}
	}
	return nil
}

func (u *unit) saveVariable(v variable.Variable) error {
	if err := v.Validate(); err != nil {
		return err
	}
	if u.variableLike(v) != nil {
		return fault.New(fault.Invalid, "the key %s has already been taken by another %s variable", v.Key, v.Category)
	}
	if err := u.tx.SaveVariable(u.ws.ID, v); err != nil {
		return err
	}
	return u.loadVariables()
}

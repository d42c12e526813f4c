package control

import (
	"context"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

func sortedVariables(tx *store.Tx, workspaceID string) (variable.List, error) {
	stored, err := tx.Variables(workspaceID)
	all := make(variable.List, len(stored))
	for i, v := range stored {
		all[i] = *v
	}
	slices.SortFunc(all, variable.Compare)
	return all, err
}

// Variables reads a workspace's own variables. Sensitive values are left out.
func (s *Service) Variables(ctx context.Context, c access.Caller, ref Ref) ([]variable.Variable, error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) ([]variable.Variable, error) {
		all, err := sortedVariables(tx, ws.ID)
		return all.Redacted(), err
	})
}

// AllVariables reads a workspace's variables with those of its sets, and says which do not reach a run.
// Sensitive values are left out.
func (s *Service) AllVariables(ctx context.Context, c access.Caller, ref Ref) ([]variable.Sourced, error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) ([]variable.Sourced, error) {
		loaded, err := loadInputs(tx, ws)
		if err != nil {
			return nil, err
		}
		all := loaded.Materials.Explained()
		for i := range all {
			all[i].Variable = all[i].Redacted()
		}
		return all, nil
	})
}

// AddVariable adds a variable. If one has its key and category, replace says whether that is an error.
func (s *Service) AddVariable(ctx context.Context, c access.Caller, ref Ref, v variable.Variable, replace bool) (variable.Variable, error) {
	return s.saveVariable(ctx, c, ref, func(l *variable.List) (variable.Variable, error) { return l.Add(v, replace) })
}

// EditVariable changes a variable with edit.
func (s *Service) EditVariable(ctx context.Context, c access.Caller, ref Ref, id string, edit func(*variable.Variable) error) (variable.Variable, error) {
	return s.saveVariable(ctx, c, ref, func(l *variable.List) (variable.Variable, error) { return l.Edit(id, edit) })
}

func (s *Service) saveVariable(ctx context.Context, c access.Caller, ref Ref, change func(*variable.List) (variable.Variable, error)) (v variable.Variable, err error) {
	err = s.change(ctx, c, access.Write, ref, func(u *unit) (err error) {
		if v, err = change(&u.materials.Variables); err != nil {
			return err
		}
		if err := u.tx.SaveVariable(u.ws.ID, v); err != nil {
			return err
		}
		return u.variableChanged(c, "variable.set", v)
	})
	return v.Redacted(), err
}

// DeleteVariable deletes a variable.
func (s *Service) DeleteVariable(ctx context.Context, c access.Caller, ref Ref, id string) error {
	return s.change(ctx, c, access.Write, ref, func(u *unit) error {
		v, err := u.materials.Variables.Find(id)
		if err != nil {
			return err
		}
		if err := u.tx.DeleteVariable(id); err != nil {
			return err
		}
		return u.variableChanged(c, "variable.delete", v)
	})
}

func (u *unit) variableChanged(c access.Caller, action string, v variable.Variable) error {
	if err := u.audit(c, action, "%s %s", v.Category, v.Key); err != nil {
		return err
	}
	return u.loadMaterials()
}

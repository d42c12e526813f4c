package variables

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

// Variables reads a workspace's own variables. Sensitive values are left out.
func (s *Service) Variables(ctx context.Context, c access.Caller, ref authz.Ref) ([]variable.Variable, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) ([]variable.Variable, error) {
			all, err := inputs.SortedVariables(tx, ws.ID)
			return all.Redacted(), err
		})
}

// AllVariables reads a workspace's variables with those of its sets, and says which do not reach a run.
// Sensitive values are left out.
func (s *Service) AllVariables(ctx context.Context, c access.Caller, ref authz.Ref) ([]variable.Sourced, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) ([]variable.Sourced, error) {
			loaded, err := inputs.Load(tx, ws)
			if err != nil {
				return nil, fmt.Errorf("load the workspace's inputs: %w", err)
			}
			all := loaded.Sources.Explained()
			for i := range all {
				all[i].Variable = all[i].Redacted()
			}
			return all, nil
		})
}

// AddVariable adds a variable. A variable with the same key and category is an error, unless replace is set.
func (s *Service) AddVariable(
	ctx context.Context, c access.Caller, ref authz.Ref, v variable.Variable, replace bool,
) (variable.Variable, error) {
	return s.saveVariable(ctx, c, ref, func(l *variable.List) (variable.Variable, error) { return l.Add(v, replace) })
}

// EditVariable changes a variable with edit.
func (s *Service) EditVariable(
	ctx context.Context, c access.Caller, ref authz.Ref, id string, edit func(*variable.Variable) error,
) (variable.Variable, error) {
	return s.saveVariable(ctx, c, ref, func(l *variable.List) (variable.Variable, error) { return l.Edit(id, edit) })
}

func (s *Service) saveVariable(
	ctx context.Context, c access.Caller, ref authz.Ref, change func(*variable.List) (variable.Variable, error),
) (v variable.Variable, err error) {
	err = lifecycle.Change(ctx, s.Env, c, access.Write, ref, func(wtx *lifecycle.WorkspaceTx) (err error) {
		v, err = change(&wtx.Sources.Variables)
		if err != nil {
			return err
		}
		if err := wtx.Tx.SaveVariable(wtx.Workspace.ID, v); err != nil {
			return fmt.Errorf("save the variable: %w", err)
		}
		return variableChanged(wtx, c, "variable.set", v)
	})
	return v.Redacted(), err
}

// DeleteVariable deletes a variable.
func (s *Service) DeleteVariable(ctx context.Context, c access.Caller, ref authz.Ref, id string) error {
	return lifecycle.Change(ctx, s.Env, c, access.Write, ref, func(wtx *lifecycle.WorkspaceTx) error {
		v, err := wtx.Sources.Variables.Find(id)
		if err != nil {
			return err
		}
		if err := wtx.Tx.DeleteVariable(id); err != nil {
			return fmt.Errorf("delete the variable: %w", err)
		}
		return variableChanged(wtx, c, "variable.delete", v)
	})
}

// variableChanged audits a change, and reloads the workspace's inputs so that the commit sees the new value.
func variableChanged(wtx *lifecycle.WorkspaceTx, c access.Caller, action string, v variable.Variable) error {
	if err := wtx.Audit(c, action, "%s %s", v.Category, v.Key); err != nil {
		return err
	}
	return wtx.LoadInputs()
}

package views

import (
	"context"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Affected names the workspaces that a run affects: those of its project, then the others that the caller may read.
func Affected(tx *store.Tx, c access.Caller, r Run) ([]string, error) {
	names := slices.Clone(r.Affects)
	for some := range slices.Chunk(r.AffectsElsewhere, usecase.PageSize) {
		found, err := ReadableNamed(tx, c, r.Workspace.OrgID, some)
		if err != nil {
			return nil, err
		}
		for _, ws := range found {
			names = append(names, ws.Name)
		}
	}
	slices.Sort(names[len(r.Affects):])
	return names, nil
}

// Run is a run with its workspace.
type Run struct {
	*run.Run
	Workspace Workspace
}

// ReadRun checks the caller's right, and reads something of a run. A run outlives its workspace.
func ReadRun[T any](
	ctx context.Context, env *usecase.Env, c access.Caller, id string, fn func(*store.Tx, Run) (T, error),
) (T, error) {
	return usecase.View(ctx, env, func(tx *store.Tx) (none T, err error) {
		r, err := tx.Run(id)
		if err != nil {
			return none, authz.NameNotFound(err, "run %q", id)
		}
		ws, err := authz.AuthorizeID(tx, c, access.Read, r.WorkspaceID)
		if err != nil {
			return none, authz.NameNotFound(err, "run %q", id)
		}
		found, err := WithOrg(tx, ws)
		if err != nil {
			return none, err
		}
		return fn(tx, Run{r, found})
	})
}

func DescribeRun(r *run.Run, ws *workspace.Workspace) protocol.Run {
	return protocol.Run{
		ID:          r.ID,
		Workspace:   ws.Name,
		Status:      r.Status,
		Trigger:     r.Trigger(),
		Mode:        r.Mode,
		Options:     r.Options,
		Message:     r.Message,
		Revision:    r.Revision,
		Engine:      r.Engine,
		HasChanges:  r.HasChanges,
		Counts:      r.Counts,
		Affects:     r.Affects,
		Warnings:    r.Warnings,
		Comments:    r.Comments,
		Gates:       r.Gates,
		Assertions:  r.Assertions,
		Confirmable: r.Confirmable(),
		Overridable: r.Overridable(),
		Stages:      r.Stages,
		Done:        r.Done(),
		Timeline:    r.Timeline,
	}
}

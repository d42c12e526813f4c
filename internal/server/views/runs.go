package views

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Run is a run with its workspace.
type Run struct {
	*run.Run
	Workspace Workspace
}

// ReadRun checks that the caller may read a run, and passes the run to fn. The run's workspace may have been removed.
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
		return fn(tx, Run{Run: r, Workspace: found})
	})
}

// DescribeRun returns a run in its native form, without its planned changes.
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
		Commit:      r.Commit,
		Cause:       r.Cause,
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

		Reviews:        r.Reviews,
		VersionChanges: r.VersionChanges,
	}
}

// Affected names the workspaces that a run affects: those of its project, then the others that the caller may read.
func Affected(tx *store.Tx, c access.Caller, r Run) ([]string, error) {
	names := slices.Clone(r.Affects)
	for page := range slices.Chunk(r.AffectsElsewhere, usecase.PageSize) {
		found, err := ReadableNamed(tx, c, r.Workspace.OrgID, page)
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

// WithWorkspaces pairs each run with its workspace, which it reads only once.
func WithWorkspaces(tx *store.Tx, runs []*run.Run) (all []Run, err error) {
	owners := map[string]Workspace{}
	for _, r := range runs {
		owner, known := owners[r.WorkspaceID]
		if !known {
			ws, err := tx.WorkspaceOrPlaceholder(r.WorkspaceID)
			if err != nil {
				return nil, fmt.Errorf("read the run's workspace: %w", err)
			}
			owner, err = WithOrg(tx, ws)
			if err != nil {
				return nil, err
			}
			owners[ws.ID] = owner
		}
		all = append(all, Run{Run: r, Workspace: owner})
	}
	return all, nil
}

// StagesWithFindings returns a run's stages, with the findings that their tasks reported.
func StagesWithFindings(tx *store.Tx, r *run.Run) (stages []run.Stage, err error) {
	stages = run.CloneStages(r.Stages)
	for _, s := range stages {
		for i := range s.Tasks {
			stored := blob.Findings(r.ID, run.TaskRef{Stage: s.Name, Index: i})
			s.Tasks[i].Findings, err = usecase.Optional(stored.Get(tx))
			if err != nil {
				return nil, fmt.Errorf("read a task's findings: %w", err)
			}
		}
	}
	return stages, nil
}

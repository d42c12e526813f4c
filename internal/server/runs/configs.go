package runs

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// CreateConfigVersion announces an upload.
func (s *Service) CreateConfigVersion(
	ctx context.Context, c access.Caller, ref authz.Ref, cv run.ConfigVersion,
) (*run.ConfigVersion, error) {
	return &cv, lifecycle.Change(ctx, s.Env, c, access.Plan, ref, func(wtx *lifecycle.WorkspaceTx) error {
		// Refusing now spares the upload.
		if err := wtx.Workspace.LocalError(); err != nil {
			return err
		}
		// The upload queues a run, so the right to that is needed already.
		if cv.AutoQueue && !cv.Speculative {
			if err := c.Require(access.Write, wtx.Workspace.Scope()); err != nil {
				return err
			}
		}
		if !cv.Speculative && !cv.Provisional {
			if refusal := checkMayApply(c, wtx.Workspace); refusal != nil {
				if !cv.ByCLI || cv.AutoQueue {
					return refusal
				}
				// The stock CLI announces a query just as it does an apply. A provisional upload serves the query, and
				// never becomes current. An apply is refused later, when the CLI asks for the run.
				cv.Provisional = true
			}
		}
		cv.ID = ident.New("cv")
		cv.WorkspaceID = wtx.Workspace.ID
		cv.CreatedBy = c.Name
		cv.CreatedAt = wtx.Now.UTC()
		cv.CreatorID = c.ID
		if !cv.Speculative && !cv.Provisional {
			wtx.Workspace.AnnouncedConfigID = cv.ID
		}
		if err := wtx.Tx.SaveConfigVersion(&cv); err != nil {
			return fmt.Errorf("save the configuration version: %w", err)
		}
		return wtx.Audit(c, "configuration.create", "%s", cv.ID)
	})
}

// checkMayApply returns an error unless the caller may apply an upload in the workspace.
func checkMayApply(c access.Caller, ws *workspace.Workspace) error {
	if err := c.Require(access.Write, ws.Scope()); err != nil {
		return err
	}
	return ws.CheckApply(false)
}

// ConfigVersion reads a configuration version.
func (s *Service) ConfigVersion(ctx context.Context, c access.Caller, id string) (*run.ConfigVersion, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (*run.ConfigVersion, error) {
		cv, err := tx.ConfigVersion(id)
		if err == nil {
			_, err = authz.AuthorizeID(tx, c, access.Read, cv.WorkspaceID)
		}
		return cv, authz.NameNotFound(err, "configuration version %q", id)
	})
}

func findConfigVersion(tx *store.Tx, id string) (*run.ConfigVersion, error) {
	cv, err := tx.ConfigVersion(id)
	return cv, authz.NameNotFound(err, "configuration version %q", id)
}

// ConfigVersions reads a part of a workspace's configuration versions, newest first.
func (s *Service) ConfigVersions(
	ctx context.Context, c access.Caller, ref authz.Ref, offset, limit int,
) (usecase.Slice[*run.ConfigVersion], error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) (found usecase.Slice[*run.ConfigVersion], err error) {
			found.Items, found.Total, err = tx.ConfigVersions(ws.ID, offset, limit)
			return found, err
		})
}

// ArchiveConfig makes a configuration version give up its upload, which can then be neither run nor
// downloaded. The bytes stay for as long as a run's inputs need them.
func (s *Service) ArchiveConfig(ctx context.Context, c access.Caller, id string) error {
	found, err := s.ConfigVersion(ctx, c, id)
	if err != nil {
		return err
	}
	return lifecycle.Change(ctx, s.Env, c, access.Write, authz.Ref{ID: found.WorkspaceID},
		func(wtx *lifecycle.WorkspaceTx) error {
			cv, err := findConfigVersion(wtx.Tx, id)
			if err != nil || !cv.ArchivedAt.IsZero() {
				return err
			}
			// Clients match these words.
			const refusal = "transition not allowed: the configuration could not be archived because "
			switch {
			case cv.ID == wtx.Workspace.ConfigVersionID:
				return fault.New(fault.Conflict, refusal+"it is current; upload another first")
			case cv.Archive == "":
				return fault.New(fault.Conflict, refusal+"it has not been uploaded")
			case slices.ContainsFunc(wtx.Runs, func(r *run.Run) bool { return r.ConfigVersionID == id }):
				return fault.New(fault.Conflict, refusal+"a run of it has not ended")
			}
			cv.Archive = ""
			cv.ArchivedAt = wtx.Now.UTC()
			if err := wtx.Tx.SaveConfigVersion(cv); err != nil {
				return fmt.Errorf("save the configuration version: %w", err)
			}
			return wtx.Audit(c, "configuration.archive", "%s", id)
		})
}

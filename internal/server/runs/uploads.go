package runs

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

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

// DownloadConfig opens a configuration version's archive. That needs the right to write,
// since it holds whatever lay beside the code, such as tfvars files.
func (s *Service) DownloadConfig(ctx context.Context, c access.Caller, id string) (*blob.Reader, error) {
	content, err := authz.Disclose(ctx, s.Env, c, func(tx *store.Tx) (store.Content, authz.Disclosure, error) {
		cv, err := findConfigVersion(tx, id)
		if err != nil {
			return store.Content{}, authz.Disclosure{}, err
		}
		ws, err := authz.AuthorizeID(tx, c, access.Write, cv.WorkspaceID)
		if err != nil {
			return store.Content{}, authz.Disclosure{}, authz.NameNotFound(err, "configuration version %q", id)
		}
		disclosed := authz.Disclosure{Of: ws, Action: authz.ConfigurationRead, Detail: id}
		content, err := tx.BlobContent(blob.Archive(ws.OrgID, cv.Archive))
		return content, disclosed, authz.NameNotFound(err, "the upload of configuration version %s", id)
	})
	if err != nil {
		return nil, err
	}
	return blob.Open(ctx, s.Env, content)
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

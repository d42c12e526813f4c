package runs

import (
	"context"
	"fmt"
	"io"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// DownloadConfig opens a configuration version's archive. That needs the right to write,
// since it holds whatever lay beside the code, such as tfvars files.
func (s *Service) DownloadConfig(ctx context.Context, c access.Caller, id string) (blob.SizedReader, error) {
	stored, err := authz.Disclose(ctx, s.Env, c, func(tx *store.Tx) (trees.Archive, authz.Disclosure, error) {
		cv, err := findConfigVersion(tx, id)
		if err != nil {
			return trees.Archive{}, authz.Disclosure{}, err
		}
		ws, err := authz.AuthorizeID(tx, c, access.Write, cv.WorkspaceID)
		if err != nil {
			return trees.Archive{}, authz.Disclosure{}, authz.NameNotFound(err, "configuration version %q", id)
		}
		disclosed := authz.Disclosure{Of: ws, Action: authz.ConfigurationRead, Detail: id}
		stored, err := trees.Find(tx, ws.OrgID, cv.Archive)
		return stored, disclosed, authz.NameNotFound(err, "the upload of configuration version %s", id)
	})
	if err != nil {
		return nil, err
	}
	return stored.Tarball(ctx, s.Env)
}

// UploadConfig stores a configuration version's archive.
func (s *Service) UploadConfig(ctx context.Context, c access.Caller, id string, body io.Reader) error {
	ws, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (*workspace.Workspace, error) {
		cv, err := s.uploadable(tx, c, id)
		if err != nil {
			return nil, err
		}
		return tx.Workspace(cv.WorkspaceID)
	})
	if err != nil {
		return err
	}
	upload, err := trees.Split(ctx, s.Env, ws.OrgID, body)
	if err == nil {
		return s.endUpload(ctx, c, id, func(wtx *lifecycle.WorkspaceTx) error { return uploadConfig(wtx, c, id, upload) })
	}
	if fault.CodeOf(err) == "" {
		return err
	}
	return s.endUpload(ctx, c, id, func(wtx *lifecycle.WorkspaceTx) error { return refuseUpload(wtx, id, err) })
}

// endUpload calls record with the workspace of a configuration version locked.
func (s *Service) endUpload(
	ctx context.Context, c access.Caller, id string, record func(*lifecycle.WorkspaceTx) error,
) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		// The sender chooses how long the body takes, and may have lost the token or the right by now.
		cv, err := s.uploadable(tx, c, id)
		if err != nil {
			return err
		}
		ws, err := authz.Ref{ID: cv.WorkspaceID}.Find(tx, tx.LockWorkspace)
		if err != nil {
			return err
		}
		return lifecycle.WithLockedWorkspace(s.Env, tx, ws, record)
	})
}

// uploadable finds a configuration version that the caller may complete now.
func (s *Service) uploadable(tx *store.Tx, c access.Caller, id string) (*run.ConfigVersion, error) {
	cv, err := findConfigVersion(tx, id)
	if err == nil && c.TokenID != "" {
		c, err = account.URLTokenCaller(s.Env, tx, c.TokenID)
	}
	if err != nil {
		return nil, err
	}
	right := access.Write
	if cv.Speculative || cv.Provisional && !cv.AutoQueue {
		right = access.Plan
	}
	_, err = authz.AuthorizeID(tx, c, right, cv.WorkspaceID)
	return cv, authz.NameNotFound(err, "configuration version %q", id)
}

func refuseUpload(wtx *lifecycle.WorkspaceTx, id string, refusal error) error {
	cv, err := findConfigVersion(wtx.Tx, id)
	if err != nil {
		return err
	}
	if !cv.ByCLI || cv.Archive != "" {
		return refusal
	}
	// Of a refused upload the stock CLI shows only the status code. It is told why when it asks for the run.
	cv.Refusal = fault.Message(refusal)
	return wtx.Tx.SaveConfigVersion(cv)
}

func uploadConfig(wtx *lifecycle.WorkspaceTx, c access.Caller, id string, upload *trees.Upload) error {
	cv, err := findConfigVersion(wtx.Tx, id)
	if err != nil {
		return err
	}
	if err := upload.Keep(wtx.Tx); err != nil {
		return fmt.Errorf("keep the archive: %w", err)
	}
	if upload.Name == cv.Archive {
		return nil
	}
	if cv.Archive != "" || !cv.ArchivedAt.IsZero() {
		return fault.New(fault.Conflict, "configuration version %s is already uploaded; make a new one", cv.ID)
	}
	cv.Archive = upload.Name
	cv.Refusal = ""
	if !cv.Speculative && !cv.Provisional {
		wtx.Workspace.ConfigVersionID = cv.ID
	}
	if err := wtx.Tx.SaveConfigVersion(cv); err != nil || !cv.AutoQueue {
		return err
	}
	req := lifecycle.RunRequest{ConfigVersionID: cv.ID}
	r, err := wtx.StartRun(lifecycle.ByUploader(cv), lifecycle.UploadRun{RunRequest: req})
	if err != nil {
		return err
	}
	return wtx.Audit(c, "run.create", "%s, by the upload of %s", r.ID, cv.ID)
}

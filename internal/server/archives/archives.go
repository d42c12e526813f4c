// Package archives takes the uploads of local code that `furrow apply` sends, and decides who may use each.
//
// Readers see an upload's digest, so knowing it proves nothing. A caller may name only
// an archive whose files they have sent, or could get by changing a workspace that has it.
package archives

import (
	"context"
	"fmt"
	"io"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// Service takes uploads.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}

// Check returns an error unless the organization has the archive, and the caller need not send it.
func (s *Service) Check(ctx context.Context, c access.Caller, orgName, digest string) error {
	have, err := authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (bool, error) {
		return hasArchive(tx, c, orgID, digest)
	})
	if err == nil && !have {
		return fault.New(fault.NotFound, "archive %q not found", digest)
	}
	return err
}

// Put stores a local source.
func (s *Service) Put(ctx context.Context, c access.Caller, orgName, digest string, body io.Reader) error {
	orgID, err := authz.ReadOrg(ctx, s.Env, c, orgName, func(_ *store.Tx, orgID string) (string, error) {
		return orgID, mayUpload(c, orgID)
	})
	if err != nil {
		return err
	}
	upload, err := trees.Split(ctx, s.Env, orgID, body)
	if err != nil {
		return err
	}
	if upload.Name != digest {
		return fault.New(fault.Invalid, "the archive's digest is %s, not %s; send it again", upload.Name, digest)
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		if _, err := authz.OrgFor(tx, c, access.OrgMember, orgName); err != nil {
			return err
		}
		if err := upload.Keep(tx); err != nil {
			return fmt.Errorf("keep the archive: %w", err)
		}
		return tx.AddUploader(blob.Archive(orgID, digest), c.ID)
	})
}

// mayUpload returns an error unless the caller could use an archive in some workspace, if only in a preview.
func mayUpload(c access.Caller, orgID string) error {
	if c.HasAnywhere(access.LevelPlan, orgID) {
		return nil
	}
	return fault.New(fault.Forbidden,
		"sending code needs plan access to a workspace, and %s has none; an admin can give it with `furrow grant`", c.Name)
}

// hasArchive reports whether the caller has sent the archive, or may write to every workspace that could have it.
func hasArchive(tx *store.Tx, c access.Caller, orgID, digest string) (bool, error) {
	if trees.IsFromWorker(digest) {
		// It may hold private modules, and has not been checked for links that lead outside.
		return false, nil
	}
	if c.Can(access.Write, access.Scope{Org: orgID}) {
		return tx.HasBlob(blob.Archive(orgID, digest))
	}
	return tx.HasUploaded(blob.Archive(orgID, digest), c.ID)
}

// MayName reports whether the caller may give the archive to a workspace.
func MayName(tx *store.Tx, c access.Caller, ws *workspace.Workspace, digest string) (bool, error) {
	if digest == ws.Archive {
		return true, nil
	}
	stored, err := tx.HasBlob(blob.Archive(ws.OrgID, digest))
	if err != nil || !stored {
		return false, err
	}
	has, err := hasArchive(tx, c, ws.OrgID, digest)
	if err != nil || has {
		return has, err
	}
	// Only a document that is applied without its directory gets this far, so digests have no index.
	for after := ""; ; {
		others, err := tx.WorkspacesAfter(c.Readable(ws.OrgID), after, usecase.PageSize)
		if err != nil {
			return false, fmt.Errorf("look for the archive's workspaces: %w", err)
		}
		for _, other := range others {
			if other.Archive == digest && c.Can(access.Write, other.Scope()) {
				return true, nil
			}
			after = other.Name
		}
		if len(others) < usecase.PageSize {
			return false, nil
		}
	}
}

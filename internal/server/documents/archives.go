package documents

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// CheckArchive returns an error unless the organization has the archive, and the caller need not send it.
func (s *Service) CheckArchive(ctx context.Context, c access.Caller, orgName, digest string) error {
	have, err := authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (bool, error) {
		return hasArchive(tx, c, orgID, digest)
	})
	if err == nil && !have {
		return fault.New(fault.NotFound, "archive %q not found", digest)
	}
	return err
}

// PutArchive stores a local source.
func (s *Service) PutArchive(ctx context.Context, c access.Caller, orgName, digest string, body io.Reader) error {
	_, err := authz.ReadOrg(ctx, s.Env, c, orgName, func(_ *store.Tx, orgID string) (string, error) {
		return orgID, mayUpload(c, orgID)
	})
	if err != nil {
		return err
	}
	return blob.PutArchive(ctx, s.Env, blob.ArchiveSource{Body: body, Digest: digest}, func(up blob.ArchiveUpload) error {
		return s.Store.Update(ctx, func(tx *store.Tx) error {
			org, err := authz.OrgFor(tx, c, access.OrgMember, orgName)
			if err != nil {
				return err
			}
			if err := up.KeepFor(tx, org.ID); err != nil {
				return fmt.Errorf("keep the archive: %w", err)
			}
			return tx.AddUploader(blob.Archive(org.ID, digest), c.ID)
		})
	})
}

// mayUpload returns an error unless the caller could use an archive in some workspace.
func mayUpload(c access.Caller, orgID string) error {
	if c.HasAnywhere(access.LevelWrite, orgID) {
		return nil
	}
	return fault.New(fault.Forbidden,
		"applying code needs write access to a workspace, and %s has none; an admin can give it with `furrow grant`", c.Name)
}

// storeCode returns the archive of an inline module or a local directory, or "" for any other spec.
func (a *applier) storeCode(ws *workspace.Workspace) (string, error) {
	spec := ws.Spec
	if spec.Module != "" {
		var packed bytes.Buffer
		if err := archive.PackFiles(&packed, map[string][]byte{"main.tf": []byte(spec.Module)}); err != nil {
			return "", err
		}
		return blob.KeepArchive(a.tx, a.orgID, packed.Bytes())
	}
	address, _ := source.Parse(spec.Source) // The request has been validated.
	if address.Kind != source.Local {
		return "", nil
	}
	digest := ptr.Deref(spec.Upload, workspace.Upload{}).Digest
	allowed, err := mayNameArchive(a.tx, a.caller, ws, digest)
	if err != nil {
		return "", err
	}
	if !allowed && digest != "" {
		// Someone else's archive is treated as a missing one, even by a dry run, which goes on without it.
		digest = "withheld-" + digest
	}
	have, err := a.tx.UseArchive(blob.Archive(a.orgID, digest))
	if !have && (!a.req.DryRun || digest == "") {
		const message = "the server has no copy of this directory that you may use; " +
			"run `furrow apply` where the directory is, or upload an archive and name it in spec.upload"
		a.refuse(protocol.KindWorkspace, ws.Name, message, "spec", "source")
	}
	return digest, err
}

// Readers see an upload's digest, so knowing it proves nothing. A caller may name only
// an archive whose files they have sent, or could get by changing a workspace that has it.

// hasArchive reports whether the caller has sent the archive, or may write to every workspace that could have it.
func hasArchive(tx *store.Tx, c access.Caller, orgID, digest string) (bool, error) {
	if c.Can(access.Write, access.Scope{Org: orgID}) {
		return tx.HasBlob(blob.Archive(orgID, digest))
	}
	return tx.HasUploaded(blob.Archive(orgID, digest), c.ID)
}

// mayNameArchive reports whether the caller may give the archive to a workspace.
func mayNameArchive(tx *store.Tx, c access.Caller, ws *workspace.Workspace, digest string) (bool, error) {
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

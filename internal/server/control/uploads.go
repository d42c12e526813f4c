package control

import (
	"cmp"
	"context"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// ConfigVersions reads a part of a workspace's configuration versions, newest first.
func (s *Service) ConfigVersions(ctx context.Context, c access.Caller, ref Ref, offset, limit int) (Slice[*run.ConfigVersion], error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (found Slice[*run.ConfigVersion], err error) {
		found.Items, found.Total, err = tx.ConfigVersions(ws.ID, offset, limit)
		return found, err
	})
}

// DownloadConfig reads a configuration version's archive. That needs the right to write,
// since it holds whatever lay beside the code, such as tfvars files.
func (s *Service) DownloadConfig(ctx context.Context, c access.Caller, id string) ([]byte, error) {
	return disclose(ctx, s, c, func(tx *store.Tx) ([]byte, disclosure, error) {
		cv, err := findConfigVersion(tx, id)
		if err != nil {
			return nil, disclosure{}, err
		}
		ws, err := authorizeID(tx, c, access.Write, cv.WorkspaceID)
		if err != nil {
			return nil, disclosure{}, named(err, "configuration version %q", id)
		}
		data, err := tx.Blob(archiveBlob(ws.OrgID, cv.Archive))
		return data, disclosure{ws, configurationRead, id}, named(err, "the upload of configuration version %s", id)
	})
}

// ArchiveConfig makes a configuration version give up its upload, which can then be neither run nor
// downloaded. The bytes stay for as long as a run's inputs need them.
func (s *Service) ArchiveConfig(ctx context.Context, c access.Caller, id string) error {
	found, err := s.ConfigVersion(ctx, c, id)
	if err != nil {
		return err
	}
	return s.change(ctx, c, access.Write, Ref{ID: found.WorkspaceID}, func(u *unit) error {
		cv, err := findConfigVersion(u.tx, id)
		if err != nil || !cv.ArchivedAt.IsZero() {
			return err
		}
		// Clients match these words.
		const refusal = "transition not allowed: the configuration could not be archived because "
		switch {
		case cv.ID == u.ws.ConfigVersionID:
			return fault.New(fault.Conflict, refusal+"it is current; upload another first")
		case cv.Archive == "":
			return fault.New(fault.Conflict, refusal+"it has not been uploaded")
		case slices.ContainsFunc(u.Runs, func(r *run.Run) bool { return r.ConfigVersionID == id }):
			return fault.New(fault.Conflict, refusal+"a run of it has not ended")
		}
		cv.Archive, cv.ArchivedAt = "", u.Now.UTC()
		return cmp.Or(u.tx.SaveConfigVersion(cv), u.audit(c, "configuration.archive", "%s", id))
	})
}

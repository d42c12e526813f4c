package control

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/server/store"
)

// CreateConfigVersion announces an upload.
func (s *Service) CreateConfigVersion(ctx context.Context, c access.Caller, ref Ref, cv run.ConfigVersion) (*run.ConfigVersion, error) {
	return &cv, s.change(ctx, c, access.Plan, ref, func(u *unit) error {
		// Refusing now spares the upload.
		if err := u.ws.LocalError(); err != nil {
			return err
		}
		// The upload queues a run, so the right to that is needed already.
		if cv.AutoQueue && !cv.Speculative {
			if err := c.Require(access.Write, u.ws.Scope()); err != nil {
				return err
			}
		}
		if !cv.Speculative && !cv.Provisional {
			err := cmp.Or(c.Require(access.Write, u.ws.Scope()), u.ws.CheckApply(false))
			// The stock CLI announces a query as it does an apply, which is refused when it is asked for.
			if cv.Provisional = err != nil; cv.Provisional && (!cv.ByCLI || cv.AutoQueue) {
				return err
			}
		}
		cv.ID, cv.WorkspaceID, cv.CreatedBy, cv.CreatedAt = ident.New("cv"), u.ws.ID, c.Name, u.Now.UTC()
		cv.CreatorID = c.ID
		if !cv.Speculative && !cv.Provisional {
			u.ws.AnnouncedConfigID = cv.ID
		}
		return cmp.Or(u.tx.SaveConfigVersion(&cv), u.audit(c, "configuration.create", "%s", cv.ID))
	})
}

// ConfigVersion reads a configuration version.
func (s *Service) ConfigVersion(ctx context.Context, c access.Caller, id string) (*run.ConfigVersion, error) {
	return view(ctx, s, func(tx *store.Tx) (*run.ConfigVersion, error) {
		cv, err := tx.ConfigVersion(id)
		if err == nil {
			_, err = authorizeID(tx, c, access.Read, cv.WorkspaceID)
		}
		return cv, named(err, "configuration version %q", id)
	})
}

func findConfigVersion(tx *store.Tx, id string) (*run.ConfigVersion, error) {
	cv, err := tx.ConfigVersion(id)
	return cv, named(err, "configuration version %q", id)
}

// UploadConfig stores a configuration version's archive, which body reads.
func (s *Service) UploadConfig(ctx context.Context, c access.Caller, id string, body func() ([]byte, error)) error {
	_, err := view(ctx, s, func(tx *store.Tx) (*run.ConfigVersion, error) { return s.uploadable(tx, c, id) })
	if err != nil {
		return err
	}
	data, refusal := body()
	if refusal == nil {
		refusal = s.checkArchive(data)
	}
	if refusal != nil && fault.CodeOf(refusal) == "" {
		return refusal
	}
	return s.store.Update(ctx, func(tx *store.Tx) error {
		// The sender chooses how long the body takes, and may have lost the token or the right by now.
		cv, err := s.uploadable(tx, c, id)
		if err != nil {
			return err
		}
		ws, err := Ref{ID: cv.WorkspaceID}.find(tx, tx.LockWorkspace)
		if err != nil {
			return err
		}
		return s.with(tx, ws, func(u *unit) error { return u.uploadConfig(c, id, data, refusal) })
	})
}

// uploadable finds a configuration version that the caller may complete now.
func (s *Service) uploadable(tx *store.Tx, c access.Caller, id string) (*run.ConfigVersion, error) {
	cv, err := findConfigVersion(tx, id)
	if err == nil && c.TokenID != "" {
		c, err = s.grantHolder(tx, c.TokenID)
	}
	if err != nil {
		return nil, err
	}
	right := access.Write
	if cv.Speculative || cv.Provisional && !cv.AutoQueue {
		right = access.Plan
	}
	_, err = authorizeID(tx, c, right, cv.WorkspaceID)
	return cv, named(err, "configuration version %q", id)
}

func (u *unit) uploadConfig(c access.Caller, id string, data []byte, refusal error) error {
	cv, err := findConfigVersion(u.tx, id)
	if err != nil {
		return err
	}
	if refusal != nil {
		if !cv.ByCLI || cv.Archive != "" {
			return refusal
		}
		// Of a refused upload the stock CLI shows only the status code. It is told why when it asks for the run.
		cv.Refusal = refusal.Error()
		return u.tx.SaveConfigVersion(cv)
	}
	digest, err := keepArchive(u.tx, u.ws.OrgID, data)
	if err != nil || digest == cv.Archive {
		return err
	}
	if cv.Archive != "" || !cv.ArchivedAt.IsZero() {
		return fault.New(fault.Conflict, "configuration version %s is already uploaded; make a new one", cv.ID)
	}
	cv.Archive, cv.Refusal = digest, ""
	if !cv.Speculative && !cv.Provisional {
		u.ws.ConfigVersionID = cv.ID
	}
	if err := u.tx.SaveConfigVersion(cv); err != nil || !cv.AutoQueue {
		return err
	}
	r, err := u.createRun(RunRequest{ConfigVersionID: cv.ID, creatorID: cv.CreatorID}, cv.CreatedBy)
	if err != nil {
		return err
	}
	return u.audit(c, "run.create", "%s, by the upload of %s", r.ID, cv.ID)
}

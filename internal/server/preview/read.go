package preview

import (
	"context"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// Get reads a preview, or waits a while for it to change.
func (s *Service) Get(
	ctx context.Context, c access.Caller, orgName, id string, q protocol.PreviewQuery,
) (described protocol.Preview, err error) {
	var patience time.Duration
	if q.After > 0 {
		patience = usecase.LongPoll
	}
	err = s.Await(ctx, id, patience, func() (bool, error) {
		return usecase.View(ctx, s.Env, func(tx *store.Tx) (bool, error) {
			p, err := find(tx, c, orgName, id, tx.Preview)
			return err == nil && (p.Version > q.After || p.State.Ended()), err
		})
	})
	if err != nil {
		return described, err
	}
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Preview, error) {
		p, err := find(tx, c, orgName, id, tx.Preview)
		if err != nil {
			return described, err
		}
		return Describe(tx, c, p, q.Brief)
	})
}

// find reads a preview with read, which may lock it. A caller may see their own previews, those of the Repositories in
// their projects, and those that affect a workspace which they may read.
func find(
	tx *store.Tx, c access.Caller, orgName, id string, read func(string) (*preview.Preview, error),
) (*preview.Preview, error) {
	org, err := authz.OrgFor(tx, c, access.OrgMember, orgName)
	if err != nil {
		return nil, err
	}
	p, err := read(id)
	if err != nil {
		return nil, authz.NameNotFound(err, "preview %q", id)
	}
	readable := func(it *preview.Item) bool { return c.Can(access.Read, it.Scope) }
	if p.OrgID != org.ID || !readsAll(c, p) && !slices.ContainsFunc(p.Affected(), readable) {
		return nil, authz.NameNotFound(access.ErrHidden, "preview %q", id)
	}
	return p, nil
}

// readsAll reports whether the caller may read the change itself, and so what is said about its documents.
func readsAll(c access.Caller, p *preview.Preview) bool {
	return c.ID == p.CreatorID || c.Can(access.Read, access.Scope{Org: p.OrgID, Project: p.ProjectID})
}

func mayCancel(c access.Caller, p *preview.Preview) bool {
	return c.ID == p.CreatorID || c.Can(access.Write, access.Scope{Org: p.OrgID, Project: p.ProjectID})
}

// Cancel ends a preview and its plans. One that has ended stays as it is.
func (s *Service) Cancel(ctx context.Context, c access.Caller, orgName, id string) (protocol.Preview, error) {
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		p, err := find(tx, c, orgName, id, tx.LockPreview)
		if err != nil {
			return err
		}
		if !mayCancel(c, p) {
			return fault.New(fault.Forbidden, "preview %s is %s's, and %s may not cancel it", id, p.CreatedBy, c.Name)
		}
		if p.State.Ended() {
			return nil
		}
		if err := s.RecordAudit(tx, c, access.Scope{Org: p.OrgID}, "preview.cancel", id, ""); err != nil {
			return fmt.Errorf("audit the cancel: %w", err)
		}
		return s.end(tx, p, preview.Canceled, "Canceled by "+c.Name+".")
	})
	if err != nil {
		return protocol.Preview{}, err
	}
	return s.Get(ctx, c, orgName, id, protocol.PreviewQuery{})
}

// CancelIn is Cancel within a transaction, for a caller that has checked the right to it. The preview need not exist.
func (s *Service) CancelIn(tx *store.Tx, id, why string) error {
	return s.endByID(tx, id, preview.Canceled, why)
}

// Read returns a preview as it is stored, or store.ErrNotFound.
func Read(tx *store.Tx, id string) (*preview.Preview, error) { return tx.Preview(id) }

// BasisOf returns what the plan of an item was made from, or store.ErrNotFound if it has no plan.
func BasisOf(tx *store.Tx, it *preview.Item) (preview.Basis, error) {
	return blob.PreviewBasis(it.RunID).Get(tx)
}

// Describe returns what a caller may see of a preview. If brief, it leaves out the plans.
func Describe(tx *store.Tx, c access.Caller, p *preview.Preview, brief bool) (protocol.Preview, error) {
	org, err := tx.Organization(p.OrgID)
	if err != nil {
		return protocol.Preview{}, fmt.Errorf("read the organization: %w", err)
	}
	described := protocol.Preview{
		ID: p.ID, Organization: org.Name, State: p.State, Version: p.Version, CreatedBy: p.CreatedBy,
		PullRequest: p.PullRequest, CreatedAt: p.CreatedAt, EndedAt: p.EndedAt, Workspaces: []protocol.PreviewWorkspace{},
	}
	if readsAll(c, p) {
		described.Message = p.Message
		described.Warnings = slices.Clone(p.Warnings)
	}
	isHidden := func(it *preview.Item) bool { return !c.Can(access.Read, it.Scope) }
	isLeftOut := func(it *preview.Item) bool { return isHidden(it) && it.Result != preview.Pending }
	if slices.ContainsFunc(p.Affected(), isLeftOut) {
		described.Warnings = append(described.Warnings,
			"the change also reaches workspaces that "+c.Name+" may not read, which are left out")
	}
	for _, it := range slices.DeleteFunc(p.Affected(), isHidden) {
		shown := protocol.PreviewWorkspace{Outcome: it.Outcome, Changes: []run.Change{}}
		shown.Why.Upstreams = slices.DeleteFunc(slices.Clone(it.Upstreams()), func(up preview.Upstream) bool {
			return isHidden(p.Item(up.Name)) || p.Item(up.Name).Unaffected
		})
		if !brief && it.RunID != "" {
			if err := addPlan(tx, &shown); err != nil {
				return described, fmt.Errorf("read the plan of %s: %w", it.Name, err)
			}
		}
		described.Workspaces = append(described.Workspaces, shown)
	}
	return described, nil
}

func addPlan(tx *store.Tx, shown *protocol.PreviewWorkspace) error {
	r, err := tx.Run(shown.RunID)
	if err != nil {
		return err
	}
	changes, asides, err := views.ShownChanges(tx, r)
	shown.Changes = append(shown.Changes, changes...)
	shown.Asides = asides
	shown.Stages = r.Stages
	shown.VersionChanges = r.VersionChanges
	shown.Warnings = r.Warnings
	return err
}

package control

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

type (
	// Tag is a label's key, with the number of workspaces that have it.
	Tag = store.Tag
	// TagQuery selects tags.
	TagQuery = store.TagQuery
)

// maxRetagged is how many workspaces one request may change the tags of.
const maxRetagged = 1000

// Tags reads a part of the tags that an organization's workspaces have.
func (s *Service) Tags(ctx context.Context, c access.Caller, orgName string, q TagQuery) (Slice[Tag], error) {
	return readOrg(ctx, s, c, orgName, func(tx *store.Tx, orgID string) (found Slice[Tag], err error) {
		if ws, err := optional(tx.Workspace(q.NotOn)); err != nil {
			return found, err
		} else if ws != nil && !c.Can(access.Read, ws.Scope()) {
			q.NotOn = ""
		}
		found.Items, found.Total, err = tx.SearchTags(c, orgID, q)
		return found, err
	})
}

// Retag changes a workspace's tags.
func (s *Service) Retag(ctx context.Context, c access.Caller, ref Ref, change workspace.TagChange) (Workspace, error) {
	return s.changeWorkspace(ctx, c, access.Admin, ref, func(u *unit) error { return u.retag(c, change) })
}

func (u *unit) retag(c access.Caller, change workspace.TagChange) error {
	before := *u.ws
	if err := u.ws.Retag(change); err != nil || maps.Equal(before.Labels, u.ws.Labels) {
		return err
	}
	if err := checkEscape(u.tx, c, &before, u.ws); err != nil {
		return err
	}
	u.ws.QuietEdits++
	var shown []string
	for _, key := range slices.Sorted(maps.Keys(u.ws.Labels)) {
		shown = append(shown, strings.TrimSuffix(key+"="+u.ws.Labels[key], "="))
	}
	// What the workspace uses may be chosen by its labels.
	return cmp.Or(u.tx.SaveTags(u.ws), u.audit(c, "workspace.tag", "now [%s]", strings.Join(shown, ", ")), u.loadMaterials())
}

// TagWorkspaces gives a tag to each of the workspaces with the IDs.
func (s *Service) TagWorkspaces(ctx context.Context, c access.Caller, name string, ids []string) error {
	return s.store.Update(ctx, func(tx *store.Tx) error { return s.retagAll(tx, c, ids, workspace.TagChange{Add: []string{name}}) })
}

// DeleteTags takes tags off all an organization's workspaces.
func (s *Service) DeleteTags(ctx context.Context, c access.Caller, orgName string, names []string) error {
	return s.changeOrg(ctx, c, access.Admin, orgName, func(tx *store.Tx, org access.Organization) error {
		if err := checkTerms(len(names)); err != nil || len(names) == 0 {
			return err
		}
		ids, err := tx.TaggedWorkspaces(c, org.ID, names)
		if err != nil {
			return err
		}
		return s.retagAll(tx, c, ids, workspace.TagChange{Remove: names})
	})
}

func (s *Service) retagAll(tx *store.Tx, c access.Caller, ids []string, change workspace.TagChange) error {
	if len(ids) > maxRetagged {
		return fault.New(fault.Invalid, "this would change %d workspaces, and one request may change %d; change them one by one", len(ids), maxRetagged)
	}
	for _, id := range ids {
		ws, err := byID(id).findFor(tx, c, access.Admin, tx.LockWorkspace)
		if err != nil {
			return err
		}
		if err := s.with(tx, ws, func(u *unit) error { return u.retag(c, change) }); err != nil {
			return err
		}
	}
	return nil
}

// byID is the Ref of an ID from a request, which may be empty.
func byID(id string) Ref { return Ref{ID: cmp.Or(id, "(none given)")} }

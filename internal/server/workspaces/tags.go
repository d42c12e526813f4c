package workspaces

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/policies"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// maxRetagged is how many workspaces one request may change the tags of.
const maxRetagged = 1000

// Tags reads a part of the tags that an organization's workspaces have.
func (s *Service) Tags(
	ctx context.Context, c access.Caller, orgName string, q search.TagQuery,
) (usecase.Slice[search.Tag], error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName,
		func(tx *store.Tx, orgID string) (found usecase.Slice[search.Tag], err error) {
			ws, err := usecase.Optional(tx.Workspace(q.NotOn))
			if err != nil {
				return found, fmt.Errorf("read the workspace whose tags are left out: %w", err)
			}
			if ws != nil && !c.Can(access.Read, ws.Scope()) {
				// Leaving out a hidden workspace's tags would show which they are.
				q.NotOn = ""
			}
			found.Items, found.Total, err = tx.SearchTags(c.Readable(orgID), q)
			return found, err
		})
}

// Retag changes a workspace's tags.
func (s *Service) Retag(
	ctx context.Context, c access.Caller, ref authz.Ref, change workspace.TagChange,
) (views.Workspace, error) {
	return s.changeWorkspace(ctx, c, access.Admin, ref, func(wtx *lifecycle.WorkspaceTx) error {
		return retag(wtx, c, change)
	})
}

func retag(wtx *lifecycle.WorkspaceTx, c access.Caller, change workspace.TagChange) error {
	before := *wtx.Workspace
	if err := wtx.Workspace.Retag(change); err != nil || maps.Equal(before.Labels, wtx.Workspace.Labels) {
		return err
	}
	if err := policies.CheckEscape(wtx.Tx, c, &before, wtx.Workspace); err != nil {
		return err
	}
	wtx.Workspace.QuietEdits++
	var shown []string
	for _, key := range slices.Sorted(maps.Keys(wtx.Workspace.Labels)) {
		shown = append(shown, strings.TrimSuffix(key+"="+wtx.Workspace.Labels[key], "="))
	}
	if err := wtx.Tx.SaveTags(wtx.Workspace); err != nil {
		return fmt.Errorf("save the tags: %w", err)
	}
	if err := wtx.Audit(c, "workspace.tag", "now [%s]", strings.Join(shown, ", ")); err != nil {
		return err
	}
	// Labels can decide which documents apply to the workspace.
	return wtx.LoadInputs()
}

// TagWorkspaces gives a tag to each of the workspaces with the IDs.
func (s *Service) TagWorkspaces(ctx context.Context, c access.Caller, name string, ids []string) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		return s.retagAll(tx, c, ids, workspace.TagChange{Add: []string{name}})
	})
}

// DeleteTags takes tags off all an organization's workspaces.
func (s *Service) DeleteTags(ctx context.Context, c access.Caller, orgName string, names []string) error {
	return authz.ChangeOrg(ctx, s.Env, c, access.Admin, orgName, func(tx *store.Tx, org access.Organization) error {
		if err := search.CheckTerms(len(names)); err != nil || len(names) == 0 {
			return err
		}
		ids, err := tx.TaggedWorkspaces(c.Readable(org.ID), names)
		if err != nil {
			return fmt.Errorf("find the tagged workspaces: %w", err)
		}
		return s.retagAll(tx, c, ids, workspace.TagChange{Remove: names})
	})
}

func (s *Service) retagAll(tx *store.Tx, c access.Caller, ids []string, change workspace.TagChange) error {
	if len(ids) > maxRetagged {
		return fault.New(fault.Invalid,
			"this would change %d workspaces, and one request may change %d; change them one by one", len(ids), maxRetagged)
	}
	for _, id := range ids {
		ws, err := byID(id).FindFor(tx, c, access.Admin, tx.LockWorkspace)
		if err != nil {
			return err
		}
		err = lifecycle.WithLockedWorkspace(s.Env, tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			return retag(wtx, c, change)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// byID returns the Ref of an ID from a request. An empty ID is replaced, since a Ref without an ID looks up a name.
func byID(id string) authz.Ref { return authz.Ref{ID: cmp.Or(id, "(none given)")} }

package documents

import (
	"context"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

func documents[T any](
	env *usecase.Env, kind protocol.Kind, describe func(*store.Tx, protocol.Header, *store.Document) (T, error),
) usecase.Collection[T] {
	one := func(tx *store.Tx, d *store.Document) (T, error) {
		meta := protocol.Metadata{
			Name:       d.Name,
			Labels:     d.Labels,
			ID:         d.ID,
			UID:        documentUID(d.OrgID, d.ID),
			Generation: d.Generation,
			CreatedAt:  d.CreatedAt,
		}
		return describe(tx, protocol.Header{APIVersion: protocol.APIVersion, Kind: kind, Metadata: meta}, d)
	}
	return usecase.Collection[T]{
		Kind: kind,
		Get: func(ctx context.Context, c access.Caller, org, name string) (T, error) {
			return authz.ReadOrg(ctx, env, c, org, func(tx *store.Tx, orgID string) (none T, err error) {
				doc, err := documentFor(tx, c, orgID, kind, name, tx.Document)
				if err != nil {
					return none, err
				}
				return one(tx, doc)
			})
		},
		List: func(
			ctx context.Context, c access.Caller, org, after string, labels map[string]string,
		) (protocol.Page[T], error) {
			return authz.ReadOrg(ctx, env, c, org, func(tx *store.Tx, orgID string) (protocol.Page[T], error) {
				docs, err := documentsAfter(tx, c, orgID, kind, after)
				if err != nil {
					return protocol.Page[T]{}, err
				}
				return usecase.Page(docs, func(d *store.Document) string { return d.Name },
					func(d *store.Document) bool { return workspace.HasLabels(d.Labels, labels) },
					func(d *store.Document) (T, error) { return one(tx, d) })
			})
		},
	}
}

// Profiles reads Profile documents.
func (s *Service) Profiles() usecase.Collection[protocol.Profile] {
	return documents(s.Env, protocol.KindProfile,
		func(_ *store.Tx, h protocol.Header, d *store.Document) (protocol.Profile, error) {
			return protocol.Profile{Header: h, Spec: *d.Spec.Profile}, nil
		})
}

// Secrets reads Secret documents, with their values masked.
func (s *Service) Secrets() usecase.Collection[protocol.Secret] {
	return documents(s.Env, protocol.KindSecret,
		func(_ *store.Tx, h protocol.Header, d *store.Document) (protocol.Secret, error) {
			masked := map[string]string{}
			for key := range d.Spec.Secret.Data {
				masked[key] = workspace.Masked
			}
			return protocol.Secret{Header: h, Spec: workspace.Secret{Data: masked, Projects: d.Spec.Secret.Projects}}, nil
		})
}

// Notifications reads Notification documents, with what they have yet to deliver.
func (s *Service) Notifications() usecase.Collection[protocol.Notification] {
	return documents(s.Env, protocol.KindNotification,
		func(tx *store.Tx, h protocol.Header, d *store.Document) (protocol.Notification, error) {
			deliveries, err := tx.Deliveries(d.ID)
			status := &protocol.NotificationStatus{}
			for _, delivery := range deliveries {
				if delivery.GivenUp {
					status.Failed++
				} else {
					status.Pending++
				}
				if status.LastError == "" {
					status.LastError = delivery.LastError
				}
			}
			return protocol.Notification{Header: h, Spec: d.Spec.Notification.Redacted(), Status: status}, err
		})
}

// Stacks reads Stack documents, with their workspaces' phases rolled up.
func (s *Service) Stacks() usecase.Collection[protocol.Stack] {
	return documents(s.Env, protocol.KindStack,
		func(tx *store.Tx, h protocol.Header, d *store.Document) (protocol.Stack, error) {
			children, err := tx.StackWorkspaces(d.OrgID, d.Name)
			members := []workspace.Member{}
			for _, child := range children {
				members = append(members, views.Member(s.Env, child))
			}
			status := &protocol.StackStatus{Status: workspace.RollUp(members, d.Deleting), Workspaces: members}
			return protocol.Stack{Header: h, Spec: *d.Spec.Stack, Status: status}, err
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

// CheckArchive returns an error unless the organization has the archive, and the caller need not send it.
func (s *Service) CheckArchive(ctx context.Context, c access.Caller, orgName, digest string) error {
	have, err := authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (bool, error) {
		return holdsArchive(tx, c, orgID, digest)
	})
	if err == nil && !have {
		return fault.New(fault.NotFound, "archive %q not found", digest)
	}
	return err
}

// PutArchive stores a local source.
func (s *Service) PutArchive(ctx context.Context, c access.Caller, orgName, digest string, data []byte) error {
	if _, err := authz.ReadOrg(ctx, s.Env, c, orgName, func(_ *store.Tx, orgID string) (string, error) {
		return orgID, mayUpload(c, orgID)
	}); err != nil {
		return err
	}
	if got := archive.Digest(data); got != digest {
		return fault.New(fault.Invalid, "the archive's digest is %s, not %s; send it again", got, digest)
	}
	if err := blob.CheckArchive(s.Env, data); err != nil {
		return err
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		org, err := authz.OrgFor(tx, c, access.OrgMember, orgName)
		if err != nil {
			return err
		}
		if _, err := blob.KeepArchive(tx, org.ID, data); err != nil {
			return err
		}
		return tx.AddUploader(blob.Archive(org.ID, digest), c.ID)
	})
}

package preview

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// listSize is how many previews a page has. To fill one for a caller who may see few, at most maxScanned are read.
const (
	listSize   = 50
	maxScanned = 10 * listSize
)

// List returns a page of the previews that the caller may see, newest first and without their plans.
func (s *Service) List(
	ctx context.Context, c access.Caller, orgName, after string,
) (protocol.Page[protocol.Preview], error) {
	type previews = protocol.Page[protocol.Preview]
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (previews, error) {
		page := previews{Items: []protocol.Preview{}}
		ids, err := tx.NewestPreviews(orgID, after, maxScanned+1)
		if err != nil {
			return page, fmt.Errorf("list the previews: %w", err)
		}
		for i, id := range ids {
			if len(page.Items) == listSize || i == maxScanned {
				page.Next = ids[i-1]
				break
			}
			p, err := find(tx, c, orgName, id, tx.Preview)
			// Who may see a damaged preview cannot be read.
			if store.IsDamage(err) || fault.Is(err, fault.NotFound) {
				continue
			}
			if err != nil {
				return page, err
			}
			described, err := Describe(tx, c, p, true)
			if err != nil {
				return page, err
			}
			page.Items = append(page.Items, described)
		}
		return page, nil
	})
}

// MayCancel reports whether Cancel would let the caller end a preview.
func (s *Service) MayCancel(ctx context.Context, c access.Caller, orgName, id string) (bool, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (bool, error) {
		p, err := find(tx, c, orgName, id, tx.Preview)
		return err == nil && mayCancel(c, p), err
	})
}

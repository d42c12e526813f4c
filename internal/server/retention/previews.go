package retention

import (
	"fmt"

	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

func (uses archiveUses) addPreviews(tx *store.Tx) error {
	for after := ""; ; {
		page, err := tx.PreviewsAfter(after, usecase.PageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, name := range page {
			after = name.ID
			p, err := tx.Preview(name.ID)
			switch {
			case store.IsDamage(err):
				uses.damagedOrgs[name.OrgID] = true
			case err != nil:
				return fmt.Errorf("read preview %s: %w", name.ID, err)
			default:
				uses.add(p.OrgID, p.Archives...)
			}
		}
	}
}

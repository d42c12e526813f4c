package preview

import (
	"fmt"

	"furrow/internal/core/preview"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// fetchedFor reports whether a source's copy, or its failure, is recent enough for the preview.
func fetchedFor(p *preview.Preview, src *store.Source) bool {
	return src.Settled() || !src.CheckedAt.Before(p.CreatedAt)
}

// awaitFetches has the sources fetched, and keeps the change until they are.
func (s *Service) awaitFetches(tx *store.Tx, p *preview.Preview, ch change, sources map[string]*store.Source) error {
	if err := storedChange(p.ID).Put(tx, ch); err != nil {
		return fmt.Errorf("save the change: %w", err)
	}
	for id, wanted := range sources {
		if err := tx.AddPreviewPart(p.ID, store.PreviewSource, id); err != nil {
			return fmt.Errorf("take up the source: %w", err)
		}
		src, err := usecase.Optional(tx.Source(id))
		if err == nil && src == nil {
			err = tx.SaveSource(wanted)
		}
		if err == nil && (src == nil || src.QueuedAt.Before(p.CreatedAt)) {
			err = tx.ScheduleSource(id, s.Now())
		}
		if err != nil {
			return fmt.Errorf("ask for a fetch: %w", err)
		}
	}
	if err := s.save(tx, p); err != nil {
		return err
	}
	// A fetch that ends just now cannot see this preview yet, and so wakes nobody.
	return tx.PostponePreview(p.ID, s.Now().Add(retryAfter))
}

// fetchesDone reports whether the change is worth rehearsing again. That also brings back a source that was deleted,
// because its last user let go of it just as this preview took it up.
func fetchesDone(tx *store.Tx, p *preview.Preview) (bool, error) {
	ids, err := tx.PreviewParts(p.ID, store.PreviewSource)
	if err != nil {
		return false, fmt.Errorf("list the preview's sources: %w", err)
	}
	for _, id := range ids {
		src, err := usecase.Optional(tx.Source(id))
		if err != nil {
			return false, fmt.Errorf("read the source: %w", err)
		}
		if src != nil && !fetchedFor(p, src) {
			return false, nil
		}
	}
	return true, nil
}

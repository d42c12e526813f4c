package mend

import (
	"fmt"
	"slices"

	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

const getItAgain = "A remote source is fetched again; for any other, apply or upload it again."

func (m mender) archive(b store.Blob) (string, error) {
	return "Deleted the archive. " + getItAgain, m.deleteArchives(b.Owner, []string{b.Name})
}

// object deletes a damaged file or listing with every archive that has it, so that the next upload sends it anew.
func (m mender) object(b store.Blob) (string, error) {
	archives, err := m.tx.TreeArchives(b.Owner)
	if err != nil {
		return "", fmt.Errorf("list the archives: %w", err)
	}
	census := trees.NewCensus(b.Owner, func(_ *store.Tx, names []string) (bool, error) {
		return slices.Contains(names, b.Name), nil
	})
	var broken []string
	for _, name := range archives {
		found, err := census.Finds(m.tx, name)
		// Other damage is mended in its own turn.
		if usecase.UnlessDamage(err) != nil {
			return "", fmt.Errorf("read archive %s: %w", name, err)
		}
		if found {
			broken = append(broken, name)
		}
	}
	if err := m.deleteArchives(b.Owner, broken); err != nil {
		return "", err
	}
	done := fmt.Sprintf("Deleted the file, and the archives that had it: %d. %s", len(broken), getItAgain)
	return done, m.tx.DeleteBlob(b)
}

// deleteArchives has the sources that they came from fetched again.
func (m mender) deleteArchives(orgID string, names []string) error {
	for _, name := range names {
		if err := m.tx.DeleteBlob(blob.Archive(orgID, name)); err != nil {
			return fmt.Errorf("delete archive %s: %w", name, err)
		}
	}
	for after := ""; ; {
		sources, err := m.tx.SourcesAfter(after, usecase.PageSize)
		if err != nil {
			return fmt.Errorf("list the sources: %w", err)
		}
		if len(sources) == 0 {
			return nil
		}
		for _, src := range sources {
			after = src.ID
			if src.OrgID != orgID || !slices.Contains(names, src.Archive) {
				continue
			}
			src.Refetch = true
			if err := m.tx.SaveSource(src); err != nil {
				return fmt.Errorf("save the source: %w", err)
			}
			if err := m.tx.ScheduleSource(src.ID, m.env.Now()); err != nil {
				return fmt.Errorf("schedule the source: %w", err)
			}
		}
	}
}

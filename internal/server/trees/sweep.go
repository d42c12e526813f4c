package trees

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

const (
	sweepEvery = 12 * time.Hour
	// unusedFor is how long an object stays marked before it goes. It is far longer than any transaction, and leaves
	// a slow upload time to name its objects.
	unusedFor = 6 * time.Hour
	sweepPage = 500
)

// SweepIfDue sweeps, if that is due and no other server has begun to. It returns how long to wait before the next call.
func SweepIfDue(ctx context.Context, env *usecase.Env) (time.Duration, error) {
	const wait = time.Hour
	var mine bool
	err := env.Store.Update(ctx, func(tx *store.Tx) (err error) {
		mine, err = tx.TakeChore("objects", env.Now(), sweepEvery)
		return err
	})
	if err != nil || !mine {
		return wait, err
	}
	deleted, err := Sweep(ctx, env)
	if deleted > 0 {
		env.Log.Info("files that no stored code has were deleted", "objects", deleted)
	}
	return wait, err
}

// Sweep marks the objects that are in no archive, and deletes those that an earlier sweep marked and that still are
// in none. It is safe beside uploads and other sweeps.
func Sweep(ctx context.Context, env *usecase.Env) (deleted int, err error) {
	orgIDs, err := usecase.View(ctx, env, (*store.Tx).OrganizationIDs)
	if err != nil {
		return 0, fmt.Errorf("list the organizations: %w", err)
	}
	for _, orgID := range orgIDs {
		s := &sweep{env: env, orgID: orgID, cutoff: env.Now().Add(-unusedFor), used: map[string]bool{}}
		if failure := s.run(ctx); failure != nil {
			err = errors.Join(err, fmt.Errorf("sweep the code of %s: %w", orgID, failure))
		}
		deleted += s.deleted
	}
	return deleted, err
}

// sweep is that of one organization.
type sweep struct {
	env     *usecase.Env
	orgID   string
	cutoff  time.Time
	marks   map[string]time.Time
	used    map[string]bool
	deleted int
}

func (s *sweep) run(ctx context.Context) error {
	// Damage ends the sweep, since a damaged archive or listing may have any object.
	if err := s.survey(ctx); err != nil {
		return err
	}
	for after := ""; ; {
		names, err := usecase.View(ctx, s.env, func(tx *store.Tx) ([]string, error) {
			return tx.ObjectsAfter(s.orgID, after, sweepPage)
		})
		if err != nil {
			return fmt.Errorf("list the objects: %w", err)
		}
		if len(names) == 0 {
			return s.unmarkUsed(ctx)
		}
		after = names[len(names)-1]
		unused := slices.DeleteFunc(names, func(name string) bool { return s.used[name] })
		if len(unused) == 0 {
			continue
		}
		if err := s.env.Store.Update(ctx, func(tx *store.Tx) error { return s.retire(tx, unused) }); err != nil {
			return err
		}
	}
}

// survey reads the marks and the list of archives at one moment. An archive that is made after that moment clears the
// marks of the objects that were sent for it, and borrows the others from an archive that was there.
func (s *sweep) survey(ctx context.Context) error {
	var archives []string
	err := s.env.Store.View(ctx, func(tx *store.Tx) (err error) {
		s.marks, err = tx.UnusedObjects(s.orgID)
		if err != nil {
			return fmt.Errorf("read the marks: %w", err)
		}
		archives, err = tx.TreeArchives(s.orgID)
		return err
	})
	if err != nil {
		return err
	}
	census := NewCensus(s.orgID, func(_ *store.Tx, names []string) (bool, error) {
		for _, name := range names {
			s.used[name] = true
		}
		return false, nil
	})
	for _, name := range archives {
		_, err := usecase.View(ctx, s.env, func(tx *store.Tx) (bool, error) { return census.Finds(tx, name) })
		if errors.Is(err, store.ErrNotFound) {
			// Retention has just deleted it, but a newer archive may have borrowed from it. Marking is harmless.
			s.cutoff = time.Time{}
		} else if err != nil {
			return fmt.Errorf("read archive %s: %w", name, err)
		}
	}
	return nil
}

func (s *sweep) retire(tx *store.Tx, unused []string) error {
	for _, name := range unused {
		since, marked := s.marks[name]
		if !marked {
			if err := tx.MarkUnusedObject(s.orgID, name, s.env.Now()); err != nil {
				return fmt.Errorf("mark an object: %w", err)
			}
		}
		if !marked || since.After(s.cutoff) {
			continue
		}
		deleted, err := tx.DeleteUnusedObject(s.orgID, name, since)
		if err != nil {
			return fmt.Errorf("delete an object: %w", err)
		}
		if deleted {
			tx.OnCommit(func() { s.deleted++ })
		}
	}
	return nil
}

func (s *sweep) unmarkUsed(ctx context.Context) error {
	used := slices.DeleteFunc(slices.Sorted(maps.Keys(s.marks)), func(name string) bool { return !s.used[name] })
	for some := range slices.Chunk(used, sweepPage) {
		err := s.env.Store.Update(ctx, func(tx *store.Tx) error {
			_, err := tx.UseObjects(s.orgID, some)
			return err
		})
		if err != nil {
			return fmt.Errorf("clear the marks of used objects: %w", err)
		}
	}
	return nil
}

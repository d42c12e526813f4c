package trees

import (
	"context"
	"errors"
	"fmt"
	"math"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Convert turns the tar.gz files that earlier releases stored into trees, under the same names. Each is replaced in
// one transaction, so Convert can be cut short, and several servers can run it at once. A damaged one is left to
// `furrow doctor`.
func Convert(ctx context.Context, env *usecase.Env) error {
	packed, err := usecase.View(ctx, env, (*store.Tx).PackedArchives)
	if err != nil {
		return fmt.Errorf("list the archives to convert: %w", err)
	}
	for i, b := range packed {
		if i%100 == 0 {
			env.Log.Info("converting stored archives, so that each file is stored once", "left", len(packed)-i)
		}
		err := convert(ctx, env, b)
		switch {
		case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrContentGone):
			// Another server has converted or deleted it.
		case fault.CodeOf(err) != "":
			env.Log.Error("an archive cannot be converted; run `furrow doctor --deep`", "archive", b.Label(), "error", err)
		case err != nil:
			return fmt.Errorf("convert archive %s: %w", b.Label(), err)
		}
	}
	return nil
}

func convert(ctx context.Context, env *usecase.Env, b store.Blob) error {
	content, err := usecase.View(ctx, env, func(tx *store.Tx) (store.Content, error) { return tx.BlobContent(b) })
	if err != nil {
		return err
	}
	if _, err := decodeArchive(b, content.Inline()); err == nil {
		return nil
	}
	// It was admitted once, so it must not fail a limit that has been lowered since.
	limits := archive.Limits{Packed: math.MaxInt64}
	upload, err := split(&writer{ctx: ctx, env: env, orgID: b.Owner}, blob.Read(ctx, env, content), limits)
	if err != nil {
		return err
	}
	if upload.Name != b.Name {
		return &store.DamageError{Label: b.Label()}
	}
	return env.Store.Update(ctx, func(tx *store.Tx) error {
		exists, err := tx.HasBlob(b)
		if err != nil || !exists {
			return err
		}
		if err := upload.write(tx); err != nil {
			return err
		}
		return tx.DeleteChunksOf(b)
	})
}

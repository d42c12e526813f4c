package rest

import (
	"time"

	"furrow/internal/forge"
)

// MergedSince answers Forge.MergedSince from a list that has the latest update first. It reads no further than it must.
func MergedSince[T any, C comparable](
	get Pager[T, C], convert func(*T) (forge.PullRequest, error), since time.Time,
) ([]forge.PullRequest, error) {
	var merged []forge.PullRequest
	for items, err := range Pages(get) {
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			pull, err := convert(item)
			if err != nil {
				return nil, err
			}
			if pull.UpdatedAt.Before(since) {
				return forge.ByNumber(merged), nil
			}
			if pull.State == forge.Merged {
				merged = append(merged, pull)
			}
		}
	}
	return forge.ByNumber(merged), nil
}

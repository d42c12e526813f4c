package usecase

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
)

// PageSize is how many items a list of the native API reads at a time.
const PageSize = 200

// Page describes each row that keep accepts; a nil keep accepts all. If the rows fill a page, the key of the last
// row becomes the cursor of the next page.
func Page[Row, T any](
	rows []Row, key func(Row) string, keep func(Row) bool, describe func(Row) (T, error),
) (protocol.Page[T], error) {
	p := protocol.Page[T]{Items: []T{}}
	for _, row := range rows {
		if keep != nil && !keep(row) {
			continue
		}
		item, err := describe(row)
		if err != nil {
			return p, err
		}
		p.Items = append(p.Items, item)
	}
	if len(rows) == PageSize {
		p.Next = key(rows[PageSize-1])
	}
	return p, nil
}

// Collection reads the documents of one kind, in their native form.
type Collection[T any] struct {
	Kind protocol.Kind
	Get  func(ctx context.Context, c access.Caller, org, name string) (T, error)
	List func(ctx context.Context, c access.Caller, org, after string, labels map[string]string) (protocol.Page[T], error)
}

// Slice is a part of a list, by position.
type Slice[T any] struct {
	Items []T
	Total int
}

package rest

import (
	"fmt"
	"iter"
	"slices"

	"furrow/internal/forge"
)

// MaxPages bounds one list.
const MaxPages = 100

// A Pager gets the page at a cursor, and the cursor of the next. The zero cursor is before the first page and after the
// last. It returns the library's error as it is.
type Pager[T any, C comparable] func(cursor C) (items []*T, next C, err error)

// Pages yields each page until one fails. A list with too many pages fails with forge.ErrCannotTell, so that a part is
// never taken for the whole.
func Pages[T any, C comparable](get Pager[T, C]) iter.Seq2[[]*T, error] {
	return func(yield func([]*T, error) bool) {
		var cursor, end C
		for range MaxPages {
			items, next, err := get(cursor)
			if err == nil && slices.Contains(items, nil) {
				err = Malformed()
			}
			if err != nil {
				yield(nil, Failure(err))
				return
			}
			if !yield(items, nil) || next == end {
				return
			}
			cursor = next
		}
		yield(nil, &forge.Error{Kind: forge.ErrCannotTell, Detail: fmt.Sprintf("a list has over %d pages", MaxPages)})
	}
}

// All returns the items of every page.
func All[T any, C comparable](get Pager[T, C]) ([]*T, error) {
	var all []*T
	for items, err := range Pages(get) {
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	return all, nil
}

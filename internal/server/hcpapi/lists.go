package hcpapi

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/server/httpx"
)

// listItem is a member of a list in a request. Tags come with attributes and no ID.
type listItem[A any] struct {
	ID         string `json:"id"`
	Attributes A      `json:"attributes"`
}

// itemsOf reads a to-many relationship, or the data of a document that is a list.
func itemsOf[A any](data json.RawMessage) (items []listItem[A], err error) {
	if !isEmpty(data) && json.Unmarshal(data, &items) != nil {
		err = fault.New(fault.Invalid, `expected a JSON:API list, as in {"data": [{"type": "TYPE", "id": "ID"}]}`)
	}
	return items, err
}

// decodeItems reads a request whose data is a list.
func decodeItems[A any](r *http.Request) ([]listItem[A], error) {
	body, err := httpx.ReadDocument(r.Body)
	if err != nil {
		return nil, err
	}
	var doc struct {
		Data json.RawMessage `json:"data"`
	}
	if json.Unmarshal(body, &doc) != nil || doc.Data == nil {
		doc.Data = json.RawMessage("{}") // No list, and so refused.
	}
	return itemsOf[A](doc.Data)
}

// decodeIdentifiers reads the IDs in a request whose data is a list.
func decodeIdentifiers(r *http.Request) ([]string, error) {
	items, err := decodeItems[struct{}](r)
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	return ids, err
}

// commaList returns the values of a query parameter that is a list with commas.
func commaList(r *http.Request, name string) []string {
	return strings.FieldsFunc(strings.Join(r.URL.Query()[name], ","), func(c rune) bool { return c == ',' })
}

// asksFor reports whether the request's include parameter names a relationship, or something below it.
func asksFor(r *http.Request, name string) bool {
	return slices.ContainsFunc(commaList(r, "include"), func(path string) bool {
		first, _, _ := strings.Cut(path, ".")
		return strings.ReplaceAll(first, "_", "-") == name
	})
}

// onlyFilters refuses any search or filter that begins with none of the known names.
// Ignoring one would answer with things that were not meant.
func onlyFilters(r *http.Request, known ...string) error {
	for name := range r.URL.Query() {
		isKnown := slices.ContainsFunc(known, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if !isKnown && (strings.HasPrefix(name, "search[") || strings.HasPrefix(name, "filter[")) {
			return fault.New(fault.Invalid, "this list cannot be narrowed by %s; it takes %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// pageOf returns the page that a request asks for, of a list that is in memory.
func pageOf[T any](p paging, items []T) []T {
	return items[min(p.offset(), len(items)):min(p.offset()+p.size, len(items))]
}

// distinct leaves out repeats, which a document must not include.
func distinct(resources []resource) []resource {
	seen := map[identifier]bool{}
	return slices.DeleteFunc(resources, func(r resource) bool {
		id := identifier{r.Type, r.ID}
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}

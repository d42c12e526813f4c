package hcpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
)

const mediaType = "application/vnd.api+json"

type identifier struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// relationship points at one resource, at none, or at a list of them.
type relationship struct {
	one  *identifier
	many []identifier
}

// MarshalJSON implements json.Marshaler.
func (r relationship) MarshalJSON() ([]byte, error) {
	var encoded []byte
	var err error
	if r.many != nil {
		encoded, err = json.Marshal(map[string][]identifier{"data": r.many})
	} else {
		encoded, err = json.Marshal(map[string]*identifier{"data": r.one})
	}
	if err != nil {
		return nil, fmt.Errorf("encode a relationship: %w", err)
	}
	return encoded, nil
}

// relatedAll points at a list of resources.
func relatedAll(kind string, ids ...string) relationship {
	many := make([]identifier, len(ids))
	for i, id := range ids {
		many[i] = identifier{kind, id}
	}
	return relationship{many: many}
}

// related points at a resource, or at none if id is empty.
func related(kind, id string) relationship {
	if id == "" {
		return relationship{}
	}
	return relationship{one: &identifier{kind, id}}
}

type resource struct {
	Type          string                  `json:"type"`
	ID            string                  `json:"id"`
	Attributes    any                     `json:"attributes"`
	Relationships map[string]relationship `json:"relationships,omitempty"`
	Links         map[string]string       `json:"links,omitempty"`
}

func writeOne(w http.ResponseWriter, status int, data resource, included ...resource) error {
	httpx.WriteJSON(w, status, mediaType, struct {
		Data     resource   `json:"data"`
		Included []resource `json:"included,omitempty"`
	}{data, distinct(included)})
	return nil
}

// paging is the page of a list that a request asks for.
type paging struct{ number, size int }

func pagingOf(r *http.Request) paging {
	const defaultSize, maxSize, maxNumber = 20, 100, 1 << 24
	number, _ := strconv.Atoi(r.URL.Query().Get("page[number]"))
	size, _ := strconv.Atoi(r.URL.Query().Get("page[size]"))
	if size < 1 {
		size = defaultSize
	}
	return paging{min(max(number, 1), maxNumber), min(size, maxSize)}
}

func (p paging) offset() int { return (p.number - 1) * p.size }

func writePage[T any](
	w http.ResponseWriter, p paging, items []T, total int, describe func(T) resource, included ...resource,
) error {
	type pagination struct {
		Current int  `json:"current-page"`
		Prev    *int `json:"prev-page"`
		Next    *int `json:"next-page"`
		Pages   int  `json:"total-pages"`
		Count   int  `json:"total-count"`
	}
	var doc struct {
		Data     []resource `json:"data"`
		Included []resource `json:"included,omitempty"`
		Meta     struct {
			Pagination pagination `json:"pagination"`
		} `json:"meta"`
	}
	doc.Data = []resource{}
	doc.Included = distinct(included)
	for _, item := range items {
		doc.Data = append(doc.Data, describe(item))
	}
	meta := pagination{Current: p.number, Pages: max((total+p.size-1)/p.size, 1), Count: total}
	if p.number > 1 {
		meta.Prev = new(p.number - 1)
	}
	if p.number < meta.Pages {
		meta.Next = new(p.number + 1)
	}
	doc.Meta.Pagination = meta
	httpx.WriteJSON(w, http.StatusOK, mediaType, doc)
	return nil
}

// writeAll answers with a whole list, for the lists of which the stock CLI reads only one page.
func writeAll[T any](w http.ResponseWriter, items []T, describe func(T) resource, included ...resource) error {
	return writePage(w, paging{1, max(len(items), 1)}, items, len(items), describe, included...)
}

func writeError(w http.ResponseWriter, status int, body protocol.ErrorBody) {
	writeProblem(w, status, http.StatusText(status), body.Message)
}

// Refuse answers a request that is turned away before it reaches a route.
func Refuse(w http.ResponseWriter, status int, body protocol.ErrorBody) { writeError(w, status, body) }

func writeProblem(w http.ResponseWriter, status int, title, detail string) {
	type problem struct {
		Status string `json:"status"`
		Title  string `json:"title"`
		Detail string `json:"detail"`
	}
	httpx.WriteJSON(w, status, mediaType, struct {
		Errors []problem `json:"errors"`
	}{[]problem{{strconv.Itoa(status), title, detail}}})
}

// timestamp is UTC, in whole seconds: the client refuses any other form.
func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// request is a decoded document.
type request[A any] struct {
	attributes A
	// related has the ID of each relationship that was given.
	related map[string]string
	// lists has each to-many relationship that was given, even an empty one. See itemsOf.
	lists map[string]json.RawMessage
}

func decode[A any](r *http.Request, relationships ...string) (request[A], error) {
	body, err := httpx.ReadDocument(r.Body)
	if err != nil {
		return request[A]{}, err
	}
	return parse[A](body, relationships...)
}

// parse refuses any attribute that A lacks and any relationship that is not listed,
// so that no option is ever dropped unseen. A to-many relationship is listed as "name[]".
func parse[A any](body []byte, relationships ...string) (req request[A], err error) {
	var doc struct {
		Data *struct {
			Attributes    map[string]json.RawMessage `json:"attributes"`
			Relationships map[string]struct {
				Data json.RawMessage `json:"data"`
			} `json:"relationships"`
		} `json:"data"`
	}
	if err := json.Unmarshal(body, &doc); err != nil || doc.Data == nil {
		return req, fault.New(fault.Invalid, `the request must be a JSON:API document, as in {"data": {"attributes": {}}}`)
	}
	req.related = map[string]string{}
	req.lists = map[string]json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(doc.Data.Relationships)) {
		data := doc.Data.Relationships[name].Data
		if slices.Contains(relationships, name+"[]") {
			req.lists[name] = data
			continue
		}
		var id identifier
		if !isEmpty(data) && (!slices.Contains(relationships, name) || json.Unmarshal(data, &id) != nil) {
			return req, unsupported(name)
		}
		req.related[name] = id.ID
	}
	maps.DeleteFunc(doc.Data.Attributes, func(_ string, value json.RawMessage) bool { return isEmpty(value) })
	attributes, err := json.Marshal(doc.Data.Attributes)
	if err != nil {
		return req, fmt.Errorf("encode the attributes: %w", err)
	}
	err = decodeStrictly(attributes, &req.attributes)
	if err == nil {
		return req, nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return req, fault.New(fault.Invalid, "%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	if name, ok := unknownField[A](attributes); ok {
		return req, unsupported(name)
	}
	return req, fault.New(fault.Invalid, "%v", err)
}

func isEmpty(value json.RawMessage) bool {
	return slices.Contains([]string{"", "null", "[]"}, string(value))
}

func unsupported(option string) error {
	return fault.New(fault.Invalid, "Furrow does not support the option %q, and will not go on without it; leave it out",
		option)
}

// Package ledger is the cloud behind the test provider's probe_object. It records every change,
// so it knows what exists without asking any engine or server.
package ledger

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
)

// Object is something that exists. Nothing keeps two from having one owner and name.
type Object struct {
	ID    string `json:"id"`
	Owner string `json:"owner"`
	Name  string `json:"name"`
	// Shape cannot be changed, and Value can.
	Shape string `json:"shape"`
	Value string `json:"value"`
}

// Verb is a kind of change.
type Verb string

// The verbs. Missed is an update or a destroy of an object that was gone.
const (
	Created   Verb = "created"
	Updated   Verb = "updated"
	Destroyed Verb = "destroyed"
	Missed    Verb = "missed"
)

// Entry is one change.
type Entry struct {
	Verb Verb
	Object
}

// Ledger serves the provider. The zero value is ready for use.
type Ledger struct {
	// Linger, if set, is called after each change and before its answer, which is the time in which
	// an object exists and no engine knows it.
	Linger func(*http.Request, Entry)

	mu      sync.Mutex
	live    []Object
	entries []Entry
}

// ServeHTTP creates on POST, and reads, updates or destroys the object that the query's id names.
func (l *Ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var o Object
	if err := json.NewDecoder(r.Body).Decode(&o); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	o.ID = r.URL.Query().Get("id")
	entry, found := l.do(r.Method, o)
	if !found {
		http.NotFound(w, r)
		return
	}
	if entry.Verb != "" && l.Linger != nil {
		l.Linger(r, entry)
	}
	_ = json.NewEncoder(w).Encode(entry.Object) // The provider may have been killed.
}

func (l *Ledger) do(method string, o Object) (entry Entry, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.live, func(live Object) bool { return live.ID == o.ID })
	switch {
	case method == http.MethodPost:
		// An ID that needs quoting shows whether import blocks do it.
		o.ID = fmt.Sprintf(`obj-%d/"${%s}"`, len(l.entries), o.Shape)
		l.live, entry = append(l.live, o), Entry{Created, o}
	case method == http.MethodGet && i < 0:
		return entry, false
	case method == http.MethodGet:
		return Entry{Object: l.live[i]}, true
	case i < 0:
		entry = Entry{Missed, o}
	case method == http.MethodPut:
		l.live[i], entry = o, Entry{Updated, o}
	default:
		l.live, entry = slices.Delete(l.live, i, i+1), Entry{Destroyed, o}
	}
	l.entries = append(l.entries, entry)
	return entry, entry.Verb != Missed
}

// Destroy deletes an object, as a person would in the cloud's console.
func (l *Ledger) Destroy(o Object) { l.do(http.MethodDelete, o) }

// Live returns the objects of one owner that exist.
func (l *Ledger) Live(owner string) []Object {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.live), func(o Object) bool { return o.Owner != owner })
}

// Entries returns every change so far, in order.
func (l *Ledger) Entries() []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

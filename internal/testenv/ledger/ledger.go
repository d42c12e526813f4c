// Package ledger is the cloud behind the test provider's probe_object. It records every change,
// so it knows what exists without asking any engine or server.
package ledger

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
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
	// Place is an account and a region. An object cannot be seen from any other.
	Place string `json:"place"`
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
	// Was is the value that an update replaced.
	Was string
	// ByHand says that no provider made the change.
	ByHand bool
}

// Ledger serves the provider. The zero value is ready for use.
type Ledger struct {
	// Linger, if set, is called after each change and before its answer, which is the time in which
	// an object exists and no engine knows it.
	Linger func(*http.Request, Entry)
	// Witness, if set, sees every change in order. It must not call the ledger.
	Witness func(Entry)

	mu      sync.Mutex
	live    []Object
	entries []Entry
}

// ServeHTTP creates on POST, and reads, updates or destroys the object that the query's id names.
func (l *Ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == DrawPath {
		_, _ = io.WriteString(w, l.draw(r.URL.Query().Get("prefix"))) // The provider may have been killed.
		return
	}
	var o Object
	if err := json.NewDecoder(r.Body).Decode(&o); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	o.ID = r.URL.Query().Get("id")
	entry, found := l.do(r.Method, o, false)
	if !found {
		http.NotFound(w, r)
		return
	}
	if entry.Verb != "" && l.Linger != nil {
		l.Linger(r, entry)
	}
	_ = json.NewEncoder(w).Encode(entry.Object) // The provider may have been killed.
}

// DrawPath answers with a value that begins with the query's prefix: that of an object if there is one, and else a new
// one.
const DrawPath = "/draw"

func (l *Ledger) draw(prefix string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range l.live {
		if strings.HasPrefix(o.Value, prefix) {
			return o.Value
		}
	}
	return prefix + rand.Text()
}

func (l *Ledger) do(method string, o Object, byHand bool) (entry Entry, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.live, func(live Object) bool { return live.ID == o.ID && live.Place == o.Place })
	entry = Entry{Object: o, ByHand: byHand}
	switch {
	case method == http.MethodPost:
		// An ID that needs quoting shows whether import blocks do it.
		entry.Verb = Created
		entry.ID = fmt.Sprintf(`obj-%d/"${%s}"`, len(l.entries), o.Shape)
		l.live = append(l.live, entry.Object)
	case method == http.MethodGet && i < 0:
		return Entry{}, false
	case method == http.MethodGet:
		return Entry{Object: l.live[i]}, true
	case i < 0:
		entry.Verb = Missed
	case method == http.MethodPut:
		entry.Verb = Updated
		entry.Was = l.live[i].Value
		l.live[i] = o
	default:
		entry.Verb = Destroyed
		l.live = slices.Delete(l.live, i, i+1)
	}
	l.entries = append(l.entries, entry)
	if l.Witness != nil {
		l.Witness(entry)
	}
	return entry, entry.Verb != Missed
}

// Destroy deletes an object, as a person would in the cloud's console.
func (l *Ledger) Destroy(o Object) { l.do(http.MethodDelete, o, true) }

// Update gives an object the value of o, as a person would in the cloud's console.
func (l *Ledger) Update(o Object) { l.do(http.MethodPut, o, true) }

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

//go:build linux

package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"furrow/internal/testenv/ledger"
)

// history judges each change in the cloud as it is made, by those before it and by what its owner's team has asked for.
type history struct {
	mu sync.Mutex
	// live holds the ID of each owner's object of each name, and plans the values that applies have sent.
	live   map[[2]string]string
	plans  map[string]bool
	wishes map[string]wish
}

// wish is what a team has knowingly asked for. A mistake never adds to it.
type wish struct {
	// shapes are those of the objects that are to stay.
	shapes map[string]string
	// values are the one that last settled and those asked for since, oldest first.
	values []string
	// repair says that what was done by hand may be undone.
	repair bool
}

func newHistory() history {
	return history{live: map[[2]string]string{}, plans: map[string]bool{}, wishes: map[string]wish{}}
}

func (h *history) amend(owner string, change func(*wish)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := h.wishes[owner]
	change(&w)
	h.wishes[owner] = w
}

// ask notes that a team wants a design. An earlier one may still be on its way.
func (h *history) ask(d *design) {
	h.amend(d.Owner, func(w *wish) {
		w.shapes = maps.Clone(d.Shapes)
		w.values = append(w.values, d.objectValue())
	})
}

func (h *history) askRepair(owner string) { h.amend(owner, func(w *wish) { w.repair = true }) }

func (h *history) askDestroy(owner string) { h.amend(owner, func(w *wish) { w.shapes = nil }) }

// settled withdraws every wish but for the design that the cloud now has.
func (h *history) settled(d *design) {
	h.amend(d.Owner, func(w *wish) { *w = wish{shapes: maps.Clone(d.Shapes), values: []string{d.objectValue()}} })
}

// witness sees every change in the cloud.
func (c *checker) witness(e ledger.Entry) {
	if broken, text := c.history.add(e); broken != "" {
		_ = c.violate(e.Owner, broken, "%s", text) // That stops the owner's team.
	}
}

// add returns the invariant that a change breaks, if any, and how.
func (h *history) add(e ledger.Entry) (invariant, string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if text := h.repeats(e); text != "" {
		return once, text
	}
	if text := h.wishes[e.Owner].forbids(e); text != "" {
		return asked, text
	}
	return "", ""
}

func (h *history) repeats(e ledger.Entry) string {
	key := [2]string{e.Owner, e.Name}
	switch e.Verb {
	case ledger.Created:
		first := h.live[key]
		h.live[key] = e.ID
		if first != "" {
			return fmt.Sprintf("%s of %s was created as %s while %s existed", e.Name, e.Owner, e.ID, first)
		}
	case ledger.Destroyed:
		if h.live[key] == e.ID {
			delete(h.live, key)
		}
		return ""
	case ledger.Missed:
		// Every plan refreshes, so only one that was made before the object went can ask for it.
		return fmt.Sprintf("a spent plan tried to change %s of %s, which was gone", e.Name, e.Owner)
	}
	if e.Name == planObject {
		if h.plans[e.Value] {
			return fmt.Sprintf("a plan of %s was applied twice", e.Owner)
		}
		h.plans[e.Value] = true
	}
	return ""
}

func (w wish) forbids(e ledger.Entry) string {
	now, before := slices.Index(w.values, e.Value), slices.Index(w.values, e.Was)
	switch {
	case e.ByHand:
	case e.Verb == ledger.Destroyed && w.shapes[e.Name] == e.Shape:
		return fmt.Sprintf("%s of %s was destroyed, although its team wants it", e.Name, e.Owner)
	case e.Verb == ledger.Destroyed, e.Name == planObject:
	case now < 0 || now < before:
		return fmt.Sprintf("%s of %s went from %q to %q, although its team wants %q",
			e.Name, e.Owner, e.Was, e.Value, w.values)
	case e.Was == handValue && !w.repair:
		return fmt.Sprintf("what was done by hand to %s of %s was undone", e.Name, e.Owner)
	}
	return ""
}

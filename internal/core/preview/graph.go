package preview

import (
	"slices"

	"furrow/internal/core/run"
)

// The messages of items that are deferred for another's sake. They name no workspace, which might be hidden.
const (
	belowDoubt = "It depends on a workspace whose outputs could not be foreseen."
	inLoop     = "It reads the state of a workspace that changes and that depends on it in turn."
)

// Conclude gives the item its result.
func (it *Item) Conclude(result Result, message string) {
	it.Result = result
	it.Message = message
}

// Spare concludes that the change does not alter the workspace's inputs. A rename is still worth showing.
func (it *Item) Spare() {
	it.Unaffected = it.Effect != Renamed
	it.Conclude(None, "Its inputs do not change, so it needs no plan.")
}

// Doubt defers an item that is below a failed or deferred one, unless it has a worse result of its own.
func (it *Item) Doubt() {
	if it.Result != Failed && it.Result != Deferred {
		it.Unaffected = false
		it.Conclude(Deferred, belowDoubt)
	}
}

// Doubtful reports whether nobody can tell which outputs the item will pass on by the route.
func (it *Item) Doubtful(route Route) bool {
	if it.Effect == Pruned {
		// A destroy waits for the workspaces that name it, but not for those that only read its state.
		return route == ByState
	}
	return it.Result == Failed || it.Result == Deferred
}

// alters reports whether an item that has its result may give other outputs to the readers of its state.
func (it *Item) alters() bool { return it.Doubtful(ByState) || len(it.ChangedOutputs) > 0 }

// Link has one item wait for another, and reports whether that is new. States may be read in a circle, and the link
// that would close it is only noted.
func (p *Preview) Link(it, upstream *Item, route Route) bool {
	isLink := func(up Upstream) bool { return up.Name == upstream.Name && up.Route == route }
	linked := slices.ContainsFunc(it.After, isLink)
	if linked || it == upstream || it.Effect == Pruned || slices.Contains(it.Loops, upstream.Name) {
		return false
	}
	if route == ByState && p.waitsFor(upstream, it, map[*Item]bool{}) {
		it.Loops = append(it.Loops, upstream.Name)
		return false
	}
	it.After = append(it.After, Upstream{Name: upstream.Name, Route: route})
	return true
}

func (p *Preview) waitsFor(it, wanted *Item, seen map[*Item]bool) bool {
	if seen[it] {
		return false
	}
	seen[it] = true
	return it == wanted || slices.ContainsFunc(it.After, func(up Upstream) bool {
		return p.waitsFor(p.Item(up.Name), wanted, seen)
	})
}

// Ready reports whether an item that has no plan yet can have one, because all its upstreams have their results.
func (p *Preview) Ready(it *Item) bool {
	return it.Result == Pending && it.RunID == "" &&
		!slices.ContainsFunc(it.After, func(up Upstream) bool { return p.Item(up.Name).Result == Pending })
}

// BelowDoubt reports whether an item waits, by one of the routes, for another whose outputs cannot be foreseen.
func (p *Preview) BelowDoubt(it *Item, routes ...Route) bool {
	return slices.ContainsFunc(it.After, func(up Upstream) bool {
		return slices.Contains(routes, up.Route) && p.Item(up.Name).Doubtful(up.Route)
	})
}

// Below returns the item and all that wait for it, at any depth.
func (p *Preview) Below(top *Item) []*Item {
	found := []*Item{top}
	for i := 0; i < len(found); i++ {
		isUpstream := func(up Upstream) bool { return up.Name == found[i].Name }
		for _, it := range p.Items {
			if slices.ContainsFunc(it.After, isUpstream) && !slices.Contains(found, it) {
				found = append(found, it)
			}
		}
	}
	return found
}

// LinkStatesRead has each item wait for the owners of the states that its plan turned out to read, which nobody knew
// of a new reader or a new state. It returns the items that were planned too early, and all below them.
func (p *Preview) LinkStatesRead() (outdated []*Item) {
	owners := map[run.StateKey]*Item{}
	for _, it := range p.Items {
		for _, key := range it.StateKeys {
			owners[key] = it
		}
	}
	for _, it := range p.Items {
		for _, key := range it.StatesRead {
			owner := owners[key]
			if owner != nil && p.Link(it, owner, ByState) && (owner.Result == Pending || owner.alters()) {
				outdated = append(outdated, p.Below(it)...)
			}
		}
	}
	return outdated
}

// UnlinkStatesNotRead lets go of the owners of states that the item's whole plan turned out not to read, as when the
// change itself removes the read. What is in doubt there cannot then defer the item.
func (p *Preview) UnlinkStatesNotRead(it *Item) {
	isRead := func(key run.StateKey) bool { return slices.Contains(it.StatesRead, key) }
	notRead := func(up Upstream) bool {
		return up.Route == ByState && !slices.ContainsFunc(p.Item(up.Name).StateKeys, isRead)
	}
	it.After = slices.DeleteFunc(it.After, notRead)
	it.Why.Upstreams = slices.DeleteFunc(it.Why.Upstreams, notRead)
}

// Reopen forgets the item's plan and its result.
func (it *Item) Reopen() {
	it.Outcome = Outcome{Name: it.Name, Effect: it.Effect, RenamedFrom: it.RenamedFrom, Why: it.Why, Result: Pending}
	it.Unaffected = false
	it.StatesRead = nil
	it.ChangedOutputs = nil
}

// Complete reports whether every item has its result.
func (p *Preview) Complete() bool {
	return !slices.ContainsFunc(p.Items, func(it *Item) bool { return it.Result == Pending })
}

// DeferLoops defers the items that read a changing state which they could not wait for, and all below them.
func (p *Preview) DeferLoops() {
	alters := func(name string) bool { return p.Item(name).alters() }
	for again := true; again; {
		again = false
		for _, it := range p.Items {
			if it.Doubtful(ByState) || !slices.ContainsFunc(it.Loops, alters) {
				continue
			}
			again = true
			for _, below := range p.Below(it) {
				below.Doubt()
			}
			it.Message = inLoop
		}
	}
}

// Upstreams returns the items that it waits for or, once it has stopped waiting, those that have mattered to it.
func (it *Item) Upstreams() []Upstream {
	if it.Result == Pending && it.RunID == "" {
		return it.After
	}
	return it.Why.Upstreams
}

// AddPlace records the claim of the item's own backend. It is empty for hosted state.
func (it *Item) AddPlace(claim string) {
	if key := (run.StateKey{Place: claim}); claim != "" && !slices.Contains(it.StateKeys, key) {
		it.StateKeys = append(slices.Clip(it.StateKeys), key)
	}
}

// NoteStatesRead records the states that the item's plan has read.
func (it *Item) NoteStatesRead(states []run.RemoteState) {
	for _, read := range states {
		// An older target is claimed by its location.
		for _, key := range []run.StateKey{read.StateKey, {Place: read.Location}} {
			if key != (run.StateKey{}) && !slices.Contains(it.StatesRead, key) {
				it.StatesRead = append(it.StatesRead, key)
			}
		}
	}
}

package planjson

import (
	"maps"
	"reflect"
	"strconv"

	"github.com/aymanbagabas/go-udiff/lcs"

	"furrow/internal/core/run"
)

// array draws a list, a set or a tuple. Nested blocks stand one after another, with no brackets around them.
func (d *drawer) array(at spot, op run.Op, before, after slot) {
	var pairs []pair
	if at.shape.set {
		pairs = pairEqual(before.side, after.side)
	} else {
		// If the array may be a set, position means nothing, so elements are paired only when each side has just one.
		single := len(asArray(before.value)) == 1 && len(asArray(after.value)) == 1
		pairs = pairInOrder(before.side, after.side, !d.schemaless || single)
	}
	if at.label != "" {
		at.depth--
		d.elements(at, op, before, after, pairs)
		return
	}
	first := len(d.lines)
	d.add(at.line(op, "["))
	d.elements(at, op, before, after, pairs)
	d.close(at, first, "]")
}

func (d *drawer) elements(at spot, op run.Op, before, after slot, pairs []pair) {
	outer := d.rotated
	defer func() { d.rotated = outer }()
	d.rotated = map[sidedPlace]bool{}
	maps.Copy(d.rotated, outer)

	ops := make([]run.Op, len(pairs))
	for i, p := range pairs {
		ops[i] = opOf(before.element(p.before), after.element(p.after))
		if other := d.counterpart(ops[i]); other != run.Kept && op == run.Changed && d.masker != nil {
			// The element is on one side only, and the other item is empty.
			d.noteSecrets(at.place, other, before.item(p.before))
			d.noteSecrets(at.place, other, after.item(p.after))
		}
	}
	noun := "element"
	if at.label != "" {
		noun = at.label + " block"
	}
	ordered := !at.shape.set && at.label == ""

	unchanged := 0
	for i, p := range pairs {
		b, a := before.element(p.before), after.element(p.after)
		if ops[i] == run.Kept && op == run.Changed && !d.whole {
			// In a list, a neighbour shows where the change is.
			neighbour := i > 0 && ops[i-1] != run.Kept || i+1 < len(ops) && ops[i+1] != run.Kept
			if !ordered || !neighbour || !isScalar(b.value) || !isShort(b.value) {
				unchanged++
				continue
			}
		}
		if ordered {
			d.folded(at.depth+1, unchanged, noun)
			unchanged = 0
		}
		index := strconv.Itoa(p.index())
		child := at.below(index, index)
		child.label = at.label
		child.amongOthers = len(pairs) > 1
		if at.shape.set {
			child.forcing = nil
		}
		d.value(child, b, a)
	}
	d.folded(at.depth+1, unchanged, noun)
}

// noteSecrets records, for the other side, the places at which a value holds one of the run's secrets.
func (d *drawer) noteSecrets(at place, other run.Op, s side) {
	if s.holdsSecret(d.masker) {
		d.rotated[sidedPlace{at, other}] = true
	}
	for key := range asObject(s.value) {
		d.noteSecrets(at.field(key), other, s.field(key))
	}
	for i := range asArray(s.value) {
		d.noteSecrets(at, other, s.item(i))
	}
}

func (s slot) element(i int) slot { return slot{side: s.item(i), present: i >= 0} }

func isScalar(value any) bool { return asObject(value) == nil && asArray(value) == nil }

// index is where the item stands after the change, or where it stood if it is removed.
func (p pair) index() int {
	if p.after < 0 {
		return p.before
	}
	return p.after
}

// itemKeys returns texts that are equal for equal items. An item with an unknown part equals no known one.
func itemKeys(s side) []string {
	keys := make([]string, len(asArray(s.value)))
	for i := range keys {
		item := s.item(i)
		keys[i] = encode(item.value)
		if anyTrue(item.unknown) {
			keys[i] += "?"
		}
	}
	return keys
}

// pairEqual matches the elements of two sets. Only equal ones are the same element.
func pairEqual(before, after side) []pair {
	news := itemKeys(after)
	free := map[string][]int{}
	for j, key := range news {
		free[key] = append(free[key], j)
	}
	var pairs []pair
	taken := make([]bool, len(news))
	for i, key := range itemKeys(before) {
		p := pair{before: i, after: -1}
		if equal := free[key]; len(equal) > 0 {
			p.after = equal[0]
			free[key] = equal[1:]
			taken[p.after] = true
		}
		pairs = append(pairs, p)
	}
	for j := range news {
		if !taken[j] {
			pairs = append(pairs, pair{before: -1, after: j})
		}
	}
	return pairs
}

// pairInOrder matches the elements of two lists, so an element that moves is removed and added. With edits,
// elements that give way to as many others of the same types are taken to have changed in place.
func pairInOrder(before, after side, edits bool) []pair {
	return align(itemKeys(before), itemKeys(after), func(gap lcs.Diff) bool {
		if !edits || gap.End-gap.Start != gap.ReplEnd-gap.ReplStart {
			return false
		}
		for n := range gap.End - gap.Start {
			b, a := before.item(gap.Start+n), after.item(gap.ReplStart+n)
			// Paired with a secret, a plain element would be hidden too.
			if reflect.TypeOf(b.value) != reflect.TypeOf(a.value) || b.sensitive() != a.sensitive() {
				return false
			}
		}
		return true
	})
}

// gaps returns the stretches in which two sequences differ. The library gives up after a hundred
// differences and calls the rest one stretch, so each stretch is compared again until none gets smaller.
func gaps(olds, news []string) []lcs.Diff {
	var all []lcs.Diff
	for _, gap := range lcs.DiffLines(olds, news) {
		removed, added := olds[gap.Start:gap.End], news[gap.ReplStart:gap.ReplEnd]
		if len(removed) == 0 || len(added) == 0 || len(removed)+len(added) == len(olds)+len(news) {
			all = append(all, gap)
			continue
		}
		for _, inner := range gaps(removed, added) {
			all = append(all, lcs.Diff{
				Start: gap.Start + inner.Start, End: gap.Start + inner.End,
				ReplStart: gap.ReplStart + inner.ReplStart, ReplEnd: gap.ReplStart + inner.ReplEnd,
			})
		}
	}
	return all
}

// align pairs the texts that two sequences have in common, in order. It pairs those
// of a gap between them one by one if inPlace says so, and otherwise leaves them unpaired.
func align(olds, news []string, inPlace func(gap lcs.Diff) bool) []pair {
	var pairs []pair
	i, j := 0, 0
	pairUntil := func(end int) {
		for ; i < end; i, j = i+1, j+1 {
			pairs = append(pairs, pair{before: i, after: j})
		}
	}
	for _, gap := range gaps(olds, news) {
		pairUntil(gap.Start)
		if inPlace(gap) {
			pairUntil(gap.End)
		}
		for ; i < gap.End; i++ {
			pairs = append(pairs, pair{before: i, after: -1})
		}
		for ; j < gap.ReplEnd; j++ {
			pairs = append(pairs, pair{before: -1, after: j})
		}
	}
	pairUntil(len(olds))
	return pairs
}

//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
)

// deck is the faults of a trial. It keeps machines' faults and people's mistakes in step, so that each meets the other
// throughout.
type deck struct {
	mishaps []mishap

	mu sync.Mutex
	// mistakes are those that no team has taken.
	mistakes []mistake
	// injected counts the mishaps so far, and taken the mistakes.
	injected, taken int
}

// mishapsPerWeight makes about two faults in three a machine's. A mistake costs several times as many engine runs.
const mishapsPerWeight = 2

// deal draws the faults. Each kind comes once before any comes twice.
func deal(o options) (*deck, error) {
	d := &deck{}
	var first, later []func()
	offer := func(name string, weight int, draw func()) {
		if o.only.MatchString(name) {
			first = append(first, draw)
			later = append(later, slices.Repeat([]func(){draw}, weight)...)
		}
	}
	for _, m := range mishaps {
		offer(m.name, m.weight*mishapsPerWeight, func() { d.mishaps = append(d.mishaps, m) })
	}
	for _, m := range mistakes {
		offer(m.name, m.weight, func() { d.mistakes = append(d.mistakes, m) })
	}
	if len(first) == 0 {
		return nil, fmt.Errorf("no fault's name matches %q; docs/chaos.md lists them", o.only)
	}
	random := rand.New(rand.NewPCG(o.seed, 0))
	for round, left := first, o.faults; left > 0; round, left = later, left-len(round) {
		random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		for _, draw := range round[:min(left, len(round))] {
			draw()
		}
	}
	return d, nil
}

// slack is how many mistakes the two kinds may be apart.
const slack = 6

// lead is how many mistakes have been taken beyond their share.
func (d *deck) lead() int {
	if d.injected == len(d.mishaps) {
		return -len(d.mistakes)
	}
	return d.taken - (d.taken+len(d.mistakes))*d.injected/len(d.mishaps)
}

func (d *deck) mishapDue() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lead() > -slack
}

func (d *deck) mishapInjected() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.injected++
}

// take returns the next mistake that a team of this habit can make, if one is due.
// Otherwise it says whether the machines' faults need applies to land on.
func (d *deck) take(h habit) (next *mistake, needsWork bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := d.indexFor(h)
	if i < 0 || d.lead() >= slack {
		return nil, d.injected < len(d.mishaps) && d.lead() > -slack
	}
	m := d.mistakes[i]
	d.mistakes = slices.Delete(d.mistakes, i, i+1)
	d.taken++
	return &m, false
}

// lookAhead is how far down the deck a team may reach, so that each kind of mistake is spread over the whole trial.
const lookAhead = 40

func (d *deck) indexFor(h habit) int {
	near := d.mistakes[:min(len(d.mistakes), lookAhead)]
	return slices.IndexFunc(near, func(m mistake) bool { return slices.Contains(m.habits, h) })
}

func (d *deck) hasMistakeFor(h habit) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.ContainsFunc(d.mistakes, func(m mistake) bool { return slices.Contains(m.habits, h) })
}

func (d *deck) empty() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.mistakes) == 0
}

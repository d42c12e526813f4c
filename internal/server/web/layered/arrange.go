package layered

import (
	"cmp"
	"math"
	"slices"
)

// sweeps is how often each item is drawn towards its neighbours: those to its left, to its right, then both.
const sweeps = 18

// arrange places the part's items, and returns how often its edges cross. Of all that it tries, it
// keeps the arrangement with the fewest crossings, and then the straightest edges.
func (p *part) arrange() int {
	for _, column := range p.columns {
		for i, it := range column {
			it.want = float64(i) - float64(len(column))/2
		}
	}
	p.settle()
	fewest, least := p.judge()
	best := p.save()
	for sweep := range sweeps * min(p.edges, 1) {
		p.pull(sweep)
		p.settle()
		if crossings, slope := p.judge(); crossings < fewest || crossings == fewest && slope < least {
			fewest = crossings
			least = slope
			best = p.save()
		}
	}
	for _, b := range p.blocks {
		b.top = best[0]
		b.height = best[1]
		best = best[2:]
		for _, it := range b.items {
			it.y = best[0]
			best = best[1:]
		}
	}
	p.measure()
	return fewest
}

func (p *part) save() (places []float64) {
	for _, b := range p.blocks {
		places = append(places, b.top, b.height)
		for _, it := range b.items {
			places = append(places, it.y)
		}
	}
	return places
}

// pull works out what each item wants, column by column, as if there were no groups.
func (p *part) pull(sweep int) {
	columns := slices.Clone(p.columns)
	rightwards := sweep%2 == 0
	both := sweep%6 >= 3
	if !rightwards {
		slices.Reverse(columns)
	}
	for _, column := range columns {
		for _, it := range column {
			it.want = it.y
		}
	}
	for _, column := range columns {
		for _, it := range column {
			neighbours := it.after
			if both {
				neighbours = slices.Concat(it.before, it.after)
			} else if rightwards {
				neighbours = it.before
			}
			if len(neighbours) > 0 {
				it.want = mean(neighbours, func(n *item) float64 { return n.want })
			}
		}
		for i, top := range stack(column, math.Inf(-1), math.Inf(1)) {
			column[i].want = top + column[i].room/2
		}
	}
}

// settle gives every item the place nearest to what it wants that keeps its group together.
func (p *part) settle() {
	blocks, spans := slices.Clone(p.blocks), make([]span, len(p.blocks))
	for i, b := range blocks {
		b.pack()
		if b.group == "" {
			continue
		}
		// Boxes that are almost level look like a mistake.
		level := func(other *block) bool { return other.group != "" && math.Abs(other.top-b.top) < nodeGap }
		if j := slices.IndexFunc(blocks[:i], level); j >= 0 {
			b.move(blocks[j].top)
		}
	}
	slices.SortStableFunc(blocks, func(a, b *block) int { return cmp.Compare(a.top+a.height/2, b.top+b.height/2) })
	for i, b := range blocks {
		spans[i] = span{b.first, b.last, b.top, b.height}
	}
	for i, top := range separate(spans, len(p.columns)) {
		blocks[i].move(top)
	}
}

// pack places a block's items within the least height that holds them.
func (b *block) pack() {
	columns, inner := make([][]*item, b.last-b.first+1), 0.0
	for _, it := range b.items {
		columns[it.column-b.first] = append(columns[it.column-b.first], it)
	}
	for _, column := range columns {
		inner = max(inner, room(column))
	}
	top := mean(b.items, func(it *item) float64 { return it.want }) - inner/2
	for _, column := range columns {
		for i, at := range stack(column, top, top+inner) {
			column[i].y = at + column[i].room/2
		}
	}
	b.top = top
	b.height = inner
	if b.group != "" {
		b.top = top - TitleHeight
		b.height = inner + TitleHeight + boxMargin
	}
}

// stack sorts a column by what its items want, and returns tops for them between two bounds.
func stack(column []*item, from, to float64) []float64 {
	slices.SortStableFunc(column, func(a, b *item) int {
		return cmp.Or(cmp.Compare(a.want, b.want), cmp.Compare(a.y, b.y))
	})
	spans, below := make([]span, len(column)), room(column)
	for i, it := range column {
		spans[i] = span{top: min(max(it.want-it.room/2, from), to-below), height: it.room}
		from = from + it.room
		below = below - it.room
	}
	return separate(spans, 1)
}

// span is something that covers some columns, and wants its top somewhere.
type span struct {
	first, last int
	top, height float64
}

// separate returns tops at which spans keep their order and do not overlap. Pushing all down gives
// one answer and pushing all up another, and their mean is the answer that favours neither.
func separate(spans []span, columns int) []float64 {
	tops := make([]float64, len(spans))
	floor := slices.Repeat([]float64{math.Inf(-1)}, columns)
	ceiling := slices.Repeat([]float64{math.Inf(1)}, columns)
	for i, s := range spans {
		top := max(s.top, slices.Max(floor[s.first:s.last+1]))
		fill(floor[s.first:s.last+1], top+s.height)
		tops[i] = top / 2
	}
	for i, s := range slices.Backward(spans) {
		top := min(s.top, slices.Min(ceiling[s.first:s.last+1])-s.height)
		fill(ceiling[s.first:s.last+1], top)
		tops[i] += top / 2
	}
	return tops
}

// judge counts the crossings, and adds up how far the edges rise and fall.
func (p *part) judge() (crossings int, slope float64) {
	for _, column := range p.columns {
		var segments [][2]float64
		for _, it := range column {
			for _, next := range it.after {
				for _, other := range segments {
					if (other[0]-it.y)*(other[1]-next.y) < 0 {
						crossings++
					}
				}
				segments = append(segments, [2]float64{it.y, next.y})
				slope = slope + math.Abs(it.y-next.y)
			}
		}
	}
	return crossings, slope
}

func fill(values []float64, value float64) {
	for i := range values {
		values[i] = value
	}
}

func room(items []*item) (sum float64) {
	for _, it := range items {
		sum += it.room
	}
	return sum
}

func mean(items []*item, value func(*item) float64) (sum float64) {
	for _, it := range items {
		sum += value(it)
	}
	return sum / float64(len(items))
}

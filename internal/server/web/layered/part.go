package layered

import (
	"cmp"
	"math"
)

// item is a node, or a place where an edge passes a column. Nodes are in even columns, so that every
// edge has an odd one for its label.
type item struct {
	// node is -1 for a place on an edge.
	node, column  int
	width, height float64
	// room is the height with the gap that the item keeps.
	room          float64
	before, after []*item
	// y is the item's middle, and want is where its neighbours would have it.
	y, want float64
}

// block is what moves as one: a group, or a single item that is in none.
type block struct {
	group       string
	items       []*item
	first, last int
	top, height float64
}

// part is a set of nodes that edges and groups hold together.
type part struct {
	columns [][]*item
	blocks  []*block
	groups  map[string]*block
	// chains has the items along each edge, ends included, by the edge's number.
	chains        map[int][]*item
	edges         int
	left, widths  []float64
	width, height float64
}

func split(g Graph, ranks, edges []int) (parts []*part) {
	leader := make([]int, len(g.Groups))
	var find func(int) int
	find = func(node int) int {
		if leader[node] != node {
			leader[node] = find(leader[node])
		}
		return leader[node]
	}
	firstOf := map[string]int{}
	for node, group := range g.Groups {
		leader[node] = node
		if first, ok := firstOf[group]; ok && group != "" {
			leader[node] = first
		} else {
			firstOf[group] = node
		}
	}
	linked := map[int]bool{}
	for _, i := range edges {
		e := g.Edges[i]
		leader[find(e.To)] = find(e.From)
		linked[e.From] = true
		linked[e.To] = true
	}
	byLeader, nodes := map[int]*part{}, make([]*item, len(g.Groups))
	// Unconnected nodes come last, to fill the room that the others leave.
	for _, connected := range []bool{true, false} {
		for node, group := range g.Groups {
			if linked[node] != connected {
				continue
			}
			p := byLeader[find(node)]
			if p == nil {
				p = &part{groups: map[string]*block{}, chains: map[int][]*item{}}
				byLeader[find(node)] = p
				parts = append(parts, p)
			}
			nodes[node] = &item{
				node:   node,
				column: 2 * ranks[node],
				width:  g.NodeWidth,
				height: g.NodeHeight,
				room:   g.NodeHeight + nodeGap,
			}
			if b := p.groups[group]; b != nil && !connected {
				nodes[node].column = b.emptiestColumn()
			}
			p.add(nodes[node], group)
		}
	}
	for _, i := range edges {
		e := g.Edges[i]
		byLeader[find(e.From)].connect(i, nodes[e.From], nodes[e.To], e.LabelWidth, g.Groups[e.To], g.Groups[e.From])
	}
	return parts
}

func (b *block) emptiestColumn() int {
	counts, tallest := map[int]int{}, 0
	for _, it := range b.items {
		counts[it.column]++
		tallest = max(tallest, counts[it.column])
	}
	best := b.first
	for column := b.first; column <= b.last; column += 2 {
		if counts[column] < counts[best] {
			best = column
		}
	}
	if counts[best] >= max(tallest, 3) && b.last-b.first < 2*(groupColumns-1) {
		return b.last + 2
	}
	return best
}

func (p *part) add(it *item, group string) {
	for len(p.columns) <= it.column {
		p.columns = append(p.columns, nil)
	}
	p.columns[it.column] = append(p.columns[it.column], it)
	b := p.groups[group]
	if b == nil {
		b = &block{group: group, first: it.column, last: it.column}
		p.blocks = append(p.blocks, b)
		if group != "" {
			p.groups[group] = b
		}
	}
	b.items = append(b.items, it)
	b.first = min(b.first, it.column)
	b.last = max(b.last, it.column)
}

// connect gives an edge a place in each column that it passes, within the box of either end where it can.
func (p *part) connect(edge int, from, to *item, labelWidth float64, groups ...string) {
	chain := []*item{from}
	for column := from.column + 1; column < to.column; column++ {
		it, group := &item{node: -1, column: column, room: bendGap}, ""
		if column == to.column-1 && labelWidth > 0 {
			it.width = labelWidth
			it.height = LabelHeight
			it.room = LabelHeight + labelGap
		}
		for _, name := range groups {
			if b := p.groups[name]; b != nil && b.first <= column && column <= b.last {
				group = cmp.Or(group, name)
			}
		}
		p.add(it, group)
		chain = append(chain, it)
	}
	chain = append(chain, to)
	for i, it := range chain[1:] {
		chain[i].after, it.before = append(chain[i].after, it), append(it.before, chain[i])
	}
	p.chains[edge] = chain
	p.edges++
}

// measure works out where the columns are, and moves the part's top to zero.
func (p *part) measure() {
	margin := 0.0
	if len(p.groups) > 0 {
		margin = boxMargin
	}
	x := margin
	for _, column := range p.columns {
		width := 0.0
		for _, it := range column {
			width = max(width, it.width)
		}
		p.left = append(p.left, x)
		p.widths = append(p.widths, width)
		if len(column) > 0 {
			p.width = x + width + margin
			x = x + width + columnGap
		}
	}
	top, bottom := math.Inf(1), math.Inf(-1)
	for _, b := range p.blocks {
		gap := nodeGap
		if it := b.items[0]; b.group == "" && it.height > 0 {
			gap = it.room - it.height
		} else if b.group == "" {
			gap = 0
		}
		top = min(top, b.top+gap/2)
		bottom = max(bottom, b.top+b.height-gap/2)
	}
	for _, b := range p.blocks {
		b.move(b.top - top)
	}
	p.height = bottom - top
}

func (b *block) move(top float64) {
	for _, it := range b.items {
		it.y += top - b.top
	}
	b.top = top
}

func (p *part) draw(layout *Layout, at Point) {
	area := func(it *item) Rect {
		return Rect{
			at.X + p.left[it.column] + (p.widths[it.column]-it.width)/2, at.Y + it.y - it.height/2, it.width,
			it.height,
		}
	}
	for _, b := range p.blocks {
		for _, it := range b.items {
			if it.node >= 0 {
				layout.Nodes[it.node] = area(it)
			}
		}
		if b.group != "" {
			left := p.left[b.first] - boxMargin
			right := p.left[b.last] + p.widths[b.last] + boxMargin
			layout.Boxes = append(layout.Boxes, Box{
				Rect{at.X + left, at.Y + b.top + nodeGap/2, right - left, b.height - nodeGap}, b.group,
			})
		}
	}
	for edge, chain := range p.chains {
		route := Route{Label: area(chain[len(chain)-2])}
		for i, it := range chain[1:] {
			from := chain[i]
			route.Points = append(route.Points,
				Point{at.X + p.left[from.column] + p.widths[from.column], at.Y + from.y},
				Point{at.X + p.left[it.column], at.Y + it.y})
		}
		layout.Routes[edge] = route
	}
}

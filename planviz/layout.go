package planviz

import (
	"math"
	"slices"
)

// A place is where a card lies among its group's children. Each group is laid out once, on its own and with its
// children folded, into rows and columns. The page keeps their order, and spaces them for what is unfolded.
type place struct {
	Width  int `json:"width"`
	Row    int `json:"row"`
	Column int `json:"column"`
	// Above holds the column, in each of the rows just above the card, of a lane that arrows to it share.
	// Below does so for arrows from it. An arrow takes its source's lane if that is long enough.
	Above []int `json:"above,omitempty"`
	Below []int `json:"below,omitempty"`
	// Bends holds, for a group, the pairs of columns that arrows pass between.
	Bends [][2]int `json:"bends,omitempty"`
}

// A level is a group, and the arrows among its children by their positions.
type level struct {
	group   *card
	cards   []*card
	targets [][]int
	// entered and left say which cards have arrows that cross the group's border.
	entered, left []bool
}

// layOut gives every card its place.
func (d *diagram) layOut() {
	for _, l := range d.levels() {
		l.chooseRows()
		_, l.group.Bends = l.grid().assignColumns()
	}
}

// levels returns the level of each group, in time that grows with the arrows and the depth of nesting.
func (d *diagram) levels() (levels []*level) {
	type seat struct {
		*level
		at int
	}
	seats := make([][]seat, len(d.leaves)) // each leaf's seat, or its group's, at every depth
	var visit func(c *card, above []seat)
	visit = func(c *card, above []seat) {
		if !c.isGroup() {
			seats[c.ID] = above
		}
		if n := len(c.Children); n > 0 {
			l := &level{group: c, cards: c.Children, targets: make([][]int, n), entered: make([]bool, n), left: make([]bool, n)}
			levels = append(levels, l)
			for i, child := range c.Children {
				visit(child, append(slices.Clip(above), seat{l, i}))
			}
		}
	}
	visit(d.Root, nil)

	for _, a := range d.Arrows {
		from, to := seats[a.From], seats[a.To]
		for from[0] == to[0] {
			from, to = from[1:], to[1:]
		}
		if targets := &from[0].targets[from[0].at]; !slices.Contains(*targets, to[0].at) {
			*targets = append(*targets, to[0].at)
		}
		for _, s := range from[1:] {
			s.left[s.at] = true
		}
		for _, s := range to[1:] {
			s.entered[s.at] = true
		}
	}
	return levels
}

// chooseRows puts each card below its sources, and then lowers those whose arrows that shortens.
func (l *level) chooseRows() {
	sources := make([]int, len(l.cards))
	for i, c := range l.cards {
		for _, target := range l.targets[i] {
			l.cards[target].Row = max(l.cards[target].Row, c.Row+1)
			sources[target]++
		}
	}
	for i, c := range slices.Backward(l.cards) {
		if len(l.targets[i]) > 0 && sources[i] <= 1 {
			c.Row = math.MaxInt
			for _, target := range l.targets[i] {
				c.Row = min(c.Row, l.cards[target].Row-1)
			}
		}
	}
}

// grid returns the level's cards and lanes. A card has a lane of its own for several long arrows, or for those that
// leave the group. A single long arrow joins the lane to its target, so a lane never mixes both sources and targets.
func (l *level) grid() *grid {
	lastRow := slices.MaxFunc(l.cards, func(a, b *card) int { return a.Row - b.Row }).Row
	firsts, lasts := make([]int, len(l.cards)), make([]int, len(l.cards)) // the rows that each card's lanes reach
	for i, c := range slices.Backward(l.cards) {
		firsts[i], lasts[i] = c.Row, c.Row
		if l.entered[i] {
			firsts[i] = 0
		}
		far := slices.DeleteFunc(slices.Clone(l.targets[i]), func(target int) bool { return l.cards[target].Row == c.Row+1 })
		switch {
		case l.left[i]:
			lasts[i] = lastRow
		case len(far) == 1:
			firsts[far[0]] = min(firsts[far[0]], c.Row+1)
		default:
			for _, target := range far {
				lasts[i] = max(lasts[i], l.cards[target].Row-1)
			}
		}
	}

	g := new(grid)
	starts := make([]int, len(l.cards))
	cell := func(card, row int) int { return starts[card] + row - firsts[card] }
	for i, c := range l.cards {
		starts[i] = len(g.cells)
		c.Above, c.Below = make([]int, c.Row-firsts[i]), make([]int, lasts[i]-c.Row)
		g.addLane(c.Above, firsts[i])
		g.cells = append(g.cells, gridCell{row: c.Row, width: c.Width, column: &c.Column})
		g.addLane(c.Below, c.Row+1)
		for row := firsts[i]; row < lasts[i]; row++ {
			g.link(cell(i, row), cell(i, row+1))
		}
	}
	for i, targets := range l.targets {
		for _, target := range targets {
			row := l.cards[target].Row - 1
			if row > lasts[i] {
				row = l.cards[i].Row
			}
			g.link(cell(i, row), cell(target, row+1))
		}
	}
	return g
}

package planviz

// A view is a diagram with some of its groups folded, for a still picture.
type view struct {
	root *card
	open map[*card]bool
	// whole says that nothing is folded.
	whole bool
	// shown holds the leaves and folded groups that can be seen, in topological order, and sources their arrows.
	shown   []*card
	sources map[*card]map[*card]bool
}

// view opens groups, outermost first, while at most maxCards show. The root is always open.
func (d *diagram) view(maxCards int) view {
	v := view{root: d.Root, open: map[*card]bool{}, whole: true, sources: map[*card]map[*card]bool{}}
	count := 1
	for queue := []*card{d.Root}; len(queue) > 0; queue = queue[1:] {
		switch c := queue[0]; {
		case !c.isGroup():
		case count+len(c.Children)-1 > maxCards && c != d.Root:
			v.whole = false
		default:
			v.open[c], count = true, count+len(c.Children)-1
			queue = append(queue, c.Children...)
		}
	}

	shownAs := map[*card]*card{}
	d.Root.walk(func(c *card) {
		if !v.open[c] && shownAs[c] == nil {
			v.shown, v.sources[c] = append(v.shown, c), map[*card]bool{}
			c.walk(func(inner *card) { shownAs[inner] = c })
		}
	})
	for _, a := range d.Arrows {
		if from, to := shownAs[d.leaves[a.From]], shownAs[d.leaves[a.To]]; from != to {
			v.sources[to][from] = true
		}
	}
	return v
}

// arrowLength returns how many rows the arrows span together.
func (v view) arrowLength() (total int) {
	rows := map[*card]int{}
	for _, c := range v.shown {
		for source := range v.sources[c] {
			rows[c] = max(rows[c], rows[source]+1)
		}
		for source := range v.sources[c] {
			total += rows[c] - rows[source]
		}
	}
	return total
}

// level returns the cards that show as if they were all of one group.
func (v view) level() *level {
	n := len(v.shown)
	l := &level{cards: v.shown, targets: make([][]int, n), entered: make([]bool, n), left: make([]bool, n)}
	for target, to := range v.shown {
		for source, from := range v.shown[:target] {
			if v.sources[to][from] {
				l.targets[source] = append(l.targets[source], target)
			}
		}
	}
	return l
}

package planviz

import (
	"slices"
	"strings"

	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"
)

// A group with more than maxChildren is cut into at most maxRuns runs, each of minRun cards or more. That keeps
// every level readable, and the cost of laying it out in proportion to the plan.
const (
	maxChildren = 24
	maxRuns     = 8
	minRun      = 8
)

// nest arranges the leaves in groups, and numbers the groups after them. Data never leaves a group and comes back,
// so every arrow points down whatever is folded. A scope that would break this rule is drawn in several parts.
func (d *diagram) nest() {
	d.Root = &card{Kind: scopeGroup, Children: gather(d.leaves, 0)}
	next := len(d.leaves)
	d.Root.walk(func(c *card) {
		if c.isGroup() {
			c.ID, c.Width = next, cardWidth
			next++
		}
	})
}

func (c *card) isGroup() bool {
	return c.Kind == scopeGroup || c.Kind == runGroup || c.Kind == fusedGroup || c.Kind == bodyGroup
}

// walk visits c and then everything in it.
func (c *card) walk(visit func(*card)) {
	visit(c)
	for _, child := range c.Children {
		child.walk(visit)
	}
}

// gather returns, in topological order, the cards that hold the leaves, whose paths agree up to depth.
func gather(leaves []*card, depth int) (cards []*card) {
	for _, part := range partition(leaves, depth) {
		if len(part[0].path) == depth {
			cards = append(cards, part[0])
			continue
		}
		key := part[0].path[depth]
		group := &card{Kind: key.kind, Title: key.title, Ref: key.ref, Children: gather(part, depth+1)}
		if only := group.Children[0]; len(group.Children) == 1 && group.Kind == scopeGroup {
			switch only.Kind {
			case scopeGroup:
				only.Title, only.Ref, group = group.Title+"/"+only.Title, group.Ref, only
			case stepCard, fusedGroup: // which show their scopes themselves
				group = only
			}
		}
		cards = append(cards, group)
	}
	return inRuns(withRepeatsGathered(cards))
}

// withRepeatsGathered makes a run of each three or more repeated layers, with the loose cards between them.
func withRepeatsGathered(cards []*card) (gathered []*card) {
	const fewest = 3
	for len(cards) > 0 {
		var titles []string
		end, repeat := 1, cards[0].Ref
		for i, c := range cards {
			if cards[0].Kind != scopeGroup || repeat == 0 || c.Kind == scopeGroup && c.Ref != repeat {
				break
			}
			if c.Kind == scopeGroup {
				title, _, _ := strings.Cut(c.Title, "/")
				titles, end = append(titles, title), i+1
			}
		}
		slices.Sort(titles)
		if titles = slices.Compact(titles); len(titles) >= fewest {
			gathered = append(gathered, &card{Kind: runGroup, Ref: len(titles), Title: span(titles), Children: inRuns(cards[:end:end])})
		} else {
			gathered = append(gathered, cards[:end]...)
		}
		cards = cards[end:]
	}
	return gathered
}

func inRuns(cards []*card) (runs []*card) {
	if len(cards) <= maxChildren {
		return cards
	}
	count := min(maxRuns, len(cards)/minRun)
	for i := range count {
		runs = append(runs, &card{Kind: runGroup, Children: inRuns(cards[len(cards)*i/count : len(cards)*(i+1)/count])})
	}
	return runs
}

// partition divides the leaves by the group that each asks for at a depth. The parts are in topological order.
func partition(leaves []*card, depth int) [][]*card {
	wish := map[*card]int{} // names a group, or a leaf that asks for none, by the ID of its first leaf
	firsts := map[groupKey]int{}
	for _, leaf := range leaves {
		wish[leaf] = leaf.ID
		if len(leaf.path) > depth {
			if _, found := firsts[leaf.path[depth]]; !found {
				firsts[leaf.path[depth]] = leaf.ID
			}
			wish[leaf] = firsts[leaf.path[depth]]
		}
	}
	cycle := cycles(leaves, wish)

	// A leaf joins its group's latest part, unless it needs a later part that lies on a cycle with it.
	var parts [][]*card
	partOf, latest := map[*card]int{}, map[int]int{}
	for _, leaf := range leaves {
		part, found := latest[wish[leaf]]
		if !found || slices.ContainsFunc(leaf.sources, func(source *card) bool {
			other, inside := partOf[source]
			return inside && other > part && cycle[wish[source]] == cycle[wish[leaf]]
		}) {
			part, parts = len(parts), append(parts, nil)
		}
		parts[part] = append(parts[part], leaf)
		partOf[leaf], latest[wish[leaf]] = part, part
	}
	return sourcesFirst(parts, partOf)
}

// cycles gives the same number to wishes that have paths to each other.
func cycles(leaves []*card, wish map[*card]int) map[int]int {
	g := simple.NewDirectedGraph()
	for _, leaf := range leaves {
		for _, source := range leaf.sources {
			if from, inside := wish[source]; inside && from != wish[leaf] {
				g.SetEdge(simple.Edge{F: simple.Node(from), T: simple.Node(wish[leaf])})
			}
		}
	}
	numbers := map[int]int{}
	for i, component := range topo.TarjanSCC(g) {
		for _, n := range component {
			numbers[int(n.ID())] = i
		}
	}
	return numbers
}

// sourcesFirst puts each part straight after those that it needs, which keeps a run's cards related.
func sourcesFirst(parts [][]*card, partOf map[*card]int) (sorted [][]*card) {
	seen := make([]bool, len(parts))
	var visit func(part int)
	visit = func(part int) {
		if seen[part] {
			return
		}
		seen[part] = true
		for _, leaf := range parts[part] {
			for _, source := range leaf.sources {
				if other, inside := partOf[source]; inside {
					visit(other)
				}
			}
		}
		sorted = append(sorted, parts[part])
	}
	for part := range parts {
		visit(part)
	}
	return sorted
}

package planviz

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// tangle returns a diagram whose arrows go in and out of its scopes at random.
func tangle(seed uint64) *diagram {
	random := rand.New(rand.NewPCG(seed, 0))
	scopes := []string{"", "a", "a/x", "a/y", "b", "b/x/deep", "c"}[:1+random.IntN(7)]
	d := new(diagram)
	for i := range 1 + random.IntN(90) {
		var sources []*card
		for range min(i, random.IntN(4)) {
			sources = append(sources, d.leaves[i-1-random.IntN(1+random.IntN(i))])
		}
		d.add(&card{Kind: stepCard, path: new(scope).path(scopes[random.IntN(len(scopes))]), place: place{Width: cardWidth}}, sources...)
	}
	d.nest()
	return d
}

func TestEveryArrowHasAWayDown(t *testing.T) {
	diagrams := []*diagram{subjectOf(transformer(2, true).plan(t)).nodeDiagram()}
	for seed := range uint64(25) {
		diagrams = append(diagrams, tangle(seed))
	}
	for i, d := range diagrams {
		d.layOut()
		var leaves []int
		d.Root.walk(func(c *card) {
			if !c.isGroup() {
				leaves = append(leaves, c.ID)
			}
		})
		if slices.Sort(leaves); len(slices.Compact(leaves)) != len(d.leaves) || len(leaves) != len(d.leaves) {
			t.Errorf("diagram %d nests %d of its %d leaves", i, len(leaves), len(d.leaves))
		}
		for _, l := range d.levels() {
			if fault := faultIn(l); fault != "" {
				t.Errorf("diagram %d, group %d: %s", i, l.group.ID, fault)
			}
		}
	}
}

// faultIn checks what the page's scripts rely on.
func faultIn(l *level) string {
	if len(l.cards) > maxChildren {
		return "too many children"
	}
	lastRow := slices.MaxFunc(l.cards, func(a, b *card) int { return a.Row - b.Row }).Row
	taken := map[[2]int]bool{}
	for i, c := range l.cards {
		if l.entered[i] && len(c.Above) != c.Row || l.left[i] && c.Row+len(c.Below) != lastRow {
			return "a lane stops short of the border"
		}
		for _, target := range l.targets[i] {
			to := l.cards[target]
			if between := to.Row - c.Row - 1; between < 0 || max(len(c.Below), len(to.Above)) < between {
				return "an arrow points up, or has no lane"
			}
		}
		for j, column := range slices.Concat(c.Above, []int{c.Column}, c.Below) {
			cell := [2]int{c.Row - len(c.Above) + j, column}
			if taken[cell] {
				return "two things share a cell"
			}
			taken[cell] = true
		}
	}
	return ""
}

func TestAScopeSplitsOnlyWhereDataLeavesAndComesBack(t *testing.T) {
	for _, comesBack := range []bool{false, true} {
		d := new(diagram)
		add := func(name string, sources ...*card) *card {
			return d.add(&card{Kind: nodeCard, path: new(scope).path(name)}, sources...)
		}
		first := add("a")
		if !comesBack {
			first = nil
		}
		add("a", add("b", first))
		d.nest()
		var got []string
		for _, group := range d.Root.Children {
			got = append(got, group.Title)
		}
		if want := map[bool][]string{false: {"b", "a"}, true: {"a", "b", "a"}}[comesBack]; !slices.Equal(got, want) {
			t.Errorf("got the groups %q, want %q", got, want)
		}
	}
}

func TestANodeIsDrawnInAStepThatComputesIt(t *testing.T) {
	s := subjectOf(transformer(1, true).plan(t))
	drawnIn := s.stepsOfNodes()
	for _, step := range s.Steps {
		for _, id := range step.Nodes {
			if len(s.Node(id).Args) > 0 && !slices.Contains(s.Steps[drawnIn[id]].Nodes, id) {
				t.Errorf("node %d of step %d is drawn in step %d", id, step.ID, drawnIn[id])
			}
		}
	}
}

func TestArrowsCrossOnlyWhereTheyMust(t *testing.T) {
	d := new(diagram)
	add := func(sources ...*card) *card {
		return d.add(&card{Kind: nodeCard, place: place{Width: cardWidth}}, sources...)
	}
	a, b := add(), add()
	underB, underA := add(b), add(a)
	d.nest()
	d.layOut()
	if a.Column != underA.Column || b.Column != underB.Column || a.Column == b.Column {
		t.Errorf("two chains lie in the columns %d and %d, and %d and %d", a.Column, underA.Column, b.Column, underB.Column)
	}
}

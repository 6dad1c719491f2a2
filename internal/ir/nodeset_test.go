package ir

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestNodeSetDropsRepeatsAndSorts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pool := []*Node{{ID: -1}, {ID: -1}}
	for id := range 300 {
		pool = append(pool, &Node{ID: id})
	}
	for draws := range 400 {
		var set nodeSet
		var nodes []*Node
		for range draws {
			n := pool[random.IntN(len(pool))]
			if isNew := set.add(n); isNew == slices.Contains(nodes, n) {
				t.Fatalf("add gave %v for node %d after %v", isNew, n.ID, IDs(nodes))
			} else if isNew {
				nodes = append(nodes, n)
			}
		}
		got := set.sorted(nodes)
		slices.SortStableFunc(nodes, func(a, b *Node) int { return a.ID - b.ID })
		if !slices.Equal(got, nodes) {
			t.Fatalf("got %v, want %v", IDs(got), IDs(nodes))
		}
	}
}

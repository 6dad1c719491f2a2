package nn

import (
	"github.com/tadpole/tadpole/graph"
)

// Cache holds the keys and values of the positions that an attention layer has seen.
type Cache struct {
	// Keys and Values are variables of the shape [..., key heads, slots, head width], of any float dtype.
	Keys, Values *graph.Node
}

// NewCache makes the variables name.keys and name.values, in the layer's dtype, with room for so many positions.
// The batch gives the leading axes of the operands of [MultiHeadAttention.Extend].
func (m *MultiHeadAttention) NewCache(name string, slots int, batch ...int) *Cache {
	g := m.Weight.Graph()
	b := newBuilder(g, name, m.Weight.DType())
	if m.Weight.Err() != nil {
		b.failed = m.Weight
	}
	zeros := g.Zeros(b.dtype, batch, m.KeyHeads, slots, m.headWidth())
	return &Cache{Keys: b.variable("keys", zeros), Values: b.variable("values", zeros)}
}

// Extend is Apply for positions x [..., length, width] that follow the first past ones in a cache. It also returns the
// updates that add them to the cache. Take past from graph.Graph.Length: a run that feeds it 0 starts a new text.
//
// A run costs what past and the length do, however many slots there are. One that needs more slots fails.
func (m *MultiHeadAttention) Extend(x *graph.Node, c *Cache, past graph.Dim) (y *graph.Node, updates []graph.Update) {
	y = m.onSequences(x, x, func() *graph.Node {
		if c == nil {
			return refuse(list(x), graph.ErrNode, "the cache is nil")
		}
		extended := func(cache, latest *graph.Node) *graph.Node {
			written := cache.SetSlice(-2, x.Graph().DimValue(past), latest.Cast(cache.DType()))
			updates = append(updates, graph.Assign(cache, written))
			return written.Slice(-2, 0, past.Add(x.Dim(-2))).Cast(x.DType())
		}
		q, k, v := m.project(x, x, past)
		return m.attend(q, extended(c.Keys, k), extended(c.Values, v), nil)
	})
	if y.Err() != nil {
		return y, []graph.Update{graph.Assign(y, y)}
	}
	return y, updates
}

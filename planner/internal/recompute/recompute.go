// Package recompute makes a pairwise product again where it is needed much later, so that it need not be kept.
// The usual case is attention's scores, which a gradient reads. Each copy then has only near users, and the tile pass
// can keep it out of memory altogether.
package recompute

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

const (
	// deepest is the longest sum that costs about as much as writing its result to memory and reading it back.
	deepest = 128
	// longestChain bounds the values that are made again for one use, and far is the distance, in values, between
	// two uses that do not share a copy.
	longestChain, far = 16, 48
)

const whyBare = "tiles may add to its result in turn"

// A chained value is a pairwise product, or follows from one element by element.
type chained struct {
	// distance counts the values from the product.
	distance int
	// latest is the value or its newest copy, which was last needed by the value numbered lastUse.
	latest  *tir.Value
	lastUse int
	// isAgain says that latest is a copy, or follows from one.
	isAgain bool
	// endedBy, unless nil, is a product that has read the original. What comes after that needs its result first.
	endedBy *ir.Node
}

type pass struct {
	chains map[*tir.Value]*chained
	values []*tir.Value
}

// Recompute adds the copies to p, and reports whether there are any.
func Recompute(p *tir.Program, target plan.Target) bool {
	isWorthIt := func(v *tir.Value) bool { return isPairwise(v) && v.Bytes() > 16*target.Cached }
	if target.GPU || !slices.ContainsFunc(p.Values, isWorthIt) {
		return false
	}
	r, compared := &pass{chains: map[*tir.Value]*chained{}}, comparedValues(p)
	for _, v := range p.Values {
		own := &chained{latest: v, lastUse: v.ID}
		for i, arg := range v.Args {
			if c := r.chains[arg]; c != nil {
				v.Args[i] = r.recent(arg, v)
				own.distance, own.isAgain = max(own.distance, c.distance+1), own.isAgain || c.isAgain
			}
		}
		switch {
		case own.distance == 0:
			if isWorthIt(v) && !compared[v.ID] {
				r.chains[v] = own
			}
		case v.IsProduct() && own.isAgain:
			r.keepBare(v)
		case v.IsProduct():
			r.end(v.Args, v.Node)
		case own.distance < longestChain && (v.Kind == tir.Apply || v.Kind == tir.View || v.Kind == tir.Concat):
			r.chains[v] = own
		}
		r.values = append(r.values, v)
	}
	if len(r.values) == len(p.Values) {
		return false
	}
	for id, v := range r.values {
		v.ID = id
	}
	p.Values = r.values
	p.Prune()
	return true
}

// comparedValues marks, by ID, the values that reach a comparison of two computed operands with no sum on the way.
// Such a product is never made again. Another loop may round its copy differently, and the gradient of Max would
// then find no element that equals the maximum.
func comparedValues(p *tir.Program) []bool {
	compared := make([]bool, len(p.Values))
	for _, v := range slices.Backward(p.Values) {
		compares := v.Kind == tir.Apply && v.Op.Row().Class == ir.Comparison &&
			v.Args[0] != v.Args[1] && v.Args[0].Kind != tir.Literal && v.Args[1].Kind != tir.Literal
		passesOn := !v.Reduces() || v.Op == ir.Max || v.Op == ir.Min
		if compares || compared[v.ID] && passesOn {
			for _, arg := range v.Args {
				compared[arg.ID] = true
			}
		}
	}
	return compared
}

// isPairwise reports whether v is a product of many short rows by many short columns.
func isPairwise(v *tir.Value) bool {
	if v.Kind != tir.Contract {
		return false
	}
	depth := v.TADs[0].Size()
	return depth <= deepest && min(reuse(v.Maps[0]), reuse(v.Maps[1])) >= 8*depth
}

// reuse returns how often a map comes back to each place.
func reuse(m affine.Map) int {
	times := 1
	for axis, stride := range m.Strides {
		if stride == 0 {
			times *= m.Dims[axis]
		}
	}
	return times
}

// recent returns what a user should read for v: the latest copy if that is near, and else a new one.
func (r *pass) recent(v, user *tir.Value) *tir.Value {
	c := r.chains[v]
	if c == nil {
		return v
	}
	if user.ID-c.lastUse > far || c.endedBy != nil && c.endedBy != user.Node {
		twin := *v
		twin.Args = slices.Clone(v.Args)
		for i, arg := range v.Args {
			twin.Args[i] = r.recent(arg, user)
		}
		c.latest, c.isAgain, c.endedBy = &twin, true, nil
		r.chains[&twin], r.values = c, append(r.values, &twin)
	}
	c.lastUse = user.ID
	return c.latest
}

// end notes that a product has read the chains that lead to some values.
func (r *pass) end(values []*tir.Value, product *ir.Node) {
	for _, v := range values {
		if c := r.chains[v]; c != nil && c.endedBy == nil {
			c.endedBy = product
			r.end(v.Args, product)
		}
	}
}

// keepBare gives a product a buffer of its own. Tiles can add to it only if no epilogue is fused with it.
func (r *pass) keepBare(v *tir.Value) {
	product := *v
	*v = tir.Value{Kind: tir.Copy, Type: v.Type, Dims: v.Dims, Size: v.Size, Args: []*tir.Value{&product}, Node: v.Node, Why: whyBare}
	r.values = append(r.values, &product)
}

package cudac

import (
	"fmt"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

// accumulators are the registers in which a thread builds up some reductions, one for each at each of its points.
type accumulators struct {
	n       *nest
	reduces []*loop.Value
	points  []point
	// names holds the accumulators by nest.key, and order the same in the order declared.
	names map[string]string
	order []string
}

func isIndexReduction(r *loop.Value) bool { return r.Op == ir.ArgMax || r.Op == ir.ArgMin }

// begin declares the accumulators.
func (n *nest) begin(reduces []*loop.Value, points []point) *accumulators {
	t := &accumulators{n: n, reduces: reduces, points: points, names: map[string]string{}}
	for _, r := range reduces {
		for _, p := range points {
			if key := n.key(r, p); t.names[key] == "" {
				name := n.fresh("acc")
				t.names[key], t.order = name, append(t.order, name)
				n.line("auto %s = %s<%s>::none();", name, r.Op, ctype(r.Args[0].Type))
			}
		}
	}
	return t
}

// fold adds the elements at points, which ascend along the reduced group.
func (t *accumulators) fold(points []point, reduced int) {
	n := t.n
	for _, r := range t.reduces {
		method, arg := "add", r.Args[0]
		var operands [][]string
		if r.Op == ir.Sum && arg.Form == loop.Apply && arg.Op == ir.Mul && ir.Floats.Has(arg.Type) {
			method, operands = "add_product", n.operands(arg, points)
		} else {
			operands = n.operands(r, points)
		}
		done := map[string]bool{}
		for i, p := range points {
			name, at := t.names[n.key(r, p)], p[reduced].String()
			if done[name+" "+at] {
				continue
			}
			done[name+" "+at] = true
			if isIndexReduction(r) {
				operands[i] = append(operands[i], at)
			}
			n.guarded(p[reduced].guard, "%s.%s(%s);", name, method, join(", ", operands[i]))
		}
	}
}

// A threadGroup is the threads of a block that reduce the same TADs. It has size threads, whose numbers are stride
// apart, in a block of block threads.
type threadGroup struct{ size, stride, block int }

// merge combines the accumulators of a thread group, and leaves the result in each of its threads.
func (t *accumulators) merge(m threadGroup) {
	if m.size == 1 || len(t.order) == 0 {
		return
	}
	shared := "nullptr"
	if m.size*m.stride > warpThreads {
		// The largest accumulator is a double with a position.
		words := 4 * m.block
		if m.stride == 1 {
			words /= warpThreads
		}
		const key = "shared memory of all_reduce"
		var known bool
		if shared, known = t.n.recall(key); !known {
			shared = t.n.sharedArray(tensor.Uint32, words).name
			t.n.remember(key, shared)
		}
	}
	for _, name := range t.order {
		t.n.line("all_reduce<%d, %d>(%s, %s);", m.size, m.stride, name, shared)
	}
}

// field returns a member of each point's accumulator.
func (t *accumulators) field(r *loop.Value, member string) []string {
	names := make([]string, len(t.points))
	for i, p := range t.points {
		names[i] = t.names[t.n.key(r, p)] + "." + member
	}
	return names
}

// end binds each reduction to its accumulators, so that later values can read it.
func (t *accumulators) end() {
	for _, r := range t.reduces {
		names := t.field(r, "value")
		if isIndexReduction(r) {
			for i, name := range t.field(r, "at") {
				names[i] = fmt.Sprintf("i64(%s)", name)
			}
		}
		t.n.bind(r, t.points, names)
	}
}

package cudac

import (
	"fmt"
	"math"
	"strconv"

	"github.com/tadpole/tadpole/internal/loop"
)

// A nest writes one thread's code for a kernel. A strategy divides the axes into groups and says which
// points of them a thread takes; the nest computes values at those points, each once, in registers.
type nest struct {
	code
	k      *loop.Kernel
	groups []axisGroup
	// uint and int are the C types of coordinates and of offsets.
	uint, int string
	buffers   map[int]bool
	shared    int // bytes
	step      *stepEmitter
}

func (e *stepEmitter) nest(k *loop.Kernel, groups ...axisGroup) *nest {
	n := &nest{k: k, groups: groups, uint: "u32", int: "i32", buffers: map[int]bool{}, step: e}
	n.scopes = []map[string]string{{}}
	if needs64Bits(k) {
		n.uint, n.int = "u64", "i64"
	}
	n.line("const %s block = block_in_part, thread = threadIdx.x;", n.uint)
	return n
}

// needs64Bits reports whether some index or offset of the kernel may not fit an int32.
func needs64Bits(k *loop.Kernel) bool {
	const limit = math.MaxInt32 - 1<<24 // leaves room for the last block's overhang
	largest := max(k.Points(loop.Outer), k.Points(loop.Inner), k.Points(loop.Deep))
	for _, v := range k.Values {
		reach := abs(v.At.Offset)
		for axis, stride := range v.At.Strides {
			reach += (k.Axes[axis].Len - 1) * abs(stride)
		}
		for _, g := range v.Gathers {
			reach += g.Limit * abs(g.Stride)
		}
		largest = max(largest, reach)
	}
	return largest > limit
}

// part finishes the nest.
func (n *nest) part(strategy string, blocks, threads int) part {
	return part{
		strategy: strategy, body: n.text.String(), blocks: blocks, threads: threads,
		shared: n.shared, buffers: n.buffers,
	}
}

// buffer returns the array that a Load or a Store reaches.
func (n *nest) buffer(v *loop.Value) array {
	n.buffers[v.Buffer] = true
	name := bufferName(v.Buffer)
	if ctype(n.step.buffers[v.Buffer].dtype) != ctype(v.Type) {
		name = fmt.Sprintf("(%s*)%s", ctype(v.Type), name)
	}
	return array{name, v.Type}
}

// key identifies v at a point, by those of the point's indices that matter to it.
func (n *nest) key(v *loop.Value, p point) string {
	key := strconv.Itoa(v.ID)
	for g, axes := range n.groups {
		if axes.varies(v) {
			key += "@" + p[g].String()
		}
	}
	return key
}

// guard returns the condition for v to be in range at a point.
func (n *nest) guard(v *loop.Value, p point) string {
	var guards []string
	for g, axes := range n.groups {
		if axes.varies(v) || len(axes) == 0 { // a group of no axes still has just one point
			guards = append(guards, p[g].guard)
		}
	}
	return all(guards...)
}

// bind says what holds v at the points.
func (n *nest) bind(v *loop.Value, points []point, names []string) {
	for i, p := range points {
		n.remember(n.key(v, p), names[i])
	}
}

// values returns the C for v at each point, first writing whatever is not yet computed.
// Reductions must have been bound.
func (n *nest) values(v *loop.Value, points []point) []string {
	names := make([]string, len(points))
	complete := true
	for i, p := range points {
		var known bool
		names[i], known = n.recall(n.key(v, p))
		complete = complete && known
	}
	if complete {
		return names
	}
	switch v.Form {
	case loop.Load:
		names = n.read(n.buffer(v), n.addresses(v, points))
	case loop.Index:
		for i, at := range n.addresses(v, points) {
			names[i] = n.let("v", "i64", at.String())
		}
	case loop.Literal:
		for i := range names {
			names[i] = literal(v.Type, v.Bits)
		}
	case loop.Apply:
		for i, args := range n.operands(v, points) {
			names[i] = n.let("v", ctype(v.Type), apply(v, args))
		}
	default:
		panic(fmt.Sprintf("cudac: value %d is read before it is complete", v.ID))
	}
	n.bind(v, points, names)
	return names
}

// operands returns v's operands at each point.
func (n *nest) operands(v *loop.Value, points []point) [][]string {
	operands := make([][]string, len(points))
	for _, arg := range v.Args {
		for i, name := range n.values(arg, points) {
			operands[i] = append(operands[i], name)
		}
	}
	return operands
}

// addresses returns the offset of a Load, a Store or an Index at each point.
func (n *nest) addresses(v *loop.Value, points []point) []index {
	terms := make([][]term, len(points))
	for gather := range v.Gathers {
		for i, t := range n.gatherTerms(v, gather, points) {
			terms[i] = append(terms[i], t)
		}
	}
	offsets := make([]index, len(points))
	for i, p := range points {
		if v.At.Strides != nil {
			terms[i] = append(terms[i], n.terms(v.At.Strides, p)...)
		}
		offsets[i] = n.offset(v.At.Offset, n.guard(v, p), terms[i]...)
	}
	return offsets
}

// gatherTerms returns how far one of a Load's gathers moves it at each point. A bad index counts as 0.
func (n *nest) gatherTerms(v *loop.Value, gather int, points []point) []term {
	var terms []term
	g := v.Gathers[gather]
	for _, name := range n.values(v.Args[gather], points) {
		inside := n.unsigned(fmt.Sprintf("u64(%s) < %d ? %[1]s : 0", name, g.Limit))
		terms = append(terms, term{single(inside), g.Stride})
	}
	return terms
}

// fetch issues the loads among values, so that they are all in flight before the first is used.
func (n *nest) fetch(values []*loop.Value, points []point) {
	for _, v := range values {
		if v.Form == loop.Load {
			n.values(v, points)
		}
	}
}

// compute writes all of values but the effects.
func (n *nest) compute(values []*loop.Value, points []point) {
	n.fetch(values, points)
	for _, v := range values {
		if !v.IsEffect() {
			n.values(v, points)
		}
	}
}

// run computes values and then carries out the effects among them, so that loads precede stores.
func (n *nest) run(values []*loop.Value, points []point) {
	n.compute(values, points)
	for _, v := range values {
		switch v.Form {
		case loop.Store:
			n.write(n.buffer(v), n.addresses(v, points), n.values(v.Args[0], points))
		case loop.Check:
			for i, failed := range n.values(v.Args[0], points) {
				n.guarded(all(n.guard(v, points[i]), failed), "atomicMin(fault, step);")
			}
		}
	}
}

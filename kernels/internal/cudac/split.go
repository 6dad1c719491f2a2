package cudac

import (
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

// A split cuts every TAD into count slices of span elements, as split-K does, so that a few long TADs still fill the
// device. One launch leaves the slices' totals in scratch memory, and the next merges them in a fixed order.
type split struct {
	count, span int
	// values and positions hold each reduction's scratch buffers, shaped [count, Outer axes...].
	values, positions map[*loop.Value]int
}

// splitTADs cuts TADs that are walked step elements at a time, given the blocks that they would otherwise keep busy
// and the number wanted. A slice has at least leastSteps steps.
func splitTADs(length, step, leastSteps, blocks, wanted int) split {
	steps := ceilDiv(length, step)
	count := clamp(steps/leastSteps, 1, ceilDiv(wanted, blocks))
	span := ceilDiv(steps, count) * step
	return split{
		count: ceilDiv(length, span), span: span,
		values: map[*loop.Value]int{}, positions: map[*loop.Value]int{},
	}
}

// save stores a slice's totals.
func (s split) save(t *accumulators, slice string) {
	n := t.n
	tads, strides := n.k.Points(loop.Outer), denseStrides(n.k, loop.Outer, len(n.k.Axes))
	offsets := make([]index, len(t.points))
	for i, p := range t.points {
		var guards []string
		for _, at := range p {
			guards = append(guards, at.guard)
		}
		offsets[i] = n.offset(0, all(guards...), append(n.terms(strides, p), term{single(slice), tads})...)
	}
	put := func(dtype tensor.DType, names []string) int {
		buffer := n.step.scratch(dtype, s.count*tads)
		n.write(n.buffer(&loop.Value{Buffer: buffer, Type: dtype}), offsets, names)
		return buffer
	}
	for _, r := range t.reduces {
		s.values[r] = put(r.Args[0].Type, t.field(r, "value"))
		if isIndexReduction(r) {
			s.positions[r] = put(tensor.Int32, t.field(r, "at"))
		}
	}
}

// merged returns the launches that merge the saved totals and then compute k's Outer effects.
func (e *stepEmitter) merged(k *loop.Kernel, s split) []part {
	if s.count == 1 {
		return nil
	}
	tads := k.Points(loop.Outer)
	d := derive(k, loop.Outer, loop.Axis{Len: s.count, Level: loop.Inner})
	ofTAD := denseStrides(k, loop.Outer, len(d.Axes))
	ofSlice := denseStrides(k, loop.Outer, len(d.Axes))
	ofSlice[len(ofSlice)-1] = tads
	for _, r := range k.Values {
		buffer, saved := s.values[r]
		if !saved {
			continue
		}
		total := d.Add(&loop.Value{
			Form: loop.Reduce, Op: r.Op, Type: r.Type, Over: loop.Inner,
			Args: []*loop.Value{d.load(buffer, r.Args[0].Type, ofSlice)},
		})
		if isIndexReduction(r) {
			// The total is the first slice that holds the winner, and that slice knows where.
			total = d.toInt64(d.Add(&loop.Value{
				Form: loop.Load, Type: tensor.Int32, Buffer: s.positions[r], At: loop.Address{Strides: ofTAD},
				Args: []*loop.Value{total}, Gathers: []loop.Gather{{Stride: tads, Limit: s.count}},
			}))
		}
		d.copies[r] = total
	}
	d.copyEffects(loop.Outer)
	return e.kernel(d.Kernel)
}

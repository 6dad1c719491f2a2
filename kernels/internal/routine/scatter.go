package routine

import (
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

const (
	// rowParts is the most parts that one row is shared in.
	rowParts = 8
	// minStrip is the fewest columns that are worth a part.
	minStrip = 16
)

func scatter[I index](r *plan.Routine, t tensor.DType) *Program {
	switch t {
	case tensor.Float32:
		return scatterOf[I, float32](*r)
	case tensor.Float64:
		return scatterOf[I, float64](*r)
	case tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64:
		return [...]func(plan.Routine) *Program{
			1: scatterOf[I, int8], 2: scatterOf[I, int16], 4: scatterOf[I, int32], 8: scatterOf[I, int64],
		}[t.Size()](*r)
	}
	return [...]func(plan.Routine) *Program{
		1: scatterOf[I, uint8], 2: scatterOf[I, uint16], 4: scatterOf[I, uint32], 8: scatterOf[I, uint64],
	}[t.Size()](*r)
}

// scatterOf gives each element of the data to one chunk, which applies its updates in their order.
// A row is shared by columns where each update has an index, and otherwise by destination.
func scatterOf[I index, T number](r plan.Routine) *Program {
	work := r.Count * r.Width
	parts := min(work/chunkWork, ceilDiv(rowParts, r.Rows), r.Width/minStrip*2)
	shares := splitInto(r.Len, parts)
	if r.Along {
		shares = splitInto(r.Width, min(parts, r.Width/minStrip))
	}
	p := new(Program)
	p.addGrid(splitBy(r.Rows, work), shares, func(lo, hi, from, to int, m memory) {
		for row := lo; row < hi; row++ {
			updates := view[T](m.buffers[1], r.Rows*work)[row*work:][:work]
			data := view[T](m.buffers[2], r.Rows*r.Len*r.Width)[row*r.Len*r.Width:]
			indices := view[I](m.buffers[0], r.Count)
			if r.Along {
				indices = view[I](m.buffers[0], r.Rows*work)[row*work:][:work]
			}
			m.inBatches(r.Count, r.Width, func(first, end int) {
				switch batch := updates[first*r.Width : end*r.Width]; {
				case r.Width == 1:
					updateVector(r.Task, data[:r.Len], batch, indices[first:])
				case r.Along:
					updateElements(r.Task, data, batch, indices[first*r.Width:], r.Len, r.Width, from, to)
				default:
					updateSlices(r.Task, data, batch, indices[first:end], r.Width, from, to)
				}
			})
		}
	})
	return p
}

// update applies one update. It is inlined, and its branches always go the same way.
func update[T number](task plan.Task, to *T, v T) {
	switch task {
	case plan.ScatterAdd:
		*to += v
	case plan.ScatterMax:
		*to = max(*to, v)
	case plan.ScatterMin:
		*to = min(*to, v)
	default:
		*to = v
	}
}

// updateVector is so short a loop that many of its cache misses overlap.
func updateVector[I index, T number](task plan.Task, data, updates []T, indices []I) {
	for i, at := range indices[:len(updates)] {
		if uint64(at) < uint64(len(data)) {
			update(task, &data[at], updates[i])
		}
	}
}

// updateSlices applies the updates whose index is in [from, to).
func updateSlices[I index, T number](task plan.Task, data, updates []T, indices []I, width, from, to int) {
	for i, at := range indices {
		if int64(at) < int64(from) || int64(at) >= int64(to) {
			continue
		}
		switch slice, source := data[int(at)*width:][:width], updates[i*width:][:width]; task {
		case plan.Scatter:
			copy(slice, source)
		case plan.ScatterAdd:
			for j, v := range source {
				slice[j] += v
			}
		default:
			for j, v := range source {
				update(task, &slice[j], v)
			}
		}
	}
}

// updateElements applies the updates in the columns [from, to).
func updateElements[I index, T number](task plan.Task, data, updates []T, indices []I, length, width, from, to int) {
	for start := 0; start < len(updates); start += width {
		for column := from; column < to; column++ {
			if at := indices[start+column]; uint64(at) < uint64(length) {
				update(task, &data[int(at)*width+column], updates[start+column])
			}
		}
	}
}

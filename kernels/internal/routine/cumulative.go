package routine

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

const (
	// Data narrower than narrowestStrip is scanned a column at a time, with the running total in a register.
	narrowestStrip = 4
	// A strip's running totals stay in the first-level cache, and a strip that is split off reads whole cache lines.
	widestStrip, sharedStrip = 2048, 128
)

type number interface{ signed | word | float }

func cumulative(r *plan.Routine, t tensor.DType) *Program {
	return [...]func(plan.Routine) *Program{
		tensor.Int8: scan[int8, int8], tensor.Int16: scan[int16, int16],
		tensor.Int32: scan[int32, int32], tensor.Int64: scan[int64, int64],
		tensor.Uint8: scan[uint8, uint8], tensor.Uint16: scan[uint16, uint16],
		tensor.Uint32: scan[uint32, uint32], tensor.Uint64: scan[uint64, uint64],
		tensor.Float32: scan[float32, float64], tensor.Float64: scan[float64, float64],
	}[t](*r)
}

// scan combines the elements of each column in order, in a running total of type Total. So the results do not depend
// on how rows and columns are shared, and rounding cannot make a sum of non-negative values fall.
func scan[T, Total number](r plan.Routine) *Program {
	size := r.Len * r.Width
	shares := min(size/chunkWork, ceilDiv(rowParts, r.Rows), r.Width/sharedStrip)
	strips := splitInto(r.Width, max(ceilDiv(r.Width, widestStrip), shares))
	p := &Program{scratch: ceilDiv(r.Width, strips.parts) * sizeOf[Total]()}
	p.addGrid(splitBy(r.Rows, size/strips.parts), strips, func(lo, hi, from, to int, m memory) {
		data, result := view[T](m.buffers[0], r.Rows*size), view[T](m.buffers[1], r.Rows*size)
		totals := view[Total](m.scratch, to-from)
		batch := ceilDiv(chunkWork, len(totals)) * r.Width
		for row := lo; row < hi; row++ {
			start, end := row*size+from, (row+1)*size
			for i := range totals {
				totals[i], result[start+i] = Total(data[start+i]), data[start+i]
			}
			for at := start + r.Width; at < end; at += batch {
				if at > start+r.Width && m.ctx.Err() != nil {
					return
				}
				stop := min(at+batch, end)
				if r.Width >= narrowestStrip {
					scanStrip(r.Combine, result[at:stop], data[at:stop], totals, r.Width)
					continue
				}
				for i, total := range totals {
					totals[i] = scanColumn(r.Combine, result[at+i:stop], data[at+i:stop], total, r.Width)
				}
			}
		}
	})
	return p
}

// scanColumn goes on from a total over every stride-th element, and returns the last total.
func scanColumn[T, Total number](combine ir.Op, result, data []T, total Total, stride int) Total {
	result = result[:len(data)]
	switch combine {
	case ir.Sum:
		for i := 0; i < len(data); i += stride {
			total += Total(data[i])
			result[i] = T(total)
		}
	case ir.Prod:
		for i := 0; i < len(data); i += stride {
			total *= Total(data[i])
			result[i] = T(total)
		}
	case ir.Max:
		for i := 0; i < len(data); i += stride {
			total = max(total, Total(data[i]))
			result[i] = T(total)
		}
	default:
		for i := 0; i < len(data); i += stride {
			total = min(total, Total(data[i]))
			result[i] = T(total)
		}
	}
	return total
}

// scanStrip is scanColumn for neighbouring columns, one for each total.
func scanStrip[T, Total number](combine ir.Op, result, data []T, totals []Total, stride int) {
	for at := 0; at < len(data); at += stride {
		from, to := data[at:][:len(totals)], result[at:][:len(totals)]
		switch combine {
		case ir.Sum:
			for i, total := range totals {
				total += Total(from[i])
				totals[i], to[i] = total, T(total)
			}
		case ir.Prod:
			for i, total := range totals {
				total *= Total(from[i])
				totals[i], to[i] = total, T(total)
			}
		case ir.Max:
			for i, total := range totals {
				total = max(total, Total(from[i]))
				totals[i], to[i] = total, T(total)
			}
		default:
			for i, total := range totals {
				total = min(total, Total(from[i]))
				totals[i], to[i] = total, T(total)
			}
		}
	}
}

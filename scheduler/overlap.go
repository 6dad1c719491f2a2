package scheduler

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
)

// extent is the addresses of an argument's first and last byte.
type extent struct {
	first, last uintptr
	arg         int
}

// checkOverlap looks closely only at arguments whose extents meet, so that many arguments cost little.
func (f *frame) checkOverlap() error {
	f.extents = f.extents[:0]
	for i, arg := range f.args {
		a := ir.ArrayOf(arg.Tensor)
		first, last := a.Extent()
		if a.Type == 0 || a.Len() == 0 {
			// Without elements a tensor meets only itself, which matters once it is given storage.
			first = uintptr(unsafe.Pointer(a))
			last = first
		}
		f.extents = append(f.extents, extent{first, last, i})
	}
	slices.SortFunc(f.extents, func(a, b extent) int { return cmp.Compare(a.first, b.first) })
	for i, low := range f.extents {
		for _, high := range f.extents[i+1:] {
			if high.first > low.last {
				break
			}
			read, written := f.args[min(low.arg, high.arg)], f.args[max(low.arg, high.arg)]
			if written.Into && sameOrOverlapping(ir.ArrayOf(read.Tensor), ir.ArrayOf(written.Tensor)) {
				return ir.Errorf(f.call, ir.ErrFeed, "%s overlaps %s", role(written), role(read))
			}
		}
	}
	return nil
}

func sameOrOverlapping(a, b *array.Array) bool {
	return a == b || a.Type != 0 && b.Type != 0 && array.Overlap(a, b)
}

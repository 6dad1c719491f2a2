package cudac

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/tensor"
)

// vectorBytes is the widest access that one thread can make.
const vectorBytes = 16

// An array is global or shared memory that starts on a multiple of vectorBytes.
type array struct {
	name  string
	dtype tensor.DType
}

func (a array) pointer(at index) string { return sum(a.name, at.base, number(at.plus)) }

// vectors returns, for each offset, the first offset and the width of the widest aligned vector
// that holds it and nothing but wanted offsets.
func (a array) vectors(offsets []index) (firsts []index, widths []int) {
	wanted := map[index]bool{}
	for _, at := range offsets {
		wanted[at] = true
	}
	whole := func(first index, width int) bool {
		for range width {
			if !wanted[first] {
				return false
			}
			first.plus++
		}
		return true
	}
	for _, at := range offsets {
		first, width := at, gcd(vectorBytes/a.dtype.Size(), at.align)
		for ; ; width /= 2 {
			if first.plus = at.plus &^ (width - 1); whole(first, width) {
				break
			}
		}
		firsts, widths = append(firsts, first), append(widths, width)
	}
	return firsts, widths
}

// read loads the elements at the offsets. One whose guard fails reads as zero.
func (n *nest) read(a array, offsets []index) []string {
	names := make([]string, len(offsets))
	firsts, widths := a.vectors(offsets)
	for i, first := range firsts {
		args := join(", ", []string{a.pointer(first), first.guard})
		vector := n.let("m", "auto", fmt.Sprintf("load<%d>(%s)", widths[i], args))
		names[i] = fmt.Sprintf("%s.at[%d]", vector, offsets[i].plus-first.plus)
	}
	return names
}

// write stores the named values at the offsets.
func (n *nest) write(a array, offsets []index, names []string) {
	firsts, widths := a.vectors(offsets)
	for i, first := range firsts {
		if slices.Index(firsts, first) < i {
			continue
		}
		elements := make([]string, widths[i])
		for j, other := range firsts {
			if other == first {
				elements[offsets[j].plus-first.plus] = names[j]
			}
		}
		n.guarded(first.guard, "store<%d>(%s, {%s});", widths[i], a.pointer(first), strings.Join(elements, ", "))
	}
}

// sharedArray declares shared memory for so many elements.
func (n *nest) sharedArray(dtype tensor.DType, length int) array {
	name, vectors := n.fresh("s"), ceilDiv(length*dtype.Size(), vectorBytes)
	n.line("__shared__ Vec<u32, 4> %s_storage[%d];", name, vectors)
	n.line("%[1]s* const %[2]s = (%[1]s*)%[2]s_storage;", ctype(dtype), name)
	n.shared += vectors * vectorBytes
	return array{name, dtype}
}

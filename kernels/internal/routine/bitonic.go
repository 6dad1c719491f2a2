package routine

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// This file is Batcher's bitonic network on keys in registers. A merge of two sorted halves first compares each key
// with its mirror image, and then with the keys at half the distance, a quarter, and so on. Every comparison puts the
// lesser key first, so keys beyond the end, if they are taken to be the greatest, never move and need not exist.

// sort puts the first n keys in order. Any others are the greatest.
func (b *keyBuilder) sort(keys []keyVec, n int) {
	for size := 2; size <= b.lanes && size/2 < n; size *= 2 {
		b.compareLanes(keys, size-1, size/2)
		b.mergeLanes(keys, size/2)
	}
	for size := 2; size/2 < len(keys); size *= 2 {
		b.compareMirrored(keys, size)
		b.merge(keys, size/2)
	}
}

// merge sorts each run of size vectors, which is bitonic.
func (b *keyBuilder) merge(keys []keyVec, size int) {
	b.mergeVectors(keys, size)
	b.mergeLanes(keys, b.lanes)
}

// compareMirrored is the first stage of a merge, in each run of size vectors. It leaves the lanes of the upper half
// reversed: the stages between vectors treat all lanes alike, and a bitonic vector is bitonic backwards too.
func (b *keyBuilder) compareMirrored(keys []keyVec, size int) {
	for high := range keys {
		if low := high ^ (size - 1); low < high {
			keys[low], keys[high] = b.ordered(keys[low], b.swapped(keys[high], b.lanes-1))
		}
	}
}

// mergeVectors is the stages between the vectors of each run of size.
func (b *keyBuilder) mergeVectors(keys []keyVec, size int) {
	for distance := size / 2; distance > 0; distance /= 2 {
		for high := range keys {
			if low := high ^ distance; low < high {
				keys[low], keys[high] = b.ordered(keys[low], keys[high])
			}
		}
	}
}

// mergeLanes is the stages between the lanes of each run of size.
func (b *keyBuilder) mergeLanes(keys []keyVec, size int) {
	for distance := size / 2; distance > 0; distance /= 2 {
		b.compareLanes(keys, distance, distance)
	}
}

// compareLanes orders each lane i with lane i^flip. The highest bit of flip is top.
func (b *keyBuilder) compareLanes(keys []keyVec, flip, top int) {
	for i, x := range keys {
		y := b.swapped(x, flip)
		if b.hasMinimum() {
			least, greatest := b.ordered(x, y)
			keys[i] = b.choose(b.lower[top], least, greatest)
		} else {
			keys[i] = b.choose(b.do(ir.Xor, b.less(x, y), b.lower[top]), y, x)
		}
	}
}

// hasMinimum reports whether the lesser of two keys takes one instruction on every processor.
func (f keyFormat) hasMinimum() bool { return f.word != tensor.Int64 }

func (b *keyBuilder) ordered(x, y keyVec) (least, greatest keyVec) {
	if b.hasMinimum() {
		return keyVec{b.FastMin(x[0], y[0])}, keyVec{b.FastMax(x[0], y[0])}
	}
	less := b.less(x, y)
	return b.choose(less, x, y), b.choose(less, y, x)
}

func (b *keyBuilder) less(x, y keyVec) simd.Vec {
	less := b.test(ir.Less, x[0], y[0])
	if len(x) == 1 {
		return less
	}
	return b.do(ir.Or, less, b.do(ir.And, b.test(ir.Equal, x[0], y[0]), b.less(x[1:], y[1:])))
}

func (b *keyBuilder) choose(mask simd.Vec, yes, no keyVec) (chosen keyVec) {
	for i := range yes {
		chosen = append(chosen, b.do(ir.Where, mask, yes[i], no[i]))
	}
	return chosen
}

// swapped gives lane i the key of lane i^flip.
func (b *keyBuilder) swapped(x keyVec, flip int) (y keyVec) {
	for _, word := range x {
		y = append(y, b.SwapLanes(word, flip))
	}
	return y
}

package vector

import (
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// inWords returns a product of bytes without its last axis, as one of 32-bit words that each hold four of them.
// It is then blocked as any other product is, but its terms are simd's DotBytes. Other kernels stay as they are.
func inWords(k *loop.Kernel, isa simd.ISA) (words *loop.Kernel, dotsBytes bool) {
	c := k.Contraction
	if c == nil || !c.Quads || k.Vectors != loop.Across {
		return k, false
	}
	first, second := k.Values[c.A], k.Values[c.B]
	if first.Args[0].Type != isa.ByteFactor() || second.Args[0].Type != tensor.Int8 {
		return k, false
	}
	last := len(k.Axes) - 1
	words = k.Rewrite(k.Axes[:last], func(v *loop.Value) {
		switch v.ID {
		case first.Args[0].ID, second.Args[0].ID: // the casts become the loads
			*v = loop.Value{Form: loop.Literal, Type: v.Type}
		case c.A, c.B:
			bytes := k.Values[v.ID].Args[0]
			*v = loop.Value{Form: loop.Load, Type: tensor.Int32, Buffer: bytes.Buffer, At: loop.Address{Offset: bytes.At.Offset / loop.Quad}}
			for _, stride := range bytes.At.Strides[:last] {
				v.At.Strides = append(v.At.Strides, stride/loop.Quad)
			}
		default:
			if v.At.Strides != nil {
				v.At.Strides = v.At.Strides[:last]
			}
		}
	})
	words.Contraction = loop.NewContraction(words, words.Values[c.Sum])
	return words, true
}

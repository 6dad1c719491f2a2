package tile

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
)

// A product that only stores its sums may also be cut along its depth, as the gradients of attention's keys and values
// are by queries. Its result is zeroed first, and one worker adds those tiles to it in turn.

// isBareProduct reports whether k is a product with no epilogue.
func isBareProduct(k *loop.Kernel) bool {
	last := k.Values[len(k.Values)-1]
	return k.Kind == loop.MatMul && last.Form == loop.Store && last.Args[0].Form == loop.Reduce && last.Args[0].ID == last.ID-1
}

// zeroing returns a kernel that stores zeros where a bare product stores its sums.
func zeroing(k *loop.Kernel) *loop.Kernel {
	_, outer := k.AxesAt(loop.Outer)
	zeros, store := &loop.Kernel{Axes: k.Axes[:outer]}, *k.Values[len(k.Values)-1]
	store.At.Strides = store.At.Strides[:outer]
	store.Args = []*loop.Value{zeros.Add(&loop.Value{Form: loop.Literal, Type: store.Type})}
	zeros.Add(&store)
	return zeros
}

// accumulating returns a bare product that adds its sums to what is there.
func accumulating(k *loop.Kernel) *loop.Kernel {
	k = k.Rewrite(k.Axes, func(*loop.Value) {})
	store := k.Values[len(k.Values)-1]
	k.Values = slices.Clip(k.Values[:store.ID])
	before := k.Add(&loop.Value{Form: loop.Load, Type: store.Type, Buffer: store.Buffer, At: store.At})
	store.Args = []*loop.Value{k.Add(&loop.Value{Form: loop.Apply, Op: ir.Add, Type: store.Type, Args: []*loop.Value{before, store.Args[0]}})}
	k.Add(store)
	return k
}

// sums reports whether the dimension is a part of a kernel's depth.
func (n *nest) sums(d *dimension, kernel int) bool {
	return n.kernels[kernel].Axes[d.axes[kernel].axis].Level != loop.Outer
}

// Package cudac writes CUDA C for the steps of a plan.
//
// The planner's loop kind and TAD plan give each kernel a strategy, which says what points of the loop a thread takes:
//
//	elementwise.go  elementwise, in vectors
//	transpose.go    elementwise with Vectors Tiles: transposed loads pass through shared memory
//	gather.go       elementwise of kind Common: gathers from rows held in shared memory
//	reduce.go       threads along each TAD, or across TADs, as Vectors says
//	product.go      kind MatMul: by cuBLAS (gemm.go), or in tiles (tiled.go)
//	pairwise.go     other reductions that reuse their loads along Row, and nested ones, in the same tiles
//
// A strategy only lists each thread's points. The code for the values at those points comes from nest.go, which is
// the one place that shares a load among points, widens it to a vector and keeps it between passes. Sizes and
// strides are constants in the source. No text that a user wrote appears in it.
package cudac

import (
	"slices"

	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

const (
	warpThreads  = 32
	blockThreads = 256
	sharedLimit  = 48 << 10
	// residentThreads is the most that a multiprocessor runs at once.
	residentThreads = 2048
)

// A stepEmitter holds what a step's kernels have in common.
type stepEmitter struct {
	options cudajob.Options
	// guarded says that the step must do nothing if the error word is set.
	guarded bool
	// threads is the number that fills the device.
	threads int
	// buffers holds the step's own buffers, and then those in scratch memory.
	buffers      []buffer
	scratchBytes int
}

type buffer struct {
	dtype          tensor.DType
	inScratch      bool
	offset, length int
}

// Emit returns the launches that run a step, which is no host call.
func Emit(step *plan.Step, o cudajob.Options) (cudajob.Job, error) {
	e := &stepEmitter{options: o, guarded: step.Commit && !o.NoChecks, threads: max(o.Multiprocessors, 1) * residentThreads}
	for _, b := range step.Buffers {
		e.buffers = append(e.buffers, buffer{dtype: b.Type, length: b.Len()})
	}
	var chains [][]part
	for _, k := range step.Kernels {
		chains = append(chains, e.kernel(k))
	}
	if step.Routine != nil {
		chain, err := e.routine(step.Routine)
		if err != nil {
			return cudajob.Job{}, err
		}
		chains = append(chains, chain)
	}
	launches, err := e.launches(chains)
	return cudajob.Job{Launches: launches, Scratch: e.scratchBytes}, err
}

// kernel returns the parts that run k, one after another. The planner's loop kind and TAD plan choose the strategy.
func (e *stepEmitter) kernel(k *loop.Kernel) []part {
	passes, _ := k.Passes()
	switch {
	case !slices.ContainsFunc(k.Values, (*loop.Value).IsEffect):
		return nil
	case k.Kind == loop.MatMul:
		return e.product(k)
	case len(passes) == 0:
		return []part{e.elementwise(k)}
	case k.Points(loop.Deep) > 1:
		return e.nested(k)
	case k.Row >= 0:
		return e.pairwise(k)
	}
	return e.reduction(k)
}

// scratch returns a new buffer in scratch memory.
func (e *stepEmitter) scratch(dtype tensor.DType, length int) int {
	e.buffers = append(e.buffers, buffer{dtype, true, e.scratchBytes, length})
	e.scratchBytes += ceilDiv(length*dtype.Size(), plan.Alignment) * plan.Alignment
	return len(e.buffers) - 1
}

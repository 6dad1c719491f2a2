// Package cudac writes CUDA C for the steps of a plan.
//
// Each kernel of a step gets a strategy, which says what points of the loop nest a thread takes:
//
//	elementwise.go  elementwise, in vectors
//	transpose.go    elementwise, with transposed loads passing through shared memory
//	gather.go       elementwise, gathering from rows held in shared memory
//	reduce.go       a thread, part of a warp or a block for each TAD, or threads across TADs
//	tiled.go        products and pairwise reductions, tiled in shared memory and in registers
//	gemm.go         matrix products left to cuBLAS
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
	blas bool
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
	e := &stepEmitter{blas: o.BLAS, guarded: step.Commit && !o.NoChecks, threads: max(o.Multiprocessors, 1) * residentThreads}
	for _, b := range step.Buffers {
		e.buffers = append(e.buffers, buffer{dtype: b.Type})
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

// kernel returns the parts that run k, one after another.
func (e *stepEmitter) kernel(k *loop.Kernel) []part {
	if !slices.ContainsFunc(k.Values, (*loop.Value).IsEffect) {
		return nil
	}
	if passes, _ := k.Passes(); len(passes) == 0 {
		return []part{e.elementwise(k)}
	}
	c, ok := contractionOf(k)
	switch {
	case !ok && c.nested:
		return e.unnested(k)
	case !ok:
		return e.reduction(k)
	}
	if p, ok := productOf(c); ok && e.blas {
		if parts, ok := e.gemm(p); ok {
			return parts
		}
	}
	return e.contract(c)
}

// scratch returns a new buffer in scratch memory.
func (e *stepEmitter) scratch(dtype tensor.DType, length int) int {
	e.buffers = append(e.buffers, buffer{dtype, true, e.scratchBytes, length})
	e.scratchBytes += ceilDiv(length*dtype.Size(), plan.Alignment) * plan.Alignment
	return len(e.buffers) - 1
}

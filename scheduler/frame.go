package scheduler

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// frame is the working memory of one call. Frames are reused, so that a warm run allocates nothing.
type frame struct {
	// call names the user's call in messages.
	call string
	// Once they are checked, args holds the feeds and then the destinations, each by node ID.
	args      []ir.Arg
	feedCount int
	extents   []extent
	key       []byte
	// bucketed holds the named dims that the arguments are padded along. staging, once made, is for padding them.
	bucketed []ir.Dim
	staging  *staging

	// isStage says that the call is part of a run in stages, which holds the variables' lock.
	// Its feeds include the results of earlier stages, which take handedOn bytes.
	isStage  bool
	handedOn int64

	loaded   *loaded
	bindings device.Bindings
	elapsed  time.Duration // of a profiled run
}

func (f *frame) feeds() []ir.Arg        { return f.args[:f.feedCount] }
func (f *frame) destinations() []ir.Arg { return f.args[f.feedCount:] }

// fetch adds a new destination for n.
func (f *frame) fetch(n *ir.Node) *tensor.Tensor {
	result := new(tensor.Tensor)
	f.args = append(f.args, ir.Arg{Node: n, Tensor: result, Into: true})
	return result
}

// makeKey writes down all that the plan depends on: the program, the nodes fed and fetched, their layouts,
// and the value of each Length.
func (f *frame) makeKey(program int64, target plan.Target) {
	key := binary.AppendVarint(f.key[:0], program)
	key = binary.AppendUvarint(key, uint64(f.feedCount))
	for _, arg := range f.args {
		key = binary.AppendUvarint(key, uint64(arg.Node.ID))
		a := ir.ArrayOf(arg.Tensor)
		var dims, strides []int
		if stridesMatter(arg, target) {
			dims, strides = a.Dims, a.Strides
		} else if !arg.Into {
			dims = a.Dims
		}
		if arg.Node.IsLength() && !arg.Into {
			length, _ := ir.FedLength(a)
			key = binary.AppendUvarint(key, uint64(length))
		}
		key = append(key, byte(len(dims)), byte(len(strides)))
		for _, n := range dims {
			key = binary.AppendUvarint(key, uint64(n))
		}
		for _, n := range strides {
			key = binary.AppendVarint(key, int64(n))
		}
	}
	for _, d := range f.bucketed {
		key = append(append(key, d.String()...), 0)
	}
	f.key = key
}

// stridesMatter reports whether the plan must know the tensor's strides.
// A GPU makes dense copies, and a destination of the wrong dtype is about to become dense.
func stridesMatter(arg ir.Arg, target plan.Target) bool {
	a := ir.ArrayOf(arg.Tensor)
	return !target.GPU && tensor.DType(a.Type) == arg.Node.Type && !a.Dense()
}

// framePool keeps one frame out of the collector's reach, so that a lone caller never needs a new one.
type framePool struct {
	spare atomic.Pointer[frame]
	more  sync.Pool
}

func (p *framePool) get() *frame {
	if f := p.spare.Swap(nil); f != nil {
		return f
	}
	if f, ok := p.more.Get().(*frame); ok {
		return f
	}
	return new(frame)
}

// reset lets go of the caller's tensors.
func (f *frame) reset() {
	f.args = emptied(f.args)
	f.bindings = device.Bindings{Feeds: emptied(f.bindings.Feeds), Results: emptied(f.bindings.Results)}
	f.loaded, f.isStage, f.handedOn = nil, false, 0
}

func (p *framePool) put(f *frame) {
	f.reset()
	if !p.spare.CompareAndSwap(nil, f) {
		p.more.Put(f)
	}
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

package scheduler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// buckets is a program's state for running many lengths on one plan; see the note in package plan.
type buckets struct {
	once      sync.Once
	bucketing *bucketing

	mu sync.RWMutex
	// refused holds the keys that have no bucket's plan, so that they are not tried on every run.
	refused map[string]bool
}

// A staging is a frame's memory for a padded run.
type staging struct {
	choice
	// inner is the frame that runs. Its arguments are the caller's, or tensors with room for the bucket's lengths.
	inner   frame
	tensors []*tensor.Tensor
	lengths array.Array
	dims    []int
	// bytes is the size of the tensors that stand in for arguments.
	bytes int64
}

// findPadded gives f.staging.inner the plan of the bucket of f's lengths. It reports false if they need a plan of
// their own, which is also how any mistake in the arguments gets its usual message.
func (p *Program) findPadded(ctx context.Context, f *frame) bool {
	e, state := p.engine, &p.buckets
	state.once.Do(func() {
		if !e.checkFinite {
			state.bucketing = newBucketing(p.fn, e.target.Bucketing)
		}
	})
	if state.bucketing == nil || e.checkArgs(f) != nil {
		return false
	}
	if f.staging == nil {
		f.staging = new(staging)
	}
	s := f.staging
	if !s.bind(f.feeds()) || !state.bucketing.choose(&s.choice) || !s.stage(ctx, f, e) {
		return false
	}

	inner := &s.inner
	inner.makeKey(p.id, e.target)
	state.mu.RLock()
	refused := state.refused[string(inner.key)]
	state.mu.RUnlock()
	if refused {
		return false
	}
	err := p.find(ctx, inner)
	if errors.Is(err, plan.ErrNoBucket) || errors.Is(err, ir.ErrShape) || errors.Is(err, ir.ErrIndex) {
		state.mu.Lock()
		defer state.mu.Unlock()
		if len(state.refused) == 0 || len(state.refused) >= maxPlans {
			state.refused = map[string]bool{}
		}
		state.refused[string(inner.key)] = true
	}
	if err != nil {
		return false
	}
	need := inner.loaded.need
	need.grow(2 * s.bytes) // the caller's destinations may need as much again
	return e.spare(need) >= 0 && s.actual.Satisfies(inner.loaded.plan.Bucket.Conditions)
}

// shownPlan returns a copy of the bucket's plan that also has this call's lengths.
func (s *staging) shownPlan() plan.Plan {
	p := *s.inner.loaded.plan
	p.TrueLengths = s.actual.Named(p.Request.Bucketed)
	return p
}

// bind takes the named dims' lengths from the feeds, and reports whether the feeds agree with them.
func (s *staging) bind(feeds []ir.Arg) bool {
	s.actual.Reset()
	s.room.Reset()
	for _, verify := range [...]bool{false, true} {
		for _, feed := range feeds {
			a, dims := ir.ArrayOf(feed.Tensor), feed.Node.FedDims()
			fed := a.Dims
			if feed.Node.IsLength() {
				length, _ := ir.FedLength(a)
				s.dims = append(s.dims[:0], length)
				fed = s.dims
			}
			if len(fed) != len(dims) {
				return false
			}
			for axis, d := range dims {
				if !verify {
					s.actual.Set(d, fed[axis])
					s.room.Set(d, fed[axis])
				} else if length, ok := s.actual.Eval(d); !ok || length != fed[axis] {
					return false
				}
			}
		}
	}
	return true
}

// shape returns dims under some lengths, until the next call. It reports false if they are no shape.
func (s *staging) shape(dims []ir.Dim, lengths *ir.Binding, width int) ([]int, bool) {
	s.dims = s.dims[:0]
	for _, d := range dims {
		length, ok := lengths.Eval(d)
		if !ok || length < 0 {
			return nil, false
		}
		s.dims = append(s.dims, length)
	}
	return s.dims, array.Fits(s.dims, width)
}

// stage gives the inner frame its arguments. It reports false if they would not fit in memory.
func (s *staging) stage(ctx context.Context, f *frame, e *engine) bool {
	inner := &s.inner
	s.bytes = 0
	inner.call, inner.feedCount, inner.bucketed = f.call, f.feedCount, s.choice.dims
	inner.args = append(inner.args[:0], f.args...)
	for len(s.tensors) < len(f.args) {
		s.tensors = append(s.tensors, new(tensor.Tensor))
	}
	for i, arg := range f.args {
		n, staged := arg.Node, ir.ArrayOf(s.tensors[i])
		isLength := !arg.Into && n.IsLength()
		if !isLength && !slices.ContainsFunc(n.Shape, func(d ir.Dim) bool { return d.Mentions(inner.bucketed) }) {
			continue
		}
		dims, ok := s.shape(n.Shape, &s.room, n.Type.Size())
		if s.bytes += partOf(n, n.Type, dims).bytes; !ok || e.spare(demand{})/2 < s.bytes {
			return false
		}
		staged.Prepare(ctx, uint8(n.Type), n.Type.Size(), dims)
		if inner.args[i].Tensor = s.tensors[i]; isLength {
			length, _ := s.room.Eval(n.Dims[0])
			*(*int64)(staged.Data) = int64(length)
		}
	}
	return true
}

// runPadded runs the plan that findPadded found. It reports false if the run failed on the user's data and changed
// nothing: the plan for the exact lengths will fail too, with the shapes that the user knows.
func (p *Program) runPadded(ctx context.Context, f *frame) (ran bool, err error) {
	s := f.staging
	inner := &s.inner
	allocated := 0
	for _, arg := range f.destinations() {
		dtype := arg.Node.Type
		dims, _ := s.shape(arg.Node.Shape, &s.actual, dtype.Size()) // which are within the plan's
		allocated += ir.ArrayOf(arg.Tensor).Prepare(ctx, uint8(dtype), dtype.Size(), dims)
	}
	if allocated > 0 {
		resultPacer.note(int64(allocated))
	}
	if err := f.checkOverlap(); err != nil {
		return true, err
	}
	inner.bindings.Trace = f.bindings.Trace
	if err := p.bindMemory(ctx, inner); err != nil {
		return true, err
	}
	lengths := inner.loaded.plan.Bucket.Lengths
	s.dims = append(s.dims[:0], len(lengths))
	s.lengths.Prepare(ctx, uint8(tensor.Int64), 8, s.dims)
	for i, d := range lengths {
		length, _ := s.actual.Eval(d)
		unsafe.Slice((*int64)(s.lengths.Data), len(lengths))[i] = int64(length)
	}
	inner.bindings.Feeds = append(inner.bindings.Feeds, &s.lengths)

	s.copy(f, 0, f.feedCount)
	err = p.execute(ctx, inner)
	if errors.Is(err, ir.ErrIndex) || errors.Is(err, ir.ErrValue) {
		return false, nil
	}
	if f.elapsed = inner.elapsed; err == nil {
		s.copy(f, f.feedCount, len(f.args))
	}
	return true, err
}

// copy moves a range of f's arguments between the caller's tensors and the starts of the padded ones.
func (s *staging) copy(f *frame, first, end int) {
	for i, arg := range f.args[first:end] {
		staged, own := *ir.ArrayOf(s.inner.args[first+i].Tensor), ir.ArrayOf(arg.Tensor)
		switch staged.Dims = own.Dims; {
		case s.inner.args[first+i].Tensor == arg.Tensor:
		case arg.Into:
			array.Copy(own, &staged)
		case !arg.Node.IsLength():
			array.Copy(&staged, own)
		}
	}
}

// release lets go of the inner frame's plan and of the caller's tensors.
func (s *staging) release() {
	if s.inner.loaded != nil {
		s.inner.loaded.release()
	}
	s.inner.reset()
}

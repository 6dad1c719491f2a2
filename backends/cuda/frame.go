package cuda

import (
	"errors"
	"slices"
	"sync"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/device"
)

// maxRuns bounds the runs that use the GPU at once. More would only take memory and threads.
const maxRuns = 8

// frames is a pool of frames. It is a stack, so a goroutine that runs alone always gets the same frame,
// and with it the CUDA graphs that were captured there.
type frames struct {
	semaphore chan struct{} // counts the runs in progress

	mu   sync.Mutex
	idle []*frame
}

func (fs *frames) take(g *gpu) *frame {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	last := len(fs.idle) - 1
	if last < 0 {
		return &frame{gpu: g}
	}
	f := fs.idle[last]
	fs.idle = fs.idle[:last]
	return f
}

func (fs *frames) put(f *frame) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.idle = append(fs.idle, f)
}

func (fs *frames) eachIdle(visit func(*frame)) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.idle {
		visit(f)
	}
}

// frame holds the streams, events and working memory that one run has to itself. It serves any plan and grows to
// fit the largest, so a cache of many plans takes no more working memory than one of them.
type frame struct {
	gpu *gpu

	// queues[0] is the main one: a run's work starts there, and the others' work joins it again.
	queues []queue
	events []driver.Event
	// regions is the device memory of a run, and staging its pinned host memory for small feeds and results.
	regions []block
	staging block
	copiers []*copier
	// inner holds the frames in which the one or two bodies of a step run.
	inner [2]*frame

	// epoch changes whenever memory moves, which outdates the graphs captured in this frame.
	epoch int
	// errorWordClear says that the error word holds cudajob.NoFault. Only a failed run need set it again.
	errorWordClear bool
}

// queue is a stream, and the cuBLAS handle that works on it if one was ever needed.
type queue struct {
	stream    driver.Stream
	blas      *driver.Handle
	workspace block
}

// workspaceBytes is what cuBLAS wants for its best kernels on Hopper.
const workspaceBytes = 32 << 20

// needs is what a frame must have for some work.
type needs struct {
	streams, events int
	// blas lists the streams that call cuBLAS.
	blas    []int
	regions []int
	staging int
	// transfer is the most bytes that one transfer moves.
	transfer int
}

// reserve makes all that the work needs, so that it cannot run out of memory half way.
func (f *frame) reserve(n needs) error {
	context := f.gpu.context
	for len(f.queues) < n.streams {
		stream, err := context.NewStream()
		if err != nil {
			return err
		}
		f.queues = append(f.queues, queue{stream: stream})
	}
	for len(f.events) < n.events {
		event, err := context.NewEvent(false)
		if err != nil {
			return err
		}
		f.events = append(f.events, event)
	}
	for _, stream := range n.blas {
		if err := f.reserveBLAS(&f.queues[stream]); err != nil {
			return err
		}
	}
	for i, bytes := range n.regions {
		if err := f.reserveRegion(i, bytes); err != nil {
			return err
		}
	}
	if f.staging.bytes < n.staging {
		f.epoch++
		if err := f.growPinned(&f.staging, n.staging); err != nil {
			return err
		}
	}
	return f.reserveCopiers(n.transfer)
}

func (f *frame) reserveBLAS(q *queue) (err error) {
	if q.blas != nil {
		return nil
	}
	library, err := f.gpu.blas()
	if err != nil {
		return err
	}
	if q.workspace.bytes == 0 {
		if q.workspace, err = f.gpu.alloc(workspaceBytes); err != nil {
			return err
		}
	}
	q.blas, err = retryOnNoMemory(f.gpu, func() (*driver.Handle, error) {
		return library.NewHandle(q.stream, q.workspace.at, workspaceBytes)
	})
	return err
}

func (f *frame) reserveRegion(i, bytes int) (err error) {
	if i == len(f.regions) {
		f.regions = append(f.regions, block{})
	}
	have := f.regions[i].bytes
	if have == bytes || have > bytes && !f.gpu.pool.exact {
		return nil
	}
	f.epoch++
	f.errorWordClear = false
	f.gpu.pool.put(f.regions[i])
	f.regions[i], err = f.gpu.alloc(bytes)
	return err
}

// growPinned replaces pinned memory that no queued work uses with at least twice as much.
func (f *frame) growPinned(b *block, bytes int) error {
	bytes = max(bytes, 2*b.bytes)
	f.freePinned(b)
	at, err := f.gpu.context.AllocPinned(bytes)
	if err == nil {
		*b = block{at, bytes}
	}
	return err
}

func (f *frame) freePinned(b *block) {
	if b.bytes > 0 {
		_ = f.gpu.context.FreePinned(b.at)
	}
	*b = block{}
}

func (f *frame) main() driver.Stream { return f.queues[0].stream }

// synchronize waits for the frame's work. err is what queueing that work returned, and is passed on unless
// the wait shows that the device is lost.
func (f *frame) synchronize(err error) error {
	if err == nil {
		return f.gpu.context.Finish(f.main())
	}
	// The other streams may not have been joined.
	for _, q := range f.queues {
		if fault := f.gpu.context.Finish(q.stream); errors.Is(fault, device.ErrLost) {
			err = fault
		}
	}
	return err
}

func (f *frame) releaseMemory() {
	for _, region := range f.regions {
		f.gpu.pool.put(region)
	}
	f.regions = nil
	for _, inner := range f.inner {
		if inner != nil {
			inner.releaseMemory()
		}
	}
}

// destroy leaves the frame as a new one. No graph may have been kept from it.
func (f *frame) destroy() {
	context := f.gpu.context
	f.releaseMemory()
	for _, inner := range f.inner {
		if inner != nil {
			inner.destroy()
		}
	}
	f.freePinned(&f.staging)
	events := slices.Clip(f.events)
	for _, l := range f.copiers {
		f.freePinned(&l.pinned)
		events = append(events, l.events...)
	}
	for _, event := range events {
		_ = context.DestroyEvent(event)
	}
	for _, q := range f.queues {
		if q.blas != nil {
			_ = q.blas.Destroy()
		}
		f.gpu.pool.put(q.workspace)
		_ = context.DestroyStream(q.stream)
	}
	*f = frame{gpu: f.gpu}
}

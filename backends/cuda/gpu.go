package cuda

import (
	"errors"
	"fmt"
	"sync"

	"github.com/tadpole/tadpole/backends/cuda/internal/compiler"
	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/plan"
)

// gpu is the device. It holds all that its runtimes share.
//
// Every method that queues work waits for it before it returns. So whatever is freed is idle, and can be used
// again at once. Errors in freeing are dropped: only a lost device gives them, and every other call reports that.
type gpu struct {
	context *driver.Context
	blas    func() (*driver.CUBLAS, error)

	pool      pool
	modules   modules
	constants constants
	frames    frames

	mu       sync.Mutex
	sessions int
}

func newGPU(context *driver.Context, c *compiler.Compiler, blas func() (*driver.CUBLAS, error)) *gpu {
	return &gpu{
		context:   context,
		blas:      blas,
		pool:      pool{context: context, idle: map[int][]driver.Pointer{}},
		modules:   modules{context: context, compiler: c, byKernel: map[string]*module{}},
		constants: constants{byData: map[constantKey]*constant{}},
		frames:    frames{semaphore: make(chan struct{}, maxRuns)},
	}
}

func (g *gpu) Name() string {
	return fmt.Sprintf("cuda (%s, sm_%d)", g.context.Name, g.context.Arch)
}

func (g *gpu) Target() plan.Target { return plan.GPU() }

// Capacity leaves some memory to the driver and to cuBLAS.
func (g *gpu) Capacity() int64 { return g.context.Memory - g.context.Memory/16 }

func (g *gpu) Open() (device.Session, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sessions++
	return session{g}, nil
}

// withContext calls work, which may call the driver, with the GPU's context current.
func (g *gpu) withContext(work func() error) error {
	err := g.context.Enter()
	if err == nil {
		defer g.context.Leave()
		err = work()
	}
	if err != nil {
		return fmt.Errorf("cuda: %w", err)
	}
	return nil
}

// cleanUp is withContext for work that only frees.
func (g *gpu) cleanUp(work func()) {
	_ = g.withContext(func() error {
		work()
		return nil
	})
}

// retryOnNoMemory calls attempt. If memory runs out, it frees all that is idle and calls attempt once more.
func retryOnNoMemory[T any](g *gpu, attempt func() (T, error)) (T, error) {
	result, err := attempt()
	if errors.Is(err, device.ErrMemory) {
		g.frames.eachIdle((*frame).releaseMemory)
		g.pool.drain()
		result, err = attempt()
	}
	return result, err
}

// alloc returns at least that many bytes of device memory.
func (g *gpu) alloc(bytes int) (block, error) {
	b, err := retryOnNoMemory(g, func() (block, error) { return g.pool.get(bytes) })
	if err != nil {
		return block{}, fmt.Errorf("allocating %d bytes on %s: %w", bytes, g.context.Name, err)
	}
	return b, nil
}

// session is one runtime's use of the GPU.
type session struct{ *gpu }

// Close gives everything back to the driver if no other runtime is open.
func (s session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions--; s.sessions == 0 {
		s.cleanUp(func() {
			s.frames.eachIdle((*frame).destroy)
			s.pool.drain()
		})
	}
	return nil
}

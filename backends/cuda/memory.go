package cuda

import (
	"context"
	"sync"
	"unsafe"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/device"
)

// memory is device memory that outlasts runs: a variable's or a constant's.
type memory struct {
	gpu *gpu
	block
}

func (g *gpu) Alloc(_ context.Context, bytes int) (device.Memory, error) {
	m := &memory{gpu: g}
	err := g.withContext(func() (err error) {
		m.block, err = g.alloc(bytes)
		return err
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *memory) Write(ctx context.Context, from *array.Array) error {
	return m.gpu.withContext(func() error { return m.transfer(ctx, toDevice, from) })
}

func (m *memory) Read(into *array.Array) error {
	return m.gpu.withContext(func() error { return m.transfer(context.Background(), toHost, into) })
}

// transfer copies the whole of the memory, and waits for the copy.
func (m *memory) transfer(ctx context.Context, dir direction, host *array.Array) error {
	f := m.gpu.frames.take(m.gpu)
	defer m.gpu.frames.put(f)
	if err := f.reserve(needs{streams: 1, transfer: host.Len() * host.Width}); err != nil {
		return err
	}
	return f.synchronize(f.transfer(ctx, dir, []transfer{{host, m.at}}))
}

func (m *memory) Free() {
	m.gpu.cleanUp(func() { m.gpu.pool.put(m.block) })
	m.block = block{}
}

// constants holds the device's copies of constants, which the plans of one graph share.
type constants struct {
	mu     sync.Mutex
	byData map[constantKey]*constant
}

// constantKey names a constant's host memory, which never changes, and keeps it from being reused.
type constantKey struct {
	data  unsafe.Pointer
	bytes int
}

type constant struct {
	memory
	key   constantKey
	users int
}

// acquire returns the copy of a dense value, which it uploads unless another plan has.
func (c *constants) acquire(ctx context.Context, g *gpu, value *array.Array) (*constant, error) {
	key := constantKey{value.Data, value.Len() * value.Width}
	c.mu.Lock()
	defer c.mu.Unlock()
	shared := c.byData[key]
	if shared == nil {
		b, err := g.alloc(key.bytes)
		if err != nil {
			return nil, err
		}
		shared = &constant{memory: memory{g, b}, key: key}
		if err := shared.transfer(ctx, toDevice, value); err != nil {
			g.pool.put(b)
			return nil, err
		}
		c.byData[key] = shared
	}
	shared.users++
	return shared, nil
}

func (c *constants) release(shared *constant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if shared.users--; shared.users == 0 {
		delete(c.byData, shared.key)
		shared.gpu.pool.put(shared.block)
	}
}

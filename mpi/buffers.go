package mpi

import (
	"slices"
	"sync"
	"unsafe"
)

// A bufferPool keeps MPI's memory between exchanges. It holds no more blocks than were ever in use at once.
type bufferPool struct {
	mu        sync.Mutex
	all, idle [][]byte
}

// getBuffer returns the smallest idle block that is large enough, or else a new one in place of the largest.
func (c *commThread) getBuffer(bytes int) ([]byte, error) {
	pool := &c.buffers
	pool.mu.Lock()
	defer pool.mu.Unlock()
	slices.SortFunc(pool.idle, func(a, b []byte) int { return cap(a) - cap(b) })
	if i := slices.IndexFunc(pool.idle, func(b []byte) bool { return cap(b) >= bytes }); i >= 0 {
		block := pool.idle[i]
		pool.idle = slices.Delete(pool.idle, i, i+1)
		return block[:bytes], nil
	}
	return c.replaceBuffer(bytes)
}

// replaceBuffer frees the largest idle block, if any, and allocates another. It needs the pool locked and sorted.
func (c *commThread) replaceBuffer(bytes int) (block []byte, err error) {
	pool := &c.buffers
	err = c.do(func() (err error) {
		if last := len(pool.idle) - 1; last >= 0 {
			small := pool.idle[last]
			pool.idle = pool.idle[:last]
			pool.all = slices.DeleteFunc(pool.all, func(b []byte) bool { return unsafe.SliceData(b) == unsafe.SliceData(small) })
			if err := c.library.Free(small); err != nil {
				return err
			}
		}
		if block, err = c.library.Alloc(bytes); err == nil {
			pool.all = append(pool.all, block)
		}
		return err
	})
	return block, err
}

func (c *commThread) putBuffer(block []byte) {
	c.buffers.mu.Lock()
	defer c.buffers.mu.Unlock()
	c.buffers.idle = append(c.buffers.idle, block)
}

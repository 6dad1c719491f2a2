package cuda

import (
	"context"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/array"
)

// A transfer is cut into chunks. One core copies memory more slowly than the bus moves it, so several copiers
// take chunks at once, and each fills or empties one pinned slot while the GPU works on its other one.
const (
	minChunk   = 256 << 10
	maxChunk   = 2 << 20
	maxCopiers = 8
	slots      = 2
)

type direction bool

const (
	toDevice direction = true
	toHost   direction = false
)

// transfer is a host array of any layout, and the address of its dense copy on the device.
type transfer struct {
	host   *array.Array
	device driver.Pointer
}

// copier holds the pinned memory through which one goroutine copies chunks. It is double-buffered, in two slots.
type copier struct {
	pinned block
	// events holds for each slot the end of the last copy that the GPU made to or from it.
	events []driver.Event
	chunks [slots]chunk
}

func (l *copier) slot(i int) driver.Pointer { return l.pinned.at.Add(i * l.pinned.bytes / slots) }

// divide returns the number of copiers for a transfer, and the size of its chunks.
func divide(bytes int) (copiers, chunkBytes int) {
	copiers = min((bytes+minChunk-1)/minChunk, maxCopiers, runtime.GOMAXPROCS(0))
	chunkBytes = minChunk
	for chunkBytes < maxChunk && chunkBytes*4*maxCopiers < bytes {
		chunkBytes *= 2
	}
	return copiers, chunkBytes
}

// reserveCopiers makes room for transfers of up to that many bytes.
func (f *frame) reserveCopiers(bytes int) error {
	if bytes == 0 {
		return nil
	}
	copiers, chunkBytes := divide(bytes)
	for len(f.copiers) < copiers {
		f.copiers = append(f.copiers, new(copier))
	}
	for _, l := range f.copiers {
		for len(l.events) < slots {
			event, err := f.gpu.context.NewEvent(false)
			if err != nil {
				return err
			}
			l.events = append(l.events, event)
		}
		if l.pinned.bytes < slots*chunkBytes {
			if err := f.growPinned(&l.pinned, slots*chunkBytes); err != nil {
				return err
			}
		}
	}
	return nil
}

// transfer copies arrays, for which reserveCopiers has made room, in order with the main stream's other work.
// When it returns the host arrays are no longer in use, but copies to the device may still be queued.
func (f *frame) transfer(ctx context.Context, dir direction, transfers []transfer) error {
	total := 0
	for _, t := range transfers {
		total += t.host.Len() * t.host.Width
	}
	if total == 0 {
		return nil
	}
	copiers, chunkBytes := divide(total)
	copiers = min(copiers, len(f.copiers)) // GOMAXPROCS may have grown
	source := &chunker{transfers: transfers, chunkBytes: chunkBytes}
	work := func(l *copier) error {
		if err := f.gpu.context.Enter(); err != nil {
			return err
		}
		defer f.gpu.context.Leave()
		if dir == toDevice {
			return f.upload(ctx, l, source)
		}
		return f.download(l, source)
	}
	var group errgroup.Group
	for _, l := range f.copiers[1:copiers] {
		group.Go(func() error { return work(l) })
	}
	err := work(f.copiers[0])
	if others := group.Wait(); err == nil {
		err = others
	}
	for _, l := range f.copiers {
		for i := range l.chunks {
			l.chunks[i].host.Data = nil // or the frame would keep the caller's memory alive
		}
	}
	return err
}

func (f *frame) upload(ctx context.Context, l *copier, source *chunker) error {
	gpu, p := f.gpu.context, &l.chunks[0]
	for slot := 0; source.next(p); slot = (slot + 1) % slots {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := gpu.Await(l.events[slot]); err != nil {
			return err
		}
		copyPinned(toDevice, &p.host, l.slot(slot))
		if err := gpu.Upload(f.main(), p.device, l.slot(slot), p.bytes()); err != nil {
			return err
		}
		if err := gpu.Record(f.main(), l.events[slot]); err != nil {
			return err
		}
	}
	return nil
}

func (f *frame) download(l *copier, source *chunker) error {
	gpu := f.gpu.context
	for queued, done := 0, 0; ; done++ {
		for ; queued < done+slots && source.next(&l.chunks[queued%slots]); queued++ {
			slot := queued % slots
			p := &l.chunks[slot]
			if err := gpu.Download(f.main(), l.slot(slot), p.device, p.bytes()); err != nil {
				return err
			}
			if err := gpu.Record(f.main(), l.events[slot]); err != nil {
				return err
			}
		}
		if done == queued {
			return nil
		}
		slot := done % slots
		if err := gpu.Await(l.events[slot]); err != nil {
			return err
		}
		copyPinned(toHost, &l.chunks[slot].host, l.slot(slot))
	}
}

// copyPinned copies a host array to or from its dense form in pinned memory.
func copyPinned(dir direction, host *array.Array, pinned driver.Pointer) {
	var room [array.MaxRank]int
	strides, next := room[:len(host.Dims)], 1
	for axis := len(strides) - 1; axis >= 0; axis-- {
		strides[axis] = next
		next *= host.Dims[axis]
	}
	dense := array.Array{Data: pinned.Host(), Width: host.Width, Layout: array.Layout{Dims: host.Dims, Strides: strides}}
	if dir == toDevice {
		array.Copy(&dense, host)
	} else {
		array.Copy(host, &dense)
	}
}

// chunk is a view of part of a host array whose elements are neighbours on the device.
type chunk struct {
	host   array.Array
	device driver.Pointer
}

func (p *chunk) bytes() int { return p.host.Len() * p.host.Width }

// chunker hands out the chunks of some transfers, to any goroutines.
type chunker struct {
	chunkBytes int

	mu        sync.Mutex
	transfers []transfer
	taken     int // the elements of transfers[0] that are handed out
}

// next makes p the next chunk, and reports whether there was one.
func (c *chunker) next(p *chunk) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.transfers) > 0 && c.taken == c.transfers[0].host.Len() {
		c.transfers, c.taken = c.transfers[1:], 0
	}
	if len(c.transfers) == 0 {
		return false
	}
	whole := c.transfers[0].host
	dims, strides := whole.Dims, whole.Strides
	if whole.Dense() {
		dims, strides = []int{whole.Len()}, []int{1}
	}
	// A chunk is a run of slices along the first axis whose slices fit.
	room := c.chunkBytes / whole.Width
	axis := 0
	for array.Count(dims[axis+1:]) > room {
		axis++
	}
	slice := array.Count(dims[axis+1:])
	offset := 0
	for a, rest := axis, c.taken/slice; a >= 0; a, rest = a-1, rest/dims[a] {
		offset += rest % dims[a] * strides[a]
	}
	p.host.Data, p.host.Width = unsafe.Add(whole.Data, offset*whole.Width), whole.Width
	p.host.Dims = append(p.host.Dims[:0], dims[axis:]...)
	p.host.Strides = append(p.host.Strides[:0], strides[axis:]...)
	p.host.Dims[0] = min(room/slice, dims[axis]-c.taken/slice%dims[axis])
	p.device = c.transfers[0].device.Add(c.taken * whole.Width)
	c.taken += p.host.Len()
	return true
}

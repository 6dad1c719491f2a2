package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/tadpole/tadpole/internal/device/host"
)

const (
	// A region runs in parallel from worthSharing cycles if helpers are spinning, or from worthWaking if they are parked.
	worthSharing = 1 << 13
	worthWaking  = 1 << 18
	// Helpers spin this long after their last chunk, since a training loop's next step usually comes sooner.
	spinTime = 200 * time.Microsecond
	// A spinning goroutine lets others run after this many turns of its loop.
	spinsPerYield = 1 << 13
)

// The fields of a pool's state. They share one atomic word, so that a helper joins a region only while it is open.
// The caller thus never waits for a helper that has not started, as when there are more workers than free cores.
const (
	stateActive     = 1<<15 - 1 // mask: how many helpers are at work in the region
	stateOpen       = 1 << 15   // flag: helpers may still join
	stateGeneration = 1 << 16   // the bits from here up count regions
)

// A pool is the goroutines, called helpers, that work beside the caller of Run. It serves one region at a time.
// A caller that finds it busy works alone, which is best for throughput when there are as many callers as cores.
type pool struct {
	busy atomic.Bool
	// Only the caller that has set busy writes these.
	frame       *frame
	queues      []queue       // by worker
	started     int           // helpers, which start when first needed
	lastSkipped time.Duration // when a region was last too short to wake the helpers for

	_      cpu.CacheLinePad
	state  atomic.Uint64
	closed atomic.Bool
	_      cpu.CacheLinePad

	awake   atomic.Int32
	wake    chan struct{}
	helpers sync.WaitGroup
}

// A queue is the range of chunks that one worker takes first, before it steals from the others.
// A worker gets the same range on every run, so its core may still have that data in cache.
type queue struct {
	next atomic.Int64
	end  int64
	_    cpu.CacheLinePad
}

func newPool(workers int) *pool {
	return &pool{queues: make([]queue, workers), wake: make(chan struct{}, workers), lastSkipped: host.Now() - spinTime}
}

// tryRun runs the frame's current region on the caller and the helpers. It does nothing and returns false
// if the pool is busy or the region is too short to gain from them.
func (p *pool) tryRun(f *frame) bool {
	r := f.region
	if r.chunks < 2 || r.cycles < worthSharing || len(p.queues) < 2 || !p.busy.CompareAndSwap(false, true) {
		return false
	}
	defer p.busy.Store(false)
	toWake := min(r.chunks, len(p.queues)) - 1 - int(p.awake.Load())
	if toWake > 0 && r.cycles < worthWaking {
		// Short regions in quick succession are worth waking for, though a single one is not.
		if now := host.Now(); now-p.lastSkipped > spinTime {
			p.lastSkipped, toWake = now, 0
			if p.awake.Load() == 0 {
				return false
			}
		}
	}

	p.frame = f
	p.partition(r.chunks)
	p.state.Add(stateGeneration + stateOpen)
	p.wakeHelpers(toWake)
	p.work(&f.caller)
	p.state.And(^uint64(stateOpen))
	for spins := 1; p.state.Load()&stateActive != 0; spins++ {
		if spins%spinsPerYield == 0 {
			runtime.Gosched()
		}
	}
	p.frame = nil
	return true
}

// partition divides a region's chunks evenly among the queues.
func (p *pool) partition(chunks int) {
	count := int64(len(p.queues))
	for i := range p.queues {
		p.queues[i].next.Store(int64(chunks) * int64(i) / count)
		p.queues[i].end = int64(chunks) * int64(i+1) / count
	}
}

// wakeHelpers wakes parked helpers, and starts new ones when none is parked.
func (p *pool) wakeHelpers(count int) {
	for range count {
		parked := p.started - int(p.awake.Add(1)) + 1
		if parked > 0 {
			p.wake <- struct{}{}
			continue
		}
		p.started++
		w := &worker{id: p.started}
		p.helpers.Go(func() { p.help(w) })
	}
}

// work empties the worker's own queue, and then steals what is left in the others.
func (p *pool) work(w *worker) {
	f := p.frame
	w.enter(f)
	defer w.leave(f)
	for i := range p.queues {
		q := &p.queues[(w.id+i)%len(p.queues)]
		for q.next.Load() < q.end {
			if chunk := q.next.Add(1); chunk <= q.end && !w.runChunks(f, int(chunk-1), int(chunk)) {
				return
			}
		}
	}
}

// help is a helper's life: it works for as long as regions keep coming, and parks when they stop.
func (p *pool) help(w *worker) {
	var generation uint64 // of the last region that it joined
	for {
		for p.joinNext(&generation) {
			p.work(w)
			p.state.Add(^uint64(0)) // one fewer active
		}
		p.awake.Add(-1)
		if _, open := <-p.wake; !open {
			return
		}
	}
}

// joinNext spins until it has joined a region of another generation, or returns false after spinTime.
func (p *pool) joinNext(generation *uint64) bool {
	var since time.Duration
	for spins := 1; ; spins++ {
		state := p.state.Load()
		if state&stateOpen != 0 && state/stateGeneration != *generation && p.state.CompareAndSwap(state, state+1) {
			*generation = state / stateGeneration
			return true
		}
		if spins%spinsPerYield != 0 {
			continue
		}
		now := host.Now()
		if spins == spinsPerYield {
			since = now
		}
		if p.closed.Load() || now-since > spinTime {
			return false
		}
		runtime.Gosched()
	}
}

func (p *pool) close() {
	p.closed.Store(true)
	close(p.wake)
	p.helpers.Wait()
}

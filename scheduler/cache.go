package scheduler

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/plan"
)

// The bounds of a runtime's plan cache, which docs/limits.md states.
const (
	maxPlans = 512
	// Plans keep at most maxPlanBytes together, but so that a loop over a few large ones
	// does not compile at every turn, only the memory limit evicts the latest minPlans.
	maxPlanBytes = 256 << 20
	minPlans     = 8
	// bytesPerNode is roughly what a plan's records and code take.
	bytesPerNode = 512
)

// loaded is a plan that is ready to run. Its users are the cache and the runs in progress, and the last frees it.
type loaded struct {
	key        string
	plan       *plan.Plan
	executable device.Executable
	// feeds holds, for each of the plan's feeds, its place among a frame's arguments.
	feeds []int
	need  demand
	// constants are the part of need that other plans may share.
	constants *constantRefs
	// variables is set by the first run, which initialises them.
	variables atomic.Pointer[[]device.Memory]
	fastPath  atomic.Pointer[fastPath]

	users    atomic.Int64
	lastUsed atomic.Int64
}

// weight is the memory that stays in use while the plan is cached, but for the shared constants.
func (l *loaded) weight() int64 {
	return l.need.bytes - l.constants.bytes + int64(len(l.plan.Nodes))*bytesPerNode
}

// retain adds a user, unless the plan has been freed.
func (l *loaded) retain() bool {
	for users := l.users.Load(); users > 0; users = l.users.Load() {
		if l.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

func (l *loaded) release() {
	if l.users.Add(-1) == 0 {
		l.executable.Free()
		l.constants.release()
		// A Program may point here for long yet, and must not keep the constants and arenas alive.
		l.plan, l.executable = nil, nil
	}
}

// cache holds the plans of all a runtime's programs, and evicts those that have gone unused longest.
type cache struct {
	// clock is the time for least-recently-used eviction. It ticks only on a miss, so a warm run writes nothing.
	clock     atomic.Int64
	constants *constantTable

	mu      sync.Mutex
	plans   map[string]*loaded
	loading map[string]chan struct{}
	bytes   int64 // the plans' weights
}

// get returns the plan for key, which the caller must release. Of the goroutines that miss together, one loads
// it and the rest wait. A failure is not kept, since it may be only that one's context.
func (c *cache) get(ctx context.Context, key []byte, load func() (*loaded, error)) (*loaded, error) {
	for {
		l, wait := c.claim(key)
		switch {
		case l != nil:
			return l, nil
		case wait == nil:
			return c.fill(string(key), load)
		}
		select {
		case <-wait:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// claim returns the plan, or a channel that closes when another goroutine has loaded it or failed to.
// If it returns neither, the caller must call fill.
func (c *cache) claim(key []byte) (l *loaded, wait <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.plans[string(key)]; l != nil {
		l.users.Add(1)
		return l, nil
	}
	if done := c.loading[string(key)]; done != nil {
		return nil, done
	}
	if c.plans == nil {
		c.plans, c.loading = map[string]*loaded{}, map[string]chan struct{}{}
	}
	c.loading[string(key)] = make(chan struct{})
	return nil, nil
}

// fill loads a claimed plan, and releases those who wait for it whatever happens.
func (c *cache) fill(key string, load func() (*loaded, error)) (l *loaded, err error) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		close(c.loading[key])
		delete(c.loading, key)
		if l != nil {
			l.key = key
			l.users.Store(2) // the cache and the caller
			l.lastUsed.Store(c.clock.Add(1))
			c.plans[key] = l
			c.bytes += l.weight()
		}
	}()
	return load()
}

func (c *cache) touch(l *loaded) {
	if now := c.clock.Load(); l.lastUsed.Load() != now {
		l.lastUsed.Store(now)
	}
}

// makeRoom evicts plans until one more of the given weight is within the bounds, and those left weigh at most spare.
// Each shared constant counts once, but for the pinned bytes of them that the new plan uses: no eviction frees those.
func (c *cache) makeRoom(weight, spare, pinned int64) {
	for l := c.evictOne(weight, spare, pinned); l != nil; l = c.evictOne(weight, spare, pinned) {
		l.release() // outside the lock, since a device may take a while
	}
}

func (c *cache) evictOne(weight, spare, pinned int64) (oldest *loaded) {
	c.mu.Lock()
	defer c.mu.Unlock()
	count, bytes := len(c.plans), c.bytes+c.constants.size()-pinned
	full := count >= maxPlans || bytes > spare || count >= minPlans && bytes > maxPlanBytes-weight
	if !full || count == 0 {
		return nil
	}
	for _, l := range c.plans {
		if oldest == nil || l.lastUsed.Load() < oldest.lastUsed.Load() {
			oldest = l
		}
	}
	delete(c.plans, oldest.key)
	c.bytes -= oldest.weight()
	return oldest
}

// clear frees every plan. No call may be in progress.
func (c *cache) clear() {
	for _, l := range c.plans {
		l.release()
	}
	c.plans, c.bytes = nil, 0
}

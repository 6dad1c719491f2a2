package scheduler

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// constantTable holds the folded constants that a runtime's plans share, such as packed weights,
// so that a plan for a second batch size neither computes nor stores them again.
type constantTable struct {
	// folding is held while a plan computes large shared constants.
	folding *semaphore.Weighted

	mu      sync.Mutex
	entries map[plan.Digest]*sharedConstant
	bytes   int64
}

type sharedConstant struct {
	value *tensor.Tensor
	bytes int64
	users int // plans
}

func newConstantTable() *constantTable {
	return &constantTable{folding: semaphore.NewWeighted(1), entries: map[plan.Digest]*sharedConstant{}}
}

// find serves as plan.Request.Known. It takes no reference: if the constant is evicted during planning,
// the collector keeps its tensor alive, and constantRefs.add puts it back.
func (t *constantTable) find(key plan.Digest) *tensor.Tensor {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.entries[key]; c != nil {
		return c.value
	}
	return nil
}

func (t *constantTable) size() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.bytes
}

// planInTurn keeps plans that are made at the same time, as when a server starts, from each packing the same weights.
// One with much to fold waits for its turn, and is made again if its constants have appeared meanwhile.
// Unless there is an error, the caller must call done once it has added them, or has failed to.
func (t *constantTable) planInTurn(ctx context.Context, makePlan planMaker) (p *plan.Plan, done func(), err error) {
	const worthWaiting = 1 << 20 // bytes
	if p, err = makePlan(); err != nil {
		return nil, nil, err
	}
	var keys []plan.Digest
	var bytes int64
	for _, b := range p.Folded {
		if b.Value == nil && b.Key != (plan.Digest{}) {
			keys, bytes = append(keys, b.Key), bytes+int64(b.Bytes())
		}
	}
	if bytes < worthWaiting {
		return p, func() {}, nil
	}
	if err := t.folding.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	done = func() { t.folding.Release(1) }
	if slices.ContainsFunc(keys, func(key plan.Digest) bool { return t.find(key) != nil }) {
		if p, err = makePlan(); err != nil {
			done()
			return nil, nil, err
		}
	}
	return p, done, nil
}

// constantRefs is one plan's references to shared constants.
type constantRefs struct {
	table *constantTable
	held  map[plan.Digest]*sharedConstant
	bytes int64
}

// add references each of the folded buffers that has a key and a value. A value that the table lacks goes into it;
// otherwise the buffer takes the table's.
func (r *constantRefs) add(folded []*plan.Buffer) {
	t := r.table
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, b := range folded {
		if b.Value == nil || b.Key == (plan.Digest{}) {
			continue
		}
		c := t.entries[b.Key]
		if c == nil {
			c = &sharedConstant{value: b.Value, bytes: int64(b.Bytes())}
			t.entries[b.Key] = c
			t.bytes += c.bytes
		}
		b.Value = c.value
		if r.held[b.Key] == nil {
			r.held[b.Key] = c
			r.bytes += c.bytes
			c.users++
		}
	}
}

func (t *constantTable) newRefs() *constantRefs {
	return &constantRefs{table: t, held: map[plan.Digest]*sharedConstant{}}
}

// release drops the references, and with them the constants that no other plan uses.
func (r *constantRefs) release() {
	t := r.table
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, c := range r.held {
		if c.users--; c.users == 0 {
			delete(t.entries, key)
			t.bytes -= c.bytes
		}
	}
	r.held = nil
}

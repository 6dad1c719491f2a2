package buffers

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/plan"
)

// worthWaiting is the size from which a step waits for memory rather than take more. Steps that
// write so much keep a device busy alone, and smaller ones gain more from running side by side.
const worthWaiting = 1 << 20

// An arena hands out offsets to temporary buffers, in the order of the steps.
type arena struct {
	size int
	free []span // by offset
	// depth is, for each step, the longest chain of steps that it waits for.
	depth []int
}

// A span is free memory. Whoever takes it must wait for the steps that last used it.
type span struct {
	offset, bytes int
	users         []int
	depth         int // the greatest among the users
}

// packArena places the temporary buffers, and adds the waits that make their reuse safe under concurrent steps.
func packArena(p *plan.Plan) {
	a := arena{depth: make([]int, len(p.Steps))}
	users := make([][]int, len(p.Buffers))
	for _, s := range p.Steps {
		a.measure(s)
		var dying []int
		for i, b := range s.Buffers {
			if b.Home == plan.Temporary && slices.Index(s.Buffers, b) == i {
				users[b.ID] = append(users[b.ID], s.ID)
				if b.Last == s.ID {
					dying = append(dying, i)
				}
			}
		}
		for i, b := range s.Buffers {
			if b.Home != plan.Temporary || b.First != s.ID || slices.Index(s.Buffers, b) < i {
				continue
			}
			over := slices.IndexFunc(dying, func(j int) bool {
				old := s.Buffers[j]
				return old.First < s.ID && old.Bytes() == b.Bytes() && a.mayWait(s, b, a.deepest(users[old.ID], s)) &&
					mayOverwrite(s, j, i)
			})
			if over < 0 {
				a.take(s, b)
				continue
			}
			old := s.Buffers[dying[over]]
			b.Offset, s.After = old.Offset, append(s.After, users[old.ID]...)
			dying = slices.Delete(dying, over, over+1)
		}
		tidyAfter(s)
		a.measure(s)
		for _, i := range dying {
			a.release(s.Buffers[i], users[s.Buffers[i].ID])
		}
	}
	p.ArenaBytes = a.size
}

func (a *arena) measure(s *plan.Step) { a.depth[s.ID] = a.deepest(s.After, s) + 1 }

// deepest returns the greatest depth among steps other than except.
func (a *arena) deepest(steps []int, except *plan.Step) int {
	depth := 0
	for _, id := range steps {
		if except == nil || id != except.ID {
			depth = max(depth, a.depth[id])
		}
	}
	return depth
}

// mayWait reports whether s should wait for steps of that depth to find room for b.
func (a *arena) mayWait(s *plan.Step, b *plan.Buffer, depth int) bool {
	return depth < a.depth[s.ID] || b.Bytes() >= worthWaiting
}

// take gives b the tightest run of free spans that holds it, or else grows the arena.
func (a *arena) take(s *plan.Step, b *plan.Buffer) {
	need := padded(b)
	first, spare := len(a.free), math.MaxInt
	for start := 0; start < len(a.free) && spare > 0; {
		end, limit := start, a.free[start].offset
		for ; end < len(a.free) && a.free[end].offset == limit && a.mayWait(s, b, a.free[end].depth); end++ {
			limit += a.free[end].bytes
		}
		switch room := limit - a.free[start].offset; {
		case room >= need && room-need < spare:
			first, spare = start, room-need
		case room > 0 && limit == a.size && spare == math.MaxInt:
			first = start
		}
		start = max(end, start+1)
	}

	b.Offset = a.size
	if first < len(a.free) {
		b.Offset = a.free[first].offset
	}
	limit := b.Offset + min(need, math.MaxInt-b.Offset) // a plan that saturates is refused for its size
	a.size = max(a.size, limit)
	end := first
	for ; end < len(a.free) && a.free[end].offset < limit; end++ {
		taken := &a.free[end]
		s.After = append(s.After, taken.users...)
		if left := taken.offset + taken.bytes - limit; left > 0 {
			taken.offset, taken.bytes = limit, left
			break
		}
	}
	a.free = slices.Delete(a.free, first, end)
}

func (a *arena) release(b *plan.Buffer, users []int) {
	if b.Bytes() == 0 {
		return
	}
	i, _ := slices.BinarySearchFunc(a.free, b.Offset, func(s span, offset int) int { return s.offset - offset })
	a.free = slices.Insert(a.free, i, span{b.Offset, padded(b), users, a.deepest(users, nil)})
}

func padded(b *plan.Buffer) int {
	return (min(b.Bytes(), math.MaxInt-plan.Alignment) + plan.Alignment - 1) &^ (plan.Alignment - 1)
}

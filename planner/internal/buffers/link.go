package buffers

import (
	"slices"

	"github.com/tadpole/tadpole/internal/plan"
)

// A memory tells buffers apart, but for a variable's old and new values, which are two buffers in one memory.
type memory struct {
	buffer *plan.Buffer
	slot   int
}

func memoryOf(b *plan.Buffer) memory {
	if b.Home == plan.Variable {
		return memory{slot: b.Slot}
	}
	return memory{buffer: b}
}

// link numbers the steps and buffers, and has each step wait for those that touch its memory first.
func link(p *plan.Plan) {
	type history struct {
		writer  int   // the last step to write, or -1
		readers []int // since then
	}
	histories, numbered := map[memory]*history{}, map[*plan.Buffer]bool{}
	lastOrdered := -1

	for id, s := range p.Steps {
		s.ID = id
		for i, b := range s.Buffers {
			if !numbered[b] {
				b.ID, b.First, numbered[b] = len(p.Buffers), id, true
				p.Buffers = append(p.Buffers, b)
			}
			h := histories[memoryOf(b)]
			if h == nil {
				h = &history{writer: -1}
				histories[memoryOf(b)] = h
			}
			b.Last = id
			s.After = append(s.After, h.writer)
			if s.Writes(i) {
				s.After = append(s.After, h.readers...)
				h.writer, h.readers = id, nil
			} else {
				h.readers = append(h.readers, id)
			}
		}
		if r := s.Routine; r != nil && r.Ordered() {
			s.After, lastOrdered = append(s.After, lastOrdered), id
		}
		tidyAfter(s)
	}
}

// tidyAfter leaves in a step's list each earlier step once.
func tidyAfter(s *plan.Step) {
	s.After = slices.DeleteFunc(s.After, func(id int) bool { return id < 0 || id == s.ID })
	slices.Sort(s.After)
	s.After = slices.Compact(s.After)
}

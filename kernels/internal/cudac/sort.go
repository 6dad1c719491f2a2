package cudac

import (
	"github.com/tadpole/tadpole/tensor"
)

// longestList keeps positions, with their padding, within 32 bits.
const longestList = 1 << 30

// inEntries asks a sort to leave its entries in scratch memory.
const inEntries = -1

// A sorting finds the first count elements, in stable order, of each list of a buffer.
// The buffer's shape is [lists / width, length, width].
type sorting struct {
	data                        int
	lists, length, width, count int
	descending                  bool
}

// sort sorts short runs of each list, and then merges them several at a time. No run keeps more than count
// entries, so the work shrinks quickly when count is small. The last launch writes positions to the
// buffer into, or entries to the buffer that sort returns.
func (e *stepEmitter) sort(o sorting, into int) (parts []part, sorted int) {
	const longestRun, mostSelected, fan = 2048, 16, 4
	key := tensor.Uint32
	if e.buffers[o.data].dtype.Size() == 8 {
		key = tensor.Uint64
	}
	selects := o.count <= mostSelected
	span := min(ceilPow2(o.length), longestRun)
	if selects {
		span = min(span, 16*warpThreads)
	}
	runs, kept := ceilDiv(o.length, span), min(o.count, span)

	// Launches take turns at two buffers.
	var spare [2]int
	target := func(s *template) {
		s.key, s.largest = key, 4*o.lists*max(o.length, span)
		s.numbers["lists"], s.numbers["kept"] = o.lists, kept
		if runs == 1 && into != inEntries {
			s.arrays["sorted"] = into
			return
		}
		turn, elements := len(parts)%2, 2*o.lists*runs*kept
		if spare[turn] == 0 || e.buffers[spare[turn]].length < elements {
			spare[turn] = e.scratch(key, elements)
		}
		sorted = spare[turn]
		s.entries["sorted"] = sorted
	}

	s := template{
		arrays: map[string]int{"data": o.data}, entries: map[string]int{},
		numbers: map[string]int{
			"length": o.length, "width": o.width, "descending": boolToInt(o.descending), "span": span, "runs": runs,
		},
	}
	target(&s)
	if selects {
		groupSize := clamp(span/8, 1, warpThreads)
		s.numbers["group_size"] = groupSize
		parts = append(parts, e.perItem(s.of("sort_select"), o.lists*runs*groupSize))
	} else {
		tile := max(span, 2*blockThreads)
		s.numbers["tile"], s.shared = tile, tile*2*key.Size()
		parts = append(parts, e.perBlock(s.of("sort_runs"), ceilDiv(o.lists*runs, tile/span)))
	}
	for runs > 1 {
		s := template{
			file: "sort_merge", arrays: map[string]int{}, entries: map[string]int{"unmerged": sorted},
			numbers: map[string]int{"runs": runs, "held": kept, "fan": fan},
		}
		entries := o.lists * runs * kept
		runs, kept = ceilDiv(runs, fan), min(o.count, kept*fan)
		target(&s)
		parts = append(parts, e.perItem(s, entries))
	}
	return parts, sorted
}

package cudac

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

func (e *stepEmitter) routine(r *plan.Routine) ([]part, error) {
	switch r.Task {
	case plan.CheckOrder:
		return e.checkOrder(r.Len), nil
	case plan.TopK:
		if r.Len > longestList {
			return nil, fmt.Errorf("a GPU sorts at most %d elements along an axis, not %d", longestList, r.Len)
		}
		parts, _ := e.sort(sorting{data: 0, lists: r.Rows, length: r.Len, width: 1, count: r.Count, descending: !r.Smallest}, 1)
		return parts, nil
	case plan.ScatterAdd, plan.Scatter, plan.ScatterMax, plan.ScatterMin:
		if r.Count > longestList {
			return nil, fmt.Errorf("a GPU scatters at most %d updates along an axis, not %d", longestList, r.Count)
		}
		return e.scatter(r), nil
	case plan.Cumulative:
		return e.cumulative(r), nil
	}
	return nil, fmt.Errorf("the routine %v has no CUDA kernel", r.Task)
}

// A template is a kernel body written by hand in the folder cu, with the names that it uses. Every body may also use
// thread, block, threads (the size of a block), item (block * threads + thread) and Size (a type that holds any offset).
type template struct {
	file    string
	numbers map[string]int
	// arrays holds buffers, and entries those that hold an Entry<Key> for every two elements of type Key.
	arrays, entries map[string]int
	key             tensor.DType
	// accumulator, unless empty, is the type from totals.cuh that the body calls Accumulator.
	accumulator string
	// combiner, unless empty, is the type from ops.cuh that the body calls Combiner.
	combiner string
	// largest bounds the offsets, and shared is the bytes that the body declares.
	largest, shared int
}

// perItem runs a template with a thread for each item, and up to a block more.
func (e *stepEmitter) perItem(s template, items int) part {
	s.largest = max(s.largest, items)
	return e.perBlock(s, ceilDiv(items, blockThreads))
}

func (e *stepEmitter) perBlock(s template, blocks int) part {
	c := code{scopes: []map[string]string{{}}}
	if s.largest > math.MaxInt32 {
		c.line("typedef u64 Size;")
	} else {
		c.line("typedef u32 Size;")
	}
	if s.key != 0 {
		c.line("typedef %s Key;", ctype(s.key))
	}
	if s.accumulator != "" {
		c.line("typedef %s Accumulator;", s.accumulator)
	}
	if s.combiner != "" {
		c.line("typedef %s Combiner;", s.combiner)
	}
	c.line("constexpr u32 threads = %d;", blockThreads)
	for _, name := range slices.Sorted(maps.Keys(s.numbers)) {
		c.line("constexpr Size %s = %d;", name, s.numbers[name])
	}
	buffers := map[int]bool{}
	for _, name := range slices.Sorted(maps.Keys(s.arrays)) {
		buffers[s.arrays[name]] = true
		c.line("auto* const %s = %s;", name, bufferName(s.arrays[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		buffers[s.entries[name]] = true
		c.line("auto* const %s = (Entry<Key>*)%s;", name, bufferName(s.entries[name]))
	}
	c.line("const u32 thread = threadIdx.x;")
	c.line("const Size block = block_in_part, item = block * threads + thread;")
	return part{
		strategy: strings.ReplaceAll(s.file, "_", " "), body: c.text.String() + source(s.file+".cu"),
		blocks: blocks, threads: blockThreads, shared: s.shared, buffers: buffers,
	}
}

// checkOrder has each index of the order set a bit.
func (e *stepEmitter) checkOrder(length int) []part {
	const longestForOneBlock = 1 << 12
	words := ceilDiv(length, 32)
	s := template{
		file: "order_small", largest: length,
		numbers: map[string]int{"length": length, "words": words}, arrays: map[string]int{"order": 0},
	}
	if length <= longestForOneBlock {
		s.shared = 4 * words
		return []part{e.perBlock(s, 1)}
	}
	s.arrays["seen"] = e.scratch(tensor.Uint32, words)
	return []part{
		e.perItem(s.of("order_clear"), words),
		e.perItem(s.of("order_mark"), length),
		e.perItem(s.of("order_verify"), words),
	}
}

// of returns another template that uses the same names.
func (s template) of(file string) template {
	s.file = file
	return s
}

var combiners = map[plan.Task]string{
	plan.ScatterAdd: "Adder", plan.Scatter: "Last", plan.ScatterMax: "Greatest", plan.ScatterMin: "Least",
}

// scatter uses no atomics, so that the order of the updates is fixed. Unless there are few of them
// for each line of the data, it sorts them by index and combines each index's together.
func (e *stepEmitter) scatter(r *plan.Routine) []part {
	const indices, updates, data, mostSerial = 0, 1, 2, 32
	lines := r.Rows * r.Width
	s := template{
		file: "scatter_serial", combiner: combiners[r.Task], largest: lines * max(r.Len, r.Count),
		numbers: map[string]int{"rows": r.Rows, "length": r.Len, "width": r.Width, "count": r.Count, "along": boolToInt(r.Along)},
		arrays:  map[string]int{"indices": indices, "updates": updates, "data": data},
	}
	if r.Count <= mostSerial || lines >= e.threads/2 {
		return []part{e.perItem(s, lines)}
	}
	order := sorting{data: indices, lists: 1, length: r.Count, width: 1, count: r.Count}
	if r.Along {
		order.lists, order.width = lines, r.Width
	}
	parts, sorted := e.sort(order, inEntries)

	// However the updates fall, no thread makes more than a few times the square root of their number.
	chunk := max(ceilPow2(int(math.Sqrt(float64(r.Count)))), mostSerial)
	chunks := ceilDiv(r.Count, chunk)
	s.numbers["chunk"], s.numbers["chunks"] = chunk, chunks
	s.arrays["carries"] = e.scratch(e.buffers[data].dtype, lines*chunks)
	s.entries, s.key = map[string]int{"sorted": sorted}, e.buffers[sorted].dtype
	return append(parts, e.perItem(s.of("scatter_carry"), lines*chunks), e.perItem(s.of("scatter_sorted"), lines*r.Count))
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

package cudac

import "fmt"

// A tileSide is one side of the rectangle of points that a block takes. It runs along one axis group.
type tileSide struct {
	group int
	// start is the index of the first point, a multiple of size. The size is a power of two.
	start string
	size  int
	// limit is the number of points in the whole group.
	limit int
}

// indices returns a thread's indices along a side, counted from the side's start (local) and from the group's (global).
// So many threads lie along the side, and each takes vectors of width points.
func (n *nest) indices(e tileSide, threadIndex string, threads, width int) (local, global []index) {
	s := vectorRun{width, max(e.size/(threads*width), 1), threads * width}
	first, last := n.unsigned(times(threadIndex, width)), (threads-1)*width
	local = s.indices(first, last, e.size)
	global = s.indices(n.unsigned(sum(e.start, first)), (e.limit-1)/e.size*e.size+last, e.limit)
	for len(global) < len(local) {
		global = append(global, index{plus: e.limit + len(global), guard: "false"})
	}
	for i := range local {
		global[i].guard = all(local[i].guard, global[i].guard)
	}
	return local, global
}

// A threadTile is one thread's points in its block's tile.
type threadTile struct {
	// points are in the kernel's terms, and local holds the same within the rectangle.
	points, local []point
}

// distribute divides a tile among the block's threads. Neighbouring threads take neighbouring vectors along the side
// fast, so that their accesses coalesce. The other groups' indices are those of at.
func (n *nest) distribute(at point, fast, slow tileSide, width int) threadTile {
	width = min(width, fast.size, max(fast.size*slow.size/blockThreads, 1))
	across := min(fast.size/width, blockThreads)
	down := blockThreads / across
	fastLocal, fastGlobal := n.indices(fast, n.digit("thread", 1, across, blockThreads), across, width)
	slowLocal, slowGlobal := n.indices(slow, n.digit("thread", across, down, blockThreads), down, 1)
	return threadTile{
		points: with(with([]point{at}, slow.group, slowGlobal), fast.group, fastGlobal),
		local:  with(with(origin, slow.group, slowLocal), fast.group, fastLocal),
	}
}

// sharedOffsets returns where local points lie in a shared array whose rows, pitch apart, run along the group fast.
func (n *nest) sharedOffsets(local []point, fast, slow, pitch int) []index {
	offsets := make([]index, len(local))
	for i, p := range local {
		offsets[i] = n.offset(0, all(p[slow].guard, p[fast].guard), term{p[slow], pitch}, term{p[fast], 1})
	}
	return offsets
}

// blockDigits splits the block's number into digits of the given lengths, the first changing fastest,
// and returns them with the number of blocks.
func (n *nest) blockDigits(lengths ...int) (digits []string, blocks int) {
	blocks = 1
	for _, length := range lengths {
		blocks *= length
	}
	step := 1
	for _, length := range lengths {
		digits = append(digits, n.digit("block", step, length, blocks))
		step *= length
	}
	return digits, blocks
}

// single is the index that is just a name, or zero.
func single(name string) index {
	if name == "" {
		return index{}
	}
	return index{base: name, align: 1}
}

// loopOver writes a loop from slice * span + first to the end of that slice of [0, limit), and gives body its counter.
// If slice is empty the loop runs to limit.
func (n *nest) loopOver(slice string, span, limit int, first string, step int, body func(counter string)) {
	counter, start, end := n.fresh("at"), times(slice, span), fmt.Sprint(limit)
	if slice != "" {
		end = n.unsigned(fmt.Sprintf("minimum<%s>(%s + %d, %d)", n.uint, start, span, limit))
	}
	n.line("#pragma unroll 1")
	header := fmt.Sprintf("for (%s %s = %s; %[2]s < %[4]s; %[2]s += %[5]d)",
		n.uint, counter, orZero(sum(start, first)), end, step)
	n.block(header, func() { body(counter) })
}

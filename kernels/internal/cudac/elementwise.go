package cudac

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// elementwise runs a kernel with only Outer values. Threads take vectors of neighbouring points
// in the order of the result's memory, several vectors each if there is work enough.
func (e *stepEmitter) elementwise(k *loop.Kernel) part {
	axes, accesses := axesAt(k, loop.Outer), mainAccesses(k)
	if i := slices.IndexFunc(accesses, (*loop.Value).IsEffect); i >= 0 {
		axes = axes.byStride(accesses[i])
	}
	if k.Vectors == loop.Tiles {
		if t, ok := findTranspose(k, axes); ok {
			return e.transpose(k, t)
		}
	}
	if k.Kind == loop.Common {
		if l, ok := findRowGather(k, axes); ok {
			return e.gatherRows(k, l)
		}
	}
	points, budget := axes.points(k), pointBudget(k)
	width := min(axes.vectorWidth(k, accesses), budget)
	count := min(clamp(mapPoints/width, 2, 8), budget/width, floorPow2(points/width/e.threads))
	if points < e.threads/16 {
		width = 1 // so few points are bound by latency, not by bandwidth
	}
	perBlock := blockThreads * width * count
	whole, rest := points/perBlock, points%perBlock

	n := e.nest(k, axes)
	if whole > 0 {
		n.block(fmt.Sprintf("if (block < %d)", whole), func() {
			base := n.unsigned(sum(times("block", perBlock), times("thread", width)))
			indices := vectorRun{width, count, blockThreads * width}.indices(base, 0, perBlock)
			n.run(k.Values, with(origin, 0, indices))
		})
	}
	if rest > 0 {
		// The points that fill no block go one to a thread.
		n.block(fmt.Sprintf("if (block >= %d)", whole), func() {
			base := n.unsigned(sum(times("block", blockThreads), "thread", number(whole*(perBlock-blockThreads))))
			n.line("if (%s >= %d) return;", base, points)
			n.run(k.Values, []point{{{base: base, align: 1}}})
		})
	}
	strategy := fmt.Sprintf("map, %d x %d points a thread", count, width)
	return n.part(strategy, whole+ceilDiv(rest, blockThreads), blockThreads)
}

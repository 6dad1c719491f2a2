package cudac

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// A transpose is an elementwise kernel some of whose loads are contiguous along other axes than its result.
type transpose struct {
	// The result is contiguous along lane, and loads along row.
	lane, row, rest axisGroup
	loads           []*loop.Value
}

// findTranspose finds the loads that a walk over axes, in that order, would make with large strides.
func findTranspose(k *loop.Kernel, axes axisGroup) (t transpose, found bool) {
	const mostLoads, leastPoints = 4, 1024
	if len(axes) < 2 {
		return t, false
	}
	lane := axes[len(axes)-1]
	for _, v := range k.Values {
		if v.Form != loop.Load || len(v.Gathers) > 0 || !v.Varies.Has(lane) || len(t.loads) == mostLoads {
			continue
		}
		order := axes.byStride(v)
		row := order[len(order)-1]
		if strideAlong(v, row) == 1 && strideAlong(v, lane) > 1 && (t.row == nil || t.row[0] == row) {
			t.row, t.loads = axisGroup{row}, append(t.loads, v)
		}
	}
	if t.loads == nil {
		return t, false
	}
	// All the axes that follow the row in the result serve as the lane, so short ones still fill a tile.
	at := slices.Index(axes, t.row[0])
	t.rest, t.lane = axes[:at], axes[at+1:]
	return t, t.lane.points(k)*t.row.points(k) >= leastPoints
}

// transpose reads the transposed loads along their own rows into shared memory, and reads them back along the lane.
func (e *stepEmitter) transpose(k *loop.Kernel, t transpose) part {
	const lane, row, rest = 0, 1, 2
	lanes, rows := t.lane.points(k), t.row.points(k)
	bytes := 0
	for _, v := range t.loads {
		bytes += v.Type.Size()
	}
	// Padding may double a tile that is only two wide.
	area := min(tilePoints, floorPow2(sharedLimit/2/bytes), blockThreads*pointBudget(k))
	wide := min(ceilPow2(lanes), max(64, area/ceilPow2(rows)), area/8)
	high := min(ceilPow2(rows), area/wide)

	n := e.nest(k, t.lane, t.row, t.rest)
	digits, blocks := n.blockDigits(ceilDiv(lanes, wide), ceilDiv(rows, high), t.rest.points(k))
	along := tileSide{lane, n.unsigned(times(digits[lane], wide)), wide, lanes}
	down := tileSide{row, n.unsigned(times(digits[row], high)), high, rows}
	at, pitch := point{rest: single(digits[rest])}, high+1
	in := n.distribute(at, down, along, t.row.vectorWidth(k, t.loads))
	out := n.distribute(at, along, down, t.lane.vectorWidth(k, mainAccesses(k)))

	n.fetch(t.loads, in.points)
	for _, v := range k.Values {
		if v.Form == loop.Load && len(v.Gathers) == 0 && !slices.Contains(t.loads, v) {
			n.values(v, out.points)
		}
	}
	var tiles []array
	for _, v := range t.loads {
		tile := n.sharedArray(v.Type, wide*pitch)
		n.write(tile, n.sharedOffsets(in.local, row, lane, pitch), n.values(v, in.points))
		tiles = append(tiles, tile)
	}
	n.line("__syncthreads();")
	n.block("", func() {
		for i, v := range t.loads {
			n.bind(v, out.points, n.read(tiles[i], n.sharedOffsets(out.local, row, lane, pitch)))
		}
		n.run(k.Values, out.points)
	})
	return n.part(fmt.Sprintf("%d x %d tiles in shared memory", high, wide), blocks, blockThreads)
}

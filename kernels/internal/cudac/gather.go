package cudac

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// A rowGather is an elementwise kernel that gathers within short contiguous rows, as a shuffle of columns does.
type rowGather struct {
	load *loop.Value
	// The load reads one row for each point of rows, and picks from it at each point of picks.
	rows, picks axisGroup
}

// findRowGather finds a gather that reads much of each row. From global memory each of a warp's
// threads would ask for a cache line of its own.
func findRowGather(k *loop.Kernel, axes axisGroup) (l rowGather, found bool) {
	const leastRows, leastBytes = 64, 256
	for _, v := range mainAccesses(k) {
		if len(v.Gathers) != 1 || v.Gathers[0].Stride != 1 {
			continue
		}
		cut := len(axes)
		for cut > 0 && v.At.Strides[axes[cut-1]] == 0 {
			cut--
		}
		l = rowGather{v, axes[:cut], axes[cut:]}
		length := v.Gathers[0].Limit
		if bytes := length * v.Type.Size(); bytes >= leastBytes && bytes <= sharedLimit &&
			l.rows.points(k) >= leastRows && l.picks.points(k) >= length/2 {
			return l, true
		}
	}
	return l, false
}

// gatherRows copies a few whole rows to shared memory, and gathers from there.
func (e *stepEmitter) gatherRows(k *loop.Kernel, l rowGather) part {
	const pick, row, place = 0, 1, 2
	v, length := l.load, l.load.Gathers[0].Limit
	rows, picks := l.rows.points(k), l.picks.points(k)
	high := floorPow2(min(gatherBytes/max(v.Type.Size(), 4)/length, rows))
	wide := min(ceilPow2(picks), max(min(tilePoints, blockThreads*pointBudget(k))/high, 1))

	n := e.nest(k, l.picks, l.rows, nil)
	table := n.sharedArray(v.Type, high*length)
	down := tileSide{row, n.unsigned(times("block", high)), high, rows}
	in := n.distribute(point{}, tileSide{place, "", ceilPow2(length), length}, down, gcd(length, vectorBytes/v.Type.Size()))
	var from, to []index
	for i, p := range in.points {
		guard, along := all(p[row].guard, p[place].guard), term{p[place], 1}
		from = append(from, n.offset(v.At.Offset, guard, append(n.terms(v.At.Strides, p), along)...))
		to = append(to, n.offset(0, guard, term{in.local[i][row], length}, along))
	}
	n.write(table, to, n.read(n.buffer(v), from))
	n.line("__syncthreads();")

	n.loopOver("", picks, picks, "", wide, func(start string) {
		out := n.distribute(point{}, tileSide{pick, start, wide, picks}, down, vectorBytes/max(v.Type.Size(), 4))
		n.fetch(slices.DeleteFunc(slices.Clone(k.Values), func(v *loop.Value) bool { return len(v.Gathers) > 0 }), out.points)
		var offsets []index
		for i, picked := range n.gatherTerms(v, 0, out.points) {
			offsets = append(offsets, n.offset(0, n.guard(v, out.points[i]), term{out.local[i][row], length}, picked))
		}
		n.bind(v, out.points, n.read(table, offsets))
		n.run(k.Values, out.points)
	})
	return n.part(fmt.Sprintf("gather from %d rows in shared memory", high), ceilDiv(rows, high), blockThreads)
}

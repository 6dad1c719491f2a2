package cudac

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// A tiledWriter writes one tiled kernel.
type tiledWriter struct {
	*nest
	blocking
	tiling tiling
	// threadIndex is the thread's place along the rows and the columns, and batch the block's place in the batch.
	threadIndex [2]string
	batch       point
}

// tiled gives each block a tile of rows and columns. The block packs both sides' values into shared memory, a few
// steps of the depth at a time, and each thread accumulates a small tile of its own in registers.
func (e *stepEmitter) tiled(tiles tiling) []part {
	k := tiles.k
	c := tiledWriter{nest: e.nest(k, tiles.groups[:]...), tiling: tiles, blocking: e.blocking(tiles)}
	rows, columns := c.tiling.points(rowGroup), c.tiling.points(columnGroup)
	down, across := ceilDiv(rows, c.size(rowGroup)), ceilDiv(columns, c.size(columnGroup))
	step, leastSteps := c.depth, 4
	if c.tiling.nested {
		across, step, leastSteps = 1, c.size(columnGroup), ceilDiv(256, c.tiling.points(depthGroup))
	}
	split := splitTADs(k.Points(loop.Inner), step, leastSteps, down*across*c.tiling.points(batchGroup), e.threads/blockThreads/4)
	digits, blocks := c.blockDigits(across, down, c.tiling.points(batchGroup), split.count)
	c.batch[batchGroup] = single(digits[2])
	c.threadIndex[columnGroup] = c.digit("thread", 1, c.threads[columnGroup], blockThreads)
	c.threadIndex[rowGroup] = c.digit("thread", c.threads[columnGroup], c.threads[rowGroup], blockThreads)
	side := func(g int, start string) tileSide { return tileSide{g, start, c.size(g), c.tiling.points(g)} }
	rowSide := side(rowGroup, c.unsigned(times(digits[1], c.size(rowGroup))))

	passes, after := k.Passes()
	var t *accumulators
	leader := ""
	if c.tiling.nested {
		_, mine := c.threadIndices(rowSide)
		t = c.begin(passes[0].Reduces, with([]point{c.batch}, rowGroup, mine))
		c.loopOver(digits[3], split.span, columns, "", step, func(start string) {
			inner := c.tile([2]tileSide{rowSide, side(columnGroup, start)}, "", c.tiling.points(depthGroup))
			inner.end()
			t.fold(inner.points, columnGroup)
		})
		t.merge(threadGroup{c.threads[columnGroup], 1, blockThreads})
		leader = c.threadIndex[columnGroup]
	} else {
		columnSide := side(columnGroup, c.unsigned(times(digits[0], c.size(columnGroup))))
		t = c.tile([2]tileSide{rowSide, columnSide}, digits[3], split.span)
	}
	c.asLeader(leader, func() {
		if split.count > 1 {
			split.save(t, digits[3])
			return
		}
		t.end()
		// Going a row at a time keeps the epilogue's loads from piling up in registers.
		effects := slices.Concat(passes[0].Before, after)
		for row := range slices.Chunk(t.points, max(c.each[columnGroup], 4)) {
			c.run(effects, row)
		}
	})
	strategy := fmt.Sprintf("%d x %d tiles, %d x %d points a thread",
		c.size(rowGroup), c.size(columnGroup), c.each[rowGroup], c.each[columnGroup])
	return append([]part{c.part(strategy, blocks, blockThreads)}, e.merged(k, split)...)
}

// threadIndices returns the thread's indices along a side of the tile.
func (c *tiledWriter) threadIndices(e tileSide) (local, global []index) {
	return c.indices(e, c.threadIndex[e.group], c.threads[e.group], min(c.each[e.group], 4))
}

// A packedValue carries one value from global memory through registers into shared memory.
type packedValue struct {
	v    *loop.Value
	side tileSide
	tile array
	// next holds the thread's part of the coming tile, and offsets says where in shared memory it goes.
	next    []string
	offsets []index
}

// tile reduces the thread's points of a tile over one slice of the depth.
// The next steps of the depth are loaded into registers while shared memory holds the present ones.
func (c *tiledWriter) tile(sides [2]tileSide, slice string, span int) *accumulators {
	depth := c.tiling.points(depthGroup)
	var local [2][]index
	points := []point{c.batch}
	for g, side := range sides {
		var global []index
		local[g], global = c.threadIndices(side)
		points = with(points, g, global)
	}
	var packed []*packedValue
	for g, side := range sides {
		for _, v := range c.tiling.packed[g] {
			f := &packedValue{v: v, side: side, tile: c.sharedArray(v.Type, c.depth*c.pitch(g))}
			c.prefetch(f, c.unsigned(times(slice, span)))
			packed = append(packed, f)
		}
	}
	t := c.begin(c.tiling.reduces, points)
	c.loopOver(slice, span, depth, "", c.depth, func(start string) {
		for _, f := range packed {
			c.write(f.tile, f.offsets, f.next)
		}
		c.line("__syncthreads();")
		if depth > c.depth {
			c.block(fmt.Sprintf("if (%s + %d < %d)", start, c.depth, depth), func() {
				for _, f := range packed {
					c.prefetch(f, c.unsigned(sum(start, number(c.depth))))
				}
			})
		}
		c.overTileDepth(start, func(level index, at []index) {
			here := with(points, depthGroup, at)
			for _, f := range packed {
				g := f.side.group
				offsets := c.sharedOffsets(with([]point{{depthGroup: level}}, g, local[g]), g, depthGroup, c.pitch(g))
				_, global := c.threadIndices(f.side)
				c.bind(f.v, with(here[:1], g, global), c.read(f.tile, offsets))
			}
			t.fold(here, depthGroup)
		})
		c.line("__syncthreads();")
	})
	return t
}

// overTileDepth writes the loop over the steps of the depth that shared memory holds, which begin at start.
// Only the last tile can have fewer than the others.
func (c *tiledWriter) overTileDepth(start string, body func(level index, at []index)) {
	depth := c.tiling.points(depthGroup)
	walk := func(condition string, levels int) {
		c.block(condition, func() {
			c.line("#pragma unroll")
			c.block(fmt.Sprintf("for (%s level = 0; level < %d; level++)", c.uint, levels), func() {
				body(single("level"), []index{single(c.unsigned(sum(start, "level")))})
			})
		})
	}
	switch whole := depth - depth%c.depth; whole {
	case depth, 0:
		walk("", min(depth, c.depth))
	default:
		walk(fmt.Sprintf("if (%s < %d)", start, whole), c.depth)
		walk("else", depth-whole)
	}
}

// prefetch computes the thread's part of a packed tile, with neighbouring threads on neighbouring addresses.
func (c *tiledWriter) prefetch(f *packedValue, start string) {
	g := f.side.group
	fast, slow, width := f.side, tileSide{depthGroup, start, c.depth, c.tiling.points(depthGroup)}, 1
	if load := deepestLoad(c.k, f.v); load != nil {
		if c.groups[depthGroup].stride(load) < c.groups[g].stride(load) {
			fast, slow = slow, fast
		}
		width = c.groups[fast.group].vectorWidth(c.k, []*loop.Value{load})
	}
	s := c.distribute(c.batch, fast, slow, width)
	names := c.values(f.v, s.points)
	if f.next == nil {
		f.offsets = c.sharedOffsets(s.local, g, depthGroup, c.pitch(g))
		for range names {
			f.next = append(f.next, c.fresh("next"))
		}
		c.line("%s %s;", ctype(f.v.Type), join(", ", f.next))
	}
	for i, name := range names {
		c.line("%s = %s;", f.next[i], name)
	}
}

// deepestLoad returns the load, among those that v is computed from, whose layout matters most: it follows the operand
// of the largest footprint. It returns nil if that leads to no load.
func deepestLoad(k *loop.Kernel, v *loop.Value) *loop.Value {
	for v.Form != loop.Load {
		if len(v.Args) == 0 {
			return nil
		}
		v = slices.MaxFunc(v.Args, func(a, b *loop.Value) int { return cmp.Compare(footprint(k, a), footprint(k, b)) })
	}
	return v
}

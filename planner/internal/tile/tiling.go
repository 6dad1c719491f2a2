package tile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/loops"
)

const (
	whyTiled = "its loops run one after another on each tile, so that what they hand on stays in a worker's cache"
	whyApart = "the rest of its step runs in tiles"
)

// A tiling is a nest over whole tiles, and perhaps one over what they leave at the end of the last dimension.
type tiling struct {
	nests []*nest
	// apart holds the kernels that run before the tiles: those that zero sums, and those that share nothing with the
	// others, as when an image's pads are zeroed.
	apart *nest
	// gain is about the bytes that need not travel to memory.
	gain float64
}

// localBytes returns the size of what the kernels hand each other for one tile.
func (n *nest) localBytes() (bytes int) {
	for _, o := range n.operands {
		if o.local {
			bytes += o.size * o.Type.Size()
		}
	}
	return bytes
}

// bestTiling cuts the nest along one dimension after another, outermost first, until a tile fits the cache.
// It returns nil if no tiling gains.
func (n *nest) bestTiling(target plan.Target) (best *tiling) {
	whole, budget := n.localBytes(), max(2*target.Cached, 1)
	if whole <= 16*target.Cached { // the last cache holds it
		return nil
	}
	uncut, strays := n.withoutStrays()
	n = uncut
	for n.localBytes() > budget {
		d, shortest := n.outermostDimension(target)
		if d == nil {
			break
		}
		fits, shareable := budget/(n.localBytes()/d.length), d.length/(1+(fewestTiles(target)-1)/array.Count(n.counts))
		length := evenLength(d.length, max(min(fits, shareable), shortest))
		for length > 2 && d.length%length == 1 { // a sum cannot be cut to one term
			length--
		}
		t := &tiling{nests: []*nest{n.cut(d, 0, length, d.length/length)}}
		if left := d.length % length; left > 0 {
			t.nests = append(t.nests, n.cut(d, d.length-left, left, 1))
		}
		if slices.Contains(t.nests, nil) {
			break
		}
		if t.gain = t.nests[0].gain(whole, target); t.gain > 0 && (best == nil || t.gain > best.gain) {
			best = t
		}
		if n = t.nests[0]; length > 1 {
			break
		}
	}
	if best != nil {
		for _, i := range slices.Sorted(maps.Keys(best.nests[0].summed)) {
			strays = append(strays, zeroing(uncut.kernels[i]))
		}
		best.apart = &nest{}
		best.apart.add(strays, func(i int) *plan.Buffer { return uncut.operands[i].Buffer })
	}
	return best
}

// fewestTiles is what it takes to keep workers busy, since tiles are all that they share.
func fewestTiles(target plan.Target) int { return max(target.Lanes, 2) }

// outermostDimension returns the dimension of the largest local buffer that has the greatest stride there, and the
// least length for a tile along it. It returns nil if none can be cut.
func (n *nest) outermostDimension(target plan.Target) (d *dimension, shortest int) {
	largest := -1
	for i, o := range n.operands {
		if o.local && (largest < 0 || o.size > n.operands[largest].size) {
			largest = i
		}
	}
	type candidate struct{ stride, length int }
	found := map[candidate]bool{}
	for _, k := range n.kernels {
		for _, v := range k.Values {
			for axis, stride := range v.At.Strides {
				if isAccess(v) && v.Buffer == largest && k.Axes[axis].Level == loop.Outer && stride >= max(target.Lanes, 1) {
					found[candidate{stride, k.Axes[axis].Len}] = true
				}
			}
		}
	}
	for _, c := range slices.SortedFunc(maps.Keys(found), func(a, b candidate) int { return cmp.Or(b.stride-a.stride, b.length-a.length) }) {
		if d = n.dimension(largest, c.stride, c.length); d != nil {
			if shortest = n.shortestTile(d, target); 2*shortest <= d.length {
				return d, shortest
			}
		}
	}
	return nil, 0
}

// shortestTile returns the least length that leaves each product enough rows to repay reading its other operand.
func (n *nest) shortestTile(d *dimension, target plan.Target) int {
	shortest, fewestRows := 1, 3*target.Lanes/2
	for i, k := range n.kernels {
		if k.Kind != loop.MatMul {
			continue
		}
		if n.sums(d, i) { // each tile reads and writes the whole result
			shortest = max(shortest, 4*target.Lanes)
		}
		sum := k.Values[slices.IndexFunc(k.Values, func(v *loop.Value) bool { return v.Form == loop.Reduce })]
		c := loop.NewContraction(k, sum)
		for _, reused := range []loop.AxisSet{c.M, c.N} {
			if reused.Has(d.axes[i].axis) {
				others := k.PointsIn(reused) / d.length
				shortest = max(shortest, (fewestRows+others-1)/others)
			}
		}
	}
	return shortest
}

// evenLength returns a divisor of whole that is near length, if there is one, so that no tile is left over.
func evenLength(whole, length int) int {
	length = min(length, whole/2)
	for apart := 0; apart <= min(length/3, 1<<10); apart++ {
		for _, near := range []int{length + apart, length - apart} {
			if whole%near == 0 {
				return near
			}
		}
	}
	return length
}

// gain weighs the bytes of local buffers that stay out of memory against those of other operands that are read again.
func (n *nest) gain(wholeLocalBytes int, target plan.Target) float64 {
	tiles := array.Count(n.counts)
	if len(n.summed) > 0 && 4*array.Count(n.counts[:n.parallel]) < fewestTiles(target) ||
		4*tiles < 3*fewestTiles(target) { // evenLength may make them a third longer
		return 0
	}
	// cost is that of a byte from the cache that holds so many, where one from memory costs 1.
	cost := func(bytes int) float64 {
		switch {
		case bytes <= 4*target.Cached:
			return 0.05
		case bytes <= 32*target.Cached:
			return 0.4
		}
		return 0.9
	}
	read := make([]int, len(n.operands))
	for _, k := range n.kernels {
		for _, v := range k.Values {
			if v.Form == loop.Load {
				read[v.Buffer] = int(min(int64(read[v.Buffer])+k.Bytes(v), int64(n.operands[v.Buffer].Bytes())))
			}
		}
	}
	reread, rereadBytes := 0.0, 0
	for i, o := range n.operands {
		distinct := 1
		for level, move := range o.moves {
			if move != 0 {
				distinct *= n.counts[level]
			}
		}
		if !o.local && distinct < tiles {
			reread, rereadBytes = reread+float64(tiles-distinct)*float64(read[i]), rereadBytes+read[i]
		}
	}
	saved := 2 * (1 - cost(n.localBytes()))
	if wholeLocalBytes > 256*target.Cached { // so much memory is worth some time
		saved += 16
	}
	return saved*float64(wholeLocalBytes) - reread*cost(rereadBytes)
}

// asSteps returns what replaces the merged steps.
func (t *tiling) asSteps(members []*plan.Step) (all []*plan.Step) {
	if len(t.apart.kernels) > 0 {
		s := t.apart.step()
		s.Nodes, s.Why = []*ir.Node{s.Buffers[len(s.Buffers)-1].Node}, []string{whyApart}
		all = append(all, s)
	}
	for _, n := range t.nests {
		s := n.step()
		for _, member := range members {
			s.Nodes, s.Phases = append(s.Nodes, member.Nodes...), append(s.Phases, member.Phases...)
		}
		slices.SortFunc(s.Nodes, func(a, b *ir.Node) int { return a.ID - b.ID })
		s.Nodes, s.Why = slices.Compact(s.Nodes), append([]string{whyTiled}, members[len(members)-1].Why...)
		all = append(all, s)
	}
	return all
}

func (n *nest) step() *plan.Step {
	s, moves := &plan.Step{Kernels: slices.Clone(n.kernels)}, make([][]int, len(n.operands))
	for i, o := range n.operands {
		if o.local {
			o.Buffer = &plan.Buffer{Home: plan.Scratch, Type: o.Type, Layout: array.RowMajor([]int{o.size}), Node: o.Node}
		}
		s.Buffers, moves[i] = append(s.Buffers, o.Buffer), o.moves
	}
	for i := range n.summed {
		s.Kernels[i] = accumulating(s.Kernels[i])
	}
	if n.counts != nil {
		s.Tiling = &plan.Tiling{Counts: n.counts, Parallel: n.parallel, Moves: moves}
	}
	loops.ChooseFor(s) // a cut may have left axes that merge, or others innermost
	return s
}

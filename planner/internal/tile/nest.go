package tile

import (
	"maps"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/tensor"
)

// A nest is kernels that run one after another, inside loops over tiles. It starts with no such loop, and each cut
// adds one. A nest does not change once it is made.
type nest struct {
	// kernels are for one tile. Their Buffer fields are places in operands.
	kernels  []*loop.Kernel
	operands []operand
	counts   []int
	// summed marks the kernels whose depth has been cut. Only the first parallel loops are outside all such cuts.
	summed   map[int]bool
	parallel int
}

// An operand is a buffer, and how far its addresses move from one tile to the next in each of the nest's loops.
type operand struct {
	*plan.Buffer
	moves []int
	// shared says that the nest both writes and reads the buffer, and local that no other step touches it.
	shared, local bool
	// size is the buffer's elements, or a tile's if it is local.
	size int
}

func (t *tiler) newNest(members []int) *nest {
	n := &nest{}
	for _, id := range members {
		s := t.steps[id]
		n.add(s.Kernels, func(i int) *plan.Buffer { return s.Buffers[i] })
	}
	outside := func(user int) bool { return !slices.Contains(members, user) }
	read, written := make([]bool, len(n.operands)), make([]bool, len(n.operands))
	for _, k := range n.kernels {
		for _, v := range k.Values {
			switch v.Form {
			case loop.Load:
				read[v.Buffer] = true
			case loop.Store:
				written[v.Buffer] = true
			}
		}
	}
	for i := range n.operands {
		o := &n.operands[i]
		o.shared = read[i] && written[i]
		o.local = o.shared && o.Home == plan.Temporary && !slices.ContainsFunc(t.users[o.Buffer], outside)
	}
	return n
}

// withoutStrays parts the kernels that touch a shared buffer from the others.
func (n *nest) withoutStrays() (linked *nest, strays []*loop.Kernel) {
	linked = &nest{operands: n.operands}
	for _, k := range n.kernels {
		if slices.ContainsFunc(k.Values, func(v *loop.Value) bool { return isAccess(v) && n.operands[v.Buffer].shared }) {
			linked.kernels = append(linked.kernels, k)
		} else {
			strays = append(strays, k)
		}
	}
	return linked, strays
}

// add appends kernels to a nest that has not been cut. buffer gives what their Buffer fields stand for.
func (n *nest) add(kernels []*loop.Kernel, buffer func(int) *plan.Buffer) {
	for _, k := range kernels {
		n.kernels = append(n.kernels, k.Rewrite(k.Axes, func(v *loop.Value) {
			if isAccess(v) {
				v.Buffer = n.place(buffer(v.Buffer))
			}
		}))
	}
}

// place returns where a buffer is among the operands of a nest that has not been cut, and adds it if it is new.
func (n *nest) place(b *plan.Buffer) int {
	if i := slices.IndexFunc(n.operands, func(o operand) bool { return o.Buffer == b }); i >= 0 {
		return i
	}
	n.operands = append(n.operands, operand{Buffer: b, size: b.Len()})
	return len(n.operands) - 1
}

// A dimension is a coordinate that all of a nest's kernels have, and that every shared buffer is laid out along.
type dimension struct {
	length int
	// axes is by kernel, and strides by shared operand.
	axes    []axisPart
	strides map[int]int
}

// An axisPart is a dimension's place in a kernel: one step along it is so many along an axis.
// The zero axisPart is none.
type axisPart struct{ axis, steps int }

// dimension returns the one that has a stride and a length in a shared operand, or nil if there is none.
func (n *nest) dimension(operand, stride, length int) *dimension {
	d := &dimension{length, make([]axisPart, len(n.kernels)), map[int]int{operand: stride}}
	for grew := true; grew; {
		grew = false
		for i, k := range n.kernels {
			if d.axes[i].steps > 0 {
				continue
			}
			for _, v := range k.Values {
				if stride, known := d.strides[v.Buffer]; known && isAccess(v) {
					if d.axes[i] = partWithStride(k, v, stride, length); d.axes[i].steps == 0 || !n.follow(d, i) {
						return nil
					}
					grew = true
					break
				}
			}
		}
	}
	if slices.Contains(d.axes, axisPart{}) {
		return nil
	}
	return d
}

func isAccess(v *loop.Value) bool { return v.Form == loop.Load || v.Form == loop.Store }

// partWithStride finds the part of an axis that may be cut, along which an access has a stride, for so many steps.
func partWithStride(k *loop.Kernel, v *loop.Value, stride, length int) axisPart {
	for axis, a := range k.Axes {
		own, mayCut := v.At.Strides[axis], a.Level == loop.Outer || isBareProduct(k)
		if mayCut && own > 0 && stride%own == 0 && own*a.Len%(stride*length) == 0 {
			return axisPart{axis, stride / own}
		}
	}
	return axisPart{}
}

// follow learns the dimension's strides in the shared operands of a kernel, and reports whether each of its accesses
// to them keeps to its own place along the dimension.
func (n *nest) follow(d *dimension, kernel int) bool {
	k, part := n.kernels[kernel], d.axes[kernel]
	for _, v := range k.Values {
		if !isAccess(v) || !n.operands[v.Buffer].shared {
			continue
		}
		stride, o := v.At.Strides[part.axis]*part.steps, n.operands[v.Buffer]
		if known, ok := d.strides[v.Buffer]; ok && known != stride || stride <= 0 || v.Gathers != nil || !o.Dense() || o.size%(stride*d.length) != 0 {
			return false
		}
		d.strides[v.Buffer] = stride
		// The rest of the address must have the coordinate 0, for all its points.
		rest := split(k, v, part, d.length).Without(part.axis + 1)
		coordinate, ok := rest.Compose(affine.Map{Dims: []int{o.size / stride / d.length, d.length, stride}, Strides: []int{0, 1, 0}})
		if _, highest := coordinate.Reach(); !ok || highest != 0 {
			return false
		}
	}
	return true
}

// split returns an address with a kernel's axis in three: before a dimension, the dimension, and after it.
func split(k *loop.Kernel, v *loop.Value, part axisPart, length int) affine.Map {
	m := affine.Map{Dims: make([]int, len(k.Axes)), Strides: v.At.Strides, Offset: v.At.Offset}
	for axis, a := range k.Axes {
		m.Dims[axis] = a.Len
	}
	return m.Split(part.axis, part.steps).Split(part.axis, length)
}

// cut returns the nest with one more loop, over count tiles of a length along a dimension, from start.
// It returns nil if an address cannot follow the tiles.
func (n *nest) cut(d *dimension, start, length, count int) *nest {
	c := &cutter{from: n, to: &nest{counts: append(slices.Clone(n.counts), count)}, dimension: d, length: length, places: map[placeKey]int{}}
	c.to.summed, c.to.parallel = map[int]bool{}, n.parallel
	maps.Copy(c.to.summed, n.summed)
	for i, k := range n.kernels {
		if n.sums(d, i) {
			c.to.summed[i], c.failed = true, c.failed || length == 1
		}
		part := d.axes[i]
		sliced := func(v *loop.Value) affine.Map {
			return split(k, v, part, d.length).Slice(part.axis+1, start, length, 1)
		}
		dims := sliced(&loop.Value{At: loop.Address{Strides: make([]int, len(k.Axes))}}).Dims
		var axes []loop.Axis
		var trivial []int
		for axis, length := range dims {
			if level := k.Axes[max(axis-2, min(axis, part.axis))].Level; length > 1 {
				axes = append(axes, loop.Axis{Len: length, Level: level})
			} else {
				trivial = append(trivial, axis)
			}
		}
		indexMoves := map[int]int{}
		tile := k.Rewrite(axes, func(v *loop.Value) {
			if v.At.Strides == nil {
				return
			}
			at, stride := sliced(v), v.At.Strides[part.axis]*part.steps
			if v.Form == loop.Index {
				indexMoves[v.ID] = stride * length
			} else {
				at = c.moved(v, at, stride, start)
			}
			at = at.Without(trivial...)
			v.At = loop.Address{Offset: at.Offset, Strides: at.Strides}
		})
		c.to.kernels = append(c.to.kernels, c.to.withOrigins(tile, indexMoves))
	}
	if c.failed || slices.ContainsFunc(c.to.operands, c.to.leavesBuffer) {
		return nil
	}
	if len(c.to.summed) == 0 {
		c.to.parallel++
	}
	return c.to
}

// leavesBuffer reports whether some tile would count an operand's addresses from outside its memory, as when a view
// walks it backwards. Kernels hold that origin as a pointer, which Go allows only inside an allocation.
func (n *nest) leavesBuffer(o operand) bool {
	first, last := affine.Map{Dims: n.counts, Strides: o.moves}.Reach()
	low, high := o.Reach()
	return first < low || last > high
}

// A cutter gives the accesses of a cut nest their operands. A buffer has one for each way that it moves.
type cutter struct {
	from, to  *nest
	dimension *dimension
	length    int
	places    map[placeKey]int
	failed    bool
}

type placeKey struct{ operand, move int }

// moved points v at its operand in the new nest, and returns its address there.
func (c *cutter) moved(v *loop.Value, at affine.Map, stride, start int) affine.Map {
	o, move := c.from.operands[v.Buffer], stride*c.length
	if o.local { // every tile takes the same memory, which has no room for the others
		whole := c.dimension.length
		at.Offset -= start * stride
		packed, ok := at.Compose(affine.Map{Dims: []int{o.size / stride / whole, whole * stride}, Strides: []int{move, 1}})
		packed, fits := packed.Reshape(at.Dims)
		if c.failed = c.failed || !ok || !fits; !c.failed {
			at = packed
		}
		o.size, move = o.size/whole*c.length, 0
	}
	key := placeKey{v.Buffer, move}
	if _, seen := c.places[key]; !seen {
		o.moves = append(slices.Clone(o.moves), move)
		c.places[key], c.to.operands = len(c.to.operands), append(c.to.operands, o)
	}
	v.Buffer = c.places[key]
	return at
}

// withOrigins returns k with each Index counted from its tile's origin, as a causal mask's and a dropout's must be.
// moves says, by value, how far that is from one tile to the next. The kernel loads it from a table.
func (n *nest) withOrigins(k *loop.Kernel, moves map[int]int) *loop.Kernel {
	out, copies := &loop.Kernel{Axes: k.Axes, Kind: k.Kind}, make([]*loop.Value, len(k.Values))
	for id, v := range k.Values {
		twin := *v
		twin.Args = slices.Clone(v.Args)
		for i, arg := range v.Args {
			twin.Args[i] = copies[arg.ID]
		}
		if copies[id] = out.Add(&twin); moves[id] != 0 {
			origin := out.Add(&loop.Value{
				Form: loop.Load, Type: tensor.Int64, Buffer: n.addOrigins(moves[id]), At: loop.Address{Strides: make([]int, len(k.Axes))},
			})
			copies[id] = out.Add(&loop.Value{Form: loop.Apply, Op: ir.Add, Type: tensor.Int64, Args: []*loop.Value{&twin, origin}})
		}
	}
	return out
}

// addOrigins adds a constant that holds 0, move, 2*move... for the tiles of the innermost loop, and returns its place.
func (n *nest) addOrigins(move int) int {
	level := len(n.counts) - 1
	origins := make([]int64, n.counts[level])
	for tile := range origins {
		origins[tile] = int64(tile * move)
	}
	b := &plan.Buffer{Home: plan.Constant, Type: tensor.Int64, Value: tensor.Of(origins), Node: n.operands[0].Node}
	b.Dims, b.Strides = []int{len(origins)}, []int{1}
	n.operands = append(n.operands, operand{Buffer: b, moves: append(make([]int, level), 1), size: len(origins)})
	return len(n.operands) - 1
}

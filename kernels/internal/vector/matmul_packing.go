package vector

import (
	"math/bits"
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/grid"
)

// wantsFactorPacked reports whether a load of a product repays packing.
func (c *compiler) wantsFactorPacked(k *loop.Kernel, v *loop.Value) bool {
	strides, last := v.At.Strides, len(k.Axes)-1
	switch {
	case c.unpacked || !v.Varies.Has(last):
		return false
	case v.Varies.Has(c.lane) && !v.Varies.Has(c.row):
		// Columns are worth packing if they are strided, or far apart and read many times.
		blocks := grid.CeilDiv(k.Axes[c.row].Len, c.rows)
		return blocks > 1 && strides[c.lane] != 1 || blocks > 3 && abs(strides[last])*v.Type.Size() > 4*cacheLine
	case !v.Varies.Has(c.lane) && c.row < len(c.tile):
		return c.conflictsInCache(k, v)
	}
	return false
}

// packedPrologues marks the computed operands of a contraction that are worth computing once, into a pack, and
// apart from those the values that they are computed from, which the loop itself then has no use for.
func (c *compiler) packedPrologues(k *loop.Kernel) (factors, inputs []bool) {
	factors, inputs = make([]bool, len(k.Values)), make([]bool, len(k.Values))
	if k.Contraction == nil || k.Vectors != loop.Across || c.row < 0 {
		return factors, inputs
	}
	for _, v := range k.Values[k.Contraction.Sum].Args[0].Args {
		if v.Form == loop.Apply && v.Level == loop.Inner && c.packBytes(k, v) <= maxPackBytes {
			// Columns that few rows read are computed in registers, but a row is computed for each vector of columns.
			rereadColumns := !v.Varies.Has(c.row) && !c.unpacked && k.Axes[c.row].Len > c.rows
			factors[v.ID] = rereadColumns || !v.Varies.Has(c.lane)
		}
	}
	needed := make([]bool, len(k.Values))
	for _, v := range slices.Backward(k.Values) {
		needed[v.ID] = needed[v.ID] || v.IsEffect()
		inputs[v.ID] = !needed[v.ID]
		for _, arg := range v.Args {
			needed[arg.ID] = needed[arg.ID] || needed[v.ID] && !factors[v.ID]
		}
	}
	return factors, inputs
}

// layOutFactor orders the fastest axes of a product's pack: columns go in panels as wide as the register block.
func (c *compiler) layOutFactor(k *loop.Kernel, s *pack) {
	if !s.varies.Has(c.lane) {
		s.purpose, s.lane = "pack rows", c.row
		if last := bits.Len64(uint64(s.varies)) - 1; !s.varies.Has(c.row) || last == len(k.Axes)-1 && s.from.At.Strides[last] == 1 {
			s.lane = last
		}
		s.lay(s.lane, c.length(k, s.lane))
		return
	}
	s.purpose = "pack columns in panels"
	width := c.vectors * c.isa.Lanes()
	s.lay(c.lane, width)
	c.layDownTo(k, s, c.lane)
	s.panel = s.bytes / s.dtype.Size()
	s.bytes *= grid.CeilDiv(c.tile[c.lane], width)
}

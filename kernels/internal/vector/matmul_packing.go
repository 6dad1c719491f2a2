package vector

import (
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

// layOutFactor orders the fastest axes of a product's pack: columns go in panels as wide as the register block.
func (c *compiler) layOutFactor(k *loop.Kernel, s *pack) {
	if !s.varies.Has(c.lane) {
		s.purpose, s.lane = "pack rows", c.row
		s.lay(c.row, c.tile[c.row])
		return
	}
	s.purpose = "pack columns in panels"
	width := c.vectors * c.isa.Lanes()
	s.lay(c.lane, width)
	c.layDownTo(k, s, c.lane)
	s.panel = s.bytes / s.dtype.Size()
	s.bytes *= grid.CeilDiv(c.tile[c.lane], width)
}

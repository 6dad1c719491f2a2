package lower

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/layout"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// chooseFilter returns the filter that computes a convolution quickest, or nil if none beats the plain sum.
func (l *lowering) chooseFilter(x, kernel operand, slides []slide) (best *filter) {
	irregular := func(s slide) bool { return s.taps != filterTaps || s.stride != 1 || s.dilation != 1 || s.phases != 1 }
	if !l.target.Winograd || x.value.Type != tensor.Float32 || kernel.Dims[0] != 1 || len(slides) > 2 || slices.ContainsFunc(slides, irregular) {
		return nil
	}
	// Costs are in the time of one multiplication. Reading the weights overlaps with multiplying, but not wholly.
	const (
		perTransformed = 28  // each element of a transformed tile: computed, written and read back
		perSpilled     = 75  // the same where the tiles together outgrow the last cache
		perWeight      = 30  // each weight, read from memory
		perNewWeight   = 100 // each weight that is transformed on every run
	)
	// A filter multiplies the weights' memory by up to four, which a few tiles do not justify.
	const fewestTiles = 40
	out, in := float64(kernel.Dims[1]), float64(kernel.Dims[2])
	tilesOf := func(outputs int) float64 {
		tiles := float64(x.Dims[0])
		for _, s := range slides {
			tiles *= float64(ceilDiv(s.windows, outputs))
		}
		return tiles
	}
	cost := func(outputs, points int, perElement, perWeightMade float64) float64 {
		tiles, matrices := tilesOf(outputs), math.Pow(float64(points), float64(len(slides)))
		product := max(tiles, perWeight) + min(tiles, perWeight)/3 + perWeightMade
		elements := matrices * tiles * (in + out)
		// The tile pass keeps them in the cache if it can cut the batch or the first axis, and the weights stay there too.
		banded := 4*matrices*in*out <= float64(4*l.target.Cached) && (x.Dims[0] >= 16 || slides[0].windows%outputs == 0)
		if perElement > 0 && 4*elements > float64(32*l.target.Cached) && !banded {
			perElement = perSpilled
		}
		return matrices*product*in*out + perElement*elements
	}
	least, made := cost(1, filterTaps, 0, 0), float64(perNewWeight)
	if l.facts.Of(kernel.value).Constant {
		made = 0
	}
	for _, f := range filters {
		if c := cost(f.outputs, f.points(), perTransformed, made); c < least && tilesOf(f.outputs) >= fewestTiles {
			best, least = f, c
		}
	}
	return best
}

// winograd is convolve by a filter, after Lavin and Gray's "Fast Algorithms for Convolutional Neural Networks".
// It transforms tiles of the image and the kernel, multiplies a matrix for each point of a tile, and transforms back.
func (l *lowering) winograd(f *filter, x, kernel operand, slides []slide) *tir.Value {
	batch, out, spatial := x.Dims[0], kernel.Dims[1], len(slides)
	tiles, dims := slices.Clone(slides), []int{batch}
	for i, s := range slides {
		tiles[i].windows, tiles[i].taps, tiles[i].stride = ceilDiv(s.windows, f.outputs), f.points(), f.outputs
		reach := s.start + tiles[i].windows*f.outputs + filterTaps - 1
		x, dims = l.zeroPadded(x, 2+i, 0, max(reach-x.Dims[2+i], 0), layout.ChannelsLast), append(dims, s.windows)
	}
	image := x.through(overImage(layout.ChannelsLast.Walk(x.Map), tiles))
	weights := kernel.through(overKernel(kernel.Axes(slices.Concat([]int{2, 1}, axes(3, 3+spatial))...), 1, oneWindow(slides)))
	defer func() { l.Phase = "" }()
	l.Phase = "Winograd 1/3: input transform"
	a := l.stacked(l.transform(image, spatial, f.image))
	l.Phase = "Winograd: kernel transform"
	b := l.stacked(l.transform(weights, spatial, f.kernel))

	l.Phase = "Winograd 2/3: products"
	points, in := a.Dims[0], kernel.Dims[2]
	count := a.Dims[1] / in
	sums := l.contractPacked(product{
		a:    a.through(affine.Dense([]int{points, count, in}).Insert(2, out, 0)),
		b:    b.through(affine.Dense([]int{points, in, out}).Move(2, 1).Insert(1, count, 0)),
		rank: 3,
	})
	sumDims := slices.Concat(slices.Repeat([]int{f.points()}, spatial), []int{batch})
	for _, t := range tiles {
		sumDims = append(sumDims, t.windows)
	}
	sumDims = append(sumDims, out)
	byTile := affine.Dense(sumDims).Axes(append(axes(spatial, len(sumDims)), axes(0, spatial)...)...)
	l.Phase = "Winograd 3/3: output transform"
	return l.untile(f, operand{value: sums, Map: byTile}, append(dims, out))
}

func oneWindow(slides []slide) []slide {
	slides = slices.Clone(slides)
	for i := range slides {
		slides[i].windows = 1
	}
	return slides
}

// transform applies a filter's transform along each of the last axes of x, which has so many of them.
// It returns a value for each point of the result along those axes, in row-major order.
func (l *lowering) transform(x operand, count int, along transform) []*tir.Value {
	if count == 0 {
		return []*tir.Value{l.flat(x)}
	}
	axis := len(x.Dims) - count
	var columns [][]*tir.Value
	for i := range x.Dims[axis] {
		for j, v := range l.transform(x.through(x.Slice(axis, i, 1, 1).Without(axis)), count-1, along) {
			if i == 0 {
				columns = append(columns, nil)
			}
			columns[j] = append(columns[j], v)
		}
	}
	var results []*tir.Value
	for j, column := range columns {
		transformed := along(arithmetic{l.Builder}, column)
		if j == 0 {
			results = make([]*tir.Value, len(transformed)*len(columns))
		}
		for i, v := range transformed {
			results[i*len(columns)+j] = v
		}
	}
	return results
}

// stacked returns values of one size as the rows of a matrix.
func (l *lowering) stacked(rows []*tir.Value) operand {
	whole := affine.Dense([]int{len(rows), rows[0].Size})
	parts := make([]part, len(rows))
	for i, v := range rows {
		parts[i] = part{value: v, place: whole.Slice(0, i, 1, 1)}
	}
	return dense(l.concat(whole.Dims, parts), whole.Dims)
}

// untile transforms the sums [N, tiles..., channels, points...] back into an image [N, spatial..., channels].
// The last tile along an axis may overhang, so those tiles are transformed apart, for the outputs that exist.
func (l *lowering) untile(f *filter, sums operand, dims []int) *tir.Value {
	type run struct{ first, tiles, outputs int }
	spatial, regions := len(dims)-2, [][]run{nil}
	for _, length := range dims[1 : 1+spatial] {
		runs := []run{{0, length / f.outputs, f.outputs}, {length / f.outputs, 1, length % f.outputs}}
		regions = extended(regions, slices.DeleteFunc(runs, func(r run) bool { return r.tiles*r.outputs == 0 }))
	}
	var parts []part
	for _, region := range regions {
		from := sums.Map
		for i, r := range region {
			from = from.Slice(1+i, r.first, r.tiles, 1)
		}
		for point, v := range l.transform(sums.through(from), spatial, f.output) {
			place, exists := affine.Dense(dims), true
			for i, r := range slices.Backward(region) {
				place, exists = place.Slice(1+i, r.first*f.outputs+point%f.outputs, r.tiles, f.outputs), exists && point%f.outputs < r.outputs
				point /= f.outputs
			}
			if exists {
				parts = append(parts, part{value: v, place: place})
			}
		}
	}
	return l.concat(dims, parts)
}

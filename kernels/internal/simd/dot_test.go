package simd

import (
	"math/rand/v2"

	"github.com/tadpole/tadpole/tensor"
)

// dotSuite takes half of its bytes from the extremes, whose pairs of products overflow 16 bits.
func dotSuite(r *rig) {
	const t = tensor.Int32
	lanes, random := r.isa.Lanes(), rand.New(rand.NewPCG(1, 2))
	draw := func() []byte {
		bytes := make([]byte, 4*lanes)
		for i := range bytes {
			bytes[i] = [...]byte{0x7F, 0x80, 0xFF, byte(random.Int()), byte(random.Int()), byte(random.Int())}[random.IntN(6)]
		}
		return bytes
	}
	dot := func(x, y []byte) (sum int32) {
		for i := range 4 {
			factor := int32(x[i])
			if r.isa.ByteFactor() == tensor.Int8 {
				factor = int32(int8(x[i]))
			}
			sum += factor * int32(int8(y[i]))
		}
		return sum
	}
	for _, n := range r.counts() {
		r.kernel(func(b *Builder) {
			x, y, sum := arg(b, 0), b.Load(t, arg(b, 1), n), arg(b, 2)
			b.Store(b.DotBytes(b.Broadcast(t, x), y, b.DotBytes(b.Load(t, x, n), y, b.Load(t, sum, n))), sum, n)
		}, func(call caller) {
			for range 200 {
				x, y, start := draw(), draw(), draw()
				sums := append([]byte(nil), start...)
				call(x, y, sums)
				for i := range n {
					want := int32(element(t, start, i)) + dot(x[4*i:], y[4*i:]) + dot(x, y[4*i:])
					if got := int32(element(t, sums, i)); got != want {
						r.Fatalf("lane %d of %v and %v gives %d, want %d", i, x, y, got, want)
					}
				}
			}
		})
	}
}

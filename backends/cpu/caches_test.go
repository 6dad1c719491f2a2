package cpu_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/tensor"
)

// With caches of a few lines, the suite's tensors are prefetched, reduced in tiles and streamed through write buffers.
var tinyCaches = cpujob.Tuning{L1: 2048, L2: 256, Stream: 1, WriteBuffer: 200, Call: 512}

// With these, nothing is.
var hugeCaches = cpujob.Tuning{L1: 1 << 20, L2: 1 << 28, Stream: math.MaxInt64, WriteBuffer: 1 << 20, Call: math.MaxInt64}

// Twins must agree bit for bit, so this also shows that results do not depend on the tuning.
func TestSuiteBeyondTheCaches(t *testing.T) {
	for _, emitter := range kernels.Emitters() {
		if emitter == cpujob.Portable {
			continue
		}
		t.Run(string(emitter), func(t *testing.T) {
			o := suite.Options{
				OpChecks: 500, DAGChecks: 200, MaxElements: 50_000, Seed: 1, DTypes: []tensor.DType{}, SkipLongSum: true,
				Twins: []*backends.Device{
					cpu.NewTunedDevice(3, emitter, tinyCaches), suite.FencedTuned(emitter, tinyCaches),
					cpu.NewDevice(1, emitter), cpu.NewTunedDevice(1, emitter, hugeCaches),
				},
			}
			if testing.Short() {
				o.OpChecks, o.DAGChecks = 50, 25
			}
			suite.Run(t, cpu.NewTunedDevice(1, emitter, tinyCaches), o)
		})
	}
}

func TestATotalThatAllLanesShareOutlastsAnInnerTile(t *testing.T) {
	for _, emitter := range kernels.Emitters() {
		c := sample.New()
		ones := c.Feed(tensor.Of([]float32{1}))
		c.Fetch(ones.BroadcastTo(9, 32).MatMul(c.Feed(tensor.Of(slices.Repeat([]float32{1}, 32*32), 32, 32))).Sum(1))
		if err := suite.Check(c, cpu.NewTunedDevice(1, emitter, tinyCaches)); err != nil {
			t.Error(err)
		}
	}
}

// A gather from a large table reads later indices to prefetch by. The fenced device faults if it reads past their end.
func TestAGatherPrefetchesWithinItsIndices(t *testing.T) {
	for _, emitter := range kernels.Emitters() {
		for _, length := range []int{257, 272, 1003} {
			c, order := sample.New(), rand.New(rand.NewPCG(1, 2)).Perm(length)
			indices := c.Feed(tensor.Of(order))
			c.Fetch(c.Feed(tensor.Of(order)).Take(indices, 0), c.Feed(tensor.Of(slices.Repeat(order, 3), 3, length)).Take(indices, 1))
			if err := suite.Check(c, suite.FencedTuned(emitter, tinyCaches)); err != nil {
				t.Errorf("%s, %d indices: %v", emitter, length, err)
			}
		}
	}
}

func TestLargeShuffleInFOrder(t *testing.T) {
	const rows, columns = 16411, 65
	values := make([]float32, rows*columns)
	for i := range values {
		values[i] = float32(i)
	}
	c := sample.New()
	order := c.Feed(tensor.Of(rand.New(rand.NewPCG(1, 2)).Perm(rows)))
	c.Fetch(c.Feed(tensor.Of(values, columns, rows)).Transpose().Shuffle(order))
	if err := suite.Check(c, cpu.New(nil)); err != nil {
		t.Fatal(err)
	}
}

package cpu_test

import (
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

func shrinkCaches(t *testing.T) {
	usual := cpujob.Tuning
	t.Cleanup(func() { cpujob.Tuning = usual })
	cpujob.Tuning = cpujob.Thresholds{Near: 128, Stream: 1, Outbox: 200, Call: 512}
}

// With caches of a few lines, the suite's tensors are prefetched, read in slabs and streamed through outboxes.
func TestSuiteBeyondTheCaches(t *testing.T) {
	shrinkCaches(t)
	for _, emitter := range kernels.Emitters() {
		if emitter == cpujob.Portable {
			continue
		}
		t.Run(string(emitter), func(t *testing.T) {
			o := suite.Options{
				OpChecks: 500, DAGChecks: 200, MaxElements: 50_000, Seed: 1, DTypes: []tensor.DType{}, SkipLongSum: true,
				Twins: []*backends.Device{cpu.NewDevice(3, emitter), suite.Fenced(emitter)},
			}
			if testing.Short() {
				o.OpChecks, o.DAGChecks = 50, 25
			}
			suite.Run(t, cpu.NewDevice(1, emitter), o)
		})
	}
}

func TestATotalThatAllLanesShareOutlastsASlab(t *testing.T) {
	shrinkCaches(t)
	for _, emitter := range kernels.Emitters() {
		c := sample.New()
		ones := c.Feed(tensor.Of([]float32{1}))
		c.Fetch(ones.BroadcastTo(9, 32).MatMul(c.Feed(tensor.Of(slices.Repeat([]float32{1}, 32*32), 32, 32))).Sum(1))
		if err := suite.Check(c, cpu.NewDevice(1, emitter)); err != nil {
			t.Error(err)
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

package cpu_test

import (
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/tensor"
)

func TestSuite(t *testing.T) {
	for seed, emitter := range kernels.Emitters() {
		t.Run(string(emitter), func(t *testing.T) {
			o := suite.Options{
				SplitTable:  emitter != cpujob.Portable,
				Twins:       []*backends.Device{cpu.NewDevice(2, emitter), cpu.NewDevice(7, emitter), suite.Fenced(emitter)},
				MaxElements: 150_000,
				Seed:        seed,
			}
			if testing.Short() {
				o.OpChecks, o.DAGChecks = 100, 50
			} else {
				o.LargeChecks, o.FarChecks, o.EveryRule = 5, 100, true
			}
			suite.Run(t, cpu.NewDevice(1, emitter), o)
		})
	}
}

// Few random graphs have a TAD long enough to be split, so here all but the shortest are, some of them repeatedly.
func TestSuiteWithShortBlocks(t *testing.T) {
	o := suite.Options{
		OpChecks: 500, DAGChecks: 300, ViewChecks: 500, MaxElements: 3000, Seed: 7, DTypes: []tensor.DType{}, SkipLongSum: true,
	}
	if testing.Short() {
		o.OpChecks, o.DAGChecks, o.ViewChecks = 50, 25, 50
	}
	suite.Run(t, suite.FencedFor(kernels.Emitters()[0], suite.Eager()), o)
}

package scheduler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// peaks holds what has been measured, by the device's name, which tells its emitter and its workers.
var peaks = struct {
	sync.Mutex
	byDevice map[string]plan.Peak
}{byDevice: map[string]plan.Peak{}}

// peakMeter returns a plan.Profile's Peak, which outlives the runtime.
func (e *engine) peakMeter() func() (plan.Peak, error) {
	o := &Options{Device: (*backends.Device)(box.New(e.device)), MemoryLimit: e.limit}
	side := 768 // of matrices that fit the caches
	if e.target.GPU {
		side = 4096
	}
	return func() (plan.Peak, error) {
		peaks.Lock()
		defer peaks.Unlock()
		peak, known := peaks.byDevice[o.Device.String()]
		if known {
			return peak, nil
		}
		const rows, columns = 1 << 12, 1 << 14 // 256 MiB, more than most caches hold
		product, productErr := quickestRun(o, side, side, func(x *graph.Node) *graph.Node { return x.MatMul(x) })
		sum, sumErr := quickestRun(o, rows, columns, func(x *graph.Node) *graph.Node { return x.Sum(1) })
		if err := errors.Join(productErr, sumErr); err != nil {
			return peak, err
		}
		peak = plan.Peak{GFlopPerS: 2 * float64(side) * float64(side*side) / float64(product), GBPerS: 4 * rows * columns / float64(sum)}
		peaks.byDevice[o.Device.String()] = peak
		return peak, nil
	}
}

// quickestRun times a function of a matrix. Both it and the result are variables, so that nothing leaves the device.
func quickestRun(o *Options, rows, columns int, f func(*graph.Node) *graph.Node) (quickest time.Duration, err error) {
	const fewestRuns, budget = 2, 100 * time.Millisecond
	g := graph.New()
	y := f(g.Var("x", g.Ones(tensor.Float32, rows, columns)))
	rt := New(g, o)
	defer func() { err = errors.Join(err, rt.Close()) }()
	program, err := rt.Compile(graph.Func{Updates: []graph.Update{graph.Assign(g.Var("y", g.Zeros(tensor.Float32, y.Shape())), y)}})
	if err != nil {
		return 0, err
	}
	for runs, spent := 0, time.Duration(0); runs < fewestRuns || spent < budget; runs++ {
		start := time.Now()
		if err := program.Run(context.Background()); err != nil {
			return 0, err
		}
		elapsed := max(time.Since(start), time.Microsecond)
		if runs == 0 { // which also plans, and fills the matrix
			quickest = elapsed
			continue
		}
		quickest, spent = min(quickest, elapsed), spent+elapsed
	}
	return quickest, nil
}

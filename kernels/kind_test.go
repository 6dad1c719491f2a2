package kernels_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/tensor"
)

// An overruler is a device that changes the planner's decisions for a plan's last kernel before it compiles that.
type overruler struct {
	device.Device
	device.Session
	overrule func(*loop.Kernel)
	source   string
}

func (o *overruler) Open() (_ device.Session, err error) {
	o.Session, err = o.Device.Open()
	return o, err
}

func (o *overruler) Load(ctx context.Context, p *plan.Plan, order device.Order) (device.Executable, error) {
	last := p.Steps[len(p.Steps)-1]
	o.overrule(last.Kernels[0])
	executable, err := o.Session.Load(ctx, p, order)
	if err == nil {
		o.source = last.Placement.Source()
	}
	return executable, err
}

// A feeder returns a new input of that shape.
type feeder func(dims ...int) *graph.Node

// checkedSource holds a graph's results to the naive evaluator, and returns the code that made them.
func checkedSource(t *testing.T, emitter cpujob.Emitter, build func(feeder) *graph.Node, overrule func(*loop.Kernel)) string {
	c := sample.New()
	c.Fetch(build(func(dims ...int) *graph.Node {
		size := 1
		for _, length := range dims {
			size *= length
		}
		values := make([]float32, size)
		for i := range values {
			values[i] = float32((i*37+len(c.Given))%101 - 50)
		}
		return c.Feed(tensor.Of(values)).Reshape(dims)
	}))
	o := &overruler{Device: *box.Open((*box.Box[device.Device])(suite.Fenced(emitter))), overrule: overrule}
	if err := suite.Check(c, (*backends.Device)(box.New[device.Device](o))); err != nil {
		t.Fatal(err)
	}
	return o.source
}

// rows returns x[:2, :2, ..., :3] of so many axes: short rows, none of whose axes merge.
func rows(x feeder, rank int) *graph.Node {
	n := x([]int{3, 3, 3, 9, 4}[5-rank:]...)
	for axis, length := range []int{2, 2, 2, 8, 3}[5-rank:] {
		n = n.Slice(axis, 0, length)
	}
	return n
}

// The same kernel under another kind gives other code, and the same results.
func TestTheKindSelectsTheCode(t *testing.T) {
	builds := map[loop.Kind]func(x feeder) *graph.Node{
		loop.EWS1:             func(x feeder) *graph.Node { return x(64, 300).Sum(1) },
		loop.EWSNonZero:       func(x feeder) *graph.Node { return x(1536).Step(0, 3).Neg() },
		loop.Rank1:            func(x feeder) *graph.Node { return x(512).Step(0, -1).Neg() },
		loop.Rank2:            func(x feeder) *graph.Node { return rows(x, 2).Neg() },
		loop.Rank3:            func(x feeder) *graph.Node { return rows(x, 3).Neg() },
		loop.Rank4:            func(x feeder) *graph.Node { return rows(x, 4).Neg() },
		loop.Rank5:            func(x feeder) *graph.Node { return rows(x, 5).Neg() },
		loop.BroadcastScalarX: func(x feeder) *graph.Node { return x(1).Sub(x(512)) },
		loop.BroadcastScalarY: func(x feeder) *graph.Node { return x(512).Sub(x(1)) },
		loop.Broadcast2D:      func(x feeder) *graph.Node { return x(300, 3).Sub(x(3)) },
		loop.Broadcast3D:      func(x feeder) *graph.Node { return x(2, 300, 3).Sub(x(2, 1, 3)) },
		loop.Broadcast4D:      func(x feeder) *graph.Node { return x(2, 2, 300, 3).Sub(x(2, 1, 3)) },
		loop.Broadcast5D:      func(x feeder) *graph.Node { return x(2, 2, 2, 300, 3).Sub(x(2, 1, 2, 1, 3)) },
		loop.SmallArr2DX:      func(x feeder) *graph.Node { return x(8, 128).Max(0) },
		loop.Common:           func(x feeder) *graph.Node { return x(2, 1, 2, 1, 8, 1).Sub(x(2, 1, 2, 1, 3)) },
	}
	for _, emitter := range kernels.Emitters() {
		for kind := loop.EWS1; kind <= loop.Common && emitter != cpujob.Portable; kind++ {
			t.Run(string(emitter)+"/"+kind.String(), func(t *testing.T) {
				other := loop.Common
				if kind == loop.Common {
					other = loop.Rank5
				}
				own := checkedSource(t, emitter, builds[kind], func(k *loop.Kernel) {
					if k.Kind != kind {
						t.Errorf("the planner chose %v", k.Kind)
					}
				})
				if checkedSource(t, emitter, builds[kind], func(k *loop.Kernel) { k.Kind = other }) == own {
					t.Errorf("the code is that of %v:\n%s", other, own)
				}
				if replicates := loop.Broadcast2D <= kind && kind <= loop.Broadcast5D; replicates != strings.Contains(own, "short row") {
					t.Errorf("the broadcast kinds, and they alone, replicate a short row:\n%s", own)
				}
			})
		}
	}
}

// Only MatMul has the record that tells a depthwise convolution from a matrix product, and blocks it as a stencil.
func TestMatMulSelectsTheCode(t *testing.T) {
	build := func(x feeder) *graph.Node {
		image := x(1, 9, 20, 64).Transpose(0, 3, 1, 2)
		return image.Conv(x(3, 3, 64, 1).Transpose(2, 3, 0, 1), &graph.ConvOptions{Groups: 64}).Transpose(0, 2, 3, 1)
	}
	for _, emitter := range kernels.Emitters() {
		t.Run(string(emitter), func(t *testing.T) {
			build := build
			if emitter == cpujob.Portable { // which has a loop of its own for matrices
				build = func(x feeder) *graph.Node { return x(12, 32).MatMul(x(32, 16)) }
			}
			own := checkedSource(t, emitter, build, func(k *loop.Kernel) {
				if k.Kind != loop.MatMul {
					t.Errorf("the planner chose %v", k.Kind)
				}
			})
			if checkedSource(t, emitter, build, func(k *loop.Kernel) { k.Kind, k.Contraction = loop.Common, nil }) == own {
				t.Errorf("the code is that of Common:\n%s", own)
			}
		})
	}
}

func TestTheTADPlanSelectsTheCode(t *testing.T) {
	for vectors, build := range map[loop.Vectors]func(x feeder) *graph.Node{
		loop.Across: func(x feeder) *graph.Node { return x(500, 10).ArgMax(1) },
		loop.Tiles:  func(x feeder) *graph.Node { return x(70, 90).Transpose().Neg() },
	} {
		for _, emitter := range kernels.Emitters() {
			t.Run(string(emitter)+"/"+vectors.String(), func(t *testing.T) {
				own := checkedSource(t, emitter, build, func(k *loop.Kernel) {
					if k.Vectors != vectors {
						t.Errorf("the planner chose %v", k.Vectors)
					}
				})
				along := func(k *loop.Kernel) { k.Vectors, k.Lane, k.Row = loop.Along, len(k.Axes)-1, -1 }
				if checkedSource(t, emitter, build, along) == own {
					t.Errorf("the code is that of vectors along the last axis:\n%s", own)
				}
			})
		}
	}
}

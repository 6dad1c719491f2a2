package stress

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// twins has two large variables that hold one number throughout between updates, so that any torn read shows.
type twins struct {
	graph   *graph.Graph
	a, b, x *graph.Node
	// spread is zero for whole variables and a feed of zeros.
	spread *graph.Node
}

func newTwins() twins {
	const size = 1 << 16
	g := graph.New()
	a, b, x := g.Var("a", g.Const(zeros(size))), g.Var("b", g.Const(zeros(size))), g.Input("x", tensor.Float32, "n")
	return twins{g, a, b, x, a.Max().Sub(b.Min()).Add(b.Max().Sub(a.Min())).Add(x.Sum())}
}

func (w twins) step() []graph.Update {
	return []graph.Update{graph.Assign(w.a, w.b.Add(w.graph.Scalar(1))), graph.Assign(w.b, w.a.Add(w.graph.Scalar(1)))}
}

func (w twins) checkWhole(ctx context.Context, p *scheduler.Program, rows int) error {
	spread := []float32{-1}
	if err := p.Run(ctx, w.x.From(zeros(rows)), w.spread.Into(tensor.Of(spread).Reshape())); err != nil {
		return err
	}
	if spread[0] != 0 {
		return fmt.Errorf("the variables' elements differ by %v", spread[0]/2)
	}
	return nil
}

func checkSaved(ctx context.Context, path string) error {
	w := newTwins()
	rt := scheduler.New(w.graph, nil)
	p, err := rt.Compile(graph.Func{Outputs: []*graph.Node{w.spread}})
	if err == nil {
		_, err = checkpoint.Restore(ctx, path, rt, nil)
	}
	if err == nil {
		err = w.checkWhole(ctx, p, 1)
	}
	return errors.Join(err, rt.Close())
}

func TestSixteenGoroutinesSeeWholeStepsUntilClose(t *testing.T) {
	const goroutines, turnsOfEach = 16, 8
	before, ctx := settledGoroutines(), t.Context()
	w, folder := newTwins(), t.TempDir()
	rt := scheduler.New(w.graph, &scheduler.Options{Device: cpu.New(&cpu.Options{Workers: 3})})
	reader, updater := compile(t, rt, w.spread), compile(t, rt, w.spread, w.step()...)
	first := filepath.Join(folder, "first.safetensors")
	must(t, checkpoint.Save(ctx, first, rt, nil))

	calls := []func(turn int) error{
		func(turn int) error { return w.checkWhole(ctx, reader, turn%7) },
		func(turn int) error { return w.checkWhole(ctx, updater, turn%5) },
		func(turn int) error {
			hurried, cancel := context.WithTimeout(ctx, time.Duration(turn%9)*50*time.Microsecond)
			defer cancel()
			if err := w.checkWhole(hurried, updater, 1); !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			return nil
		},
		func(turn int) error {
			path := filepath.Join(folder, fmt.Sprint(turn%2, ".safetensors")) // which others are replacing too
			if err := checkpoint.Save(ctx, path, rt, nil); err != nil {
				return err
			}
			return checkSaved(ctx, path)
		},
		func(int) error {
			_, err := checkpoint.Restore(ctx, first, rt, nil)
			return err
		},
		func(int) error {
			a, err := rt.Get(w.a)
			if err != nil {
				return err
			}
			data, err := tensor.Data[float32](a)
			if err == nil && slices.Min(data) != slices.Max(data) {
				err = errors.New("half of an update was read")
			}
			return err
		},
	}

	var group errgroup.Group
	var turns atomic.Int64
	for i := range goroutines {
		group.Go(func() (err error) {
			for own := i; err == nil; own++ {
				if turn := int(turns.Add(1)); turn == goroutines*len(calls)*turnsOfEach {
					err = rt.Close()
				} else {
					err = calls[own%len(calls)](turn)
				}
			}
			if errors.Is(err, scheduler.ErrClosed) {
				return nil
			}
			return errors.Join(err, rt.Close())
		})
	}
	must(t, group.Wait())
	waitForGoroutines(t, before)
}

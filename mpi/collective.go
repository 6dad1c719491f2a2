package mpi

import (
	"context"
	"fmt"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A collective is two host calls. The first posts its operands to the communication thread, and the second
// waits for the result, so that the steps between them overlap the exchange.
type collective struct {
	world   *World
	name    string
	started *ir.Node
	request
}

// start builds the first call, on operands that are sound.
func (c *collective) start(operands ...*graph.Node) *collective {
	c.started = graphir.Node(operands[0]).Graph.Add(&ir.Node{
		Op: ir.Host, Type: tensor.Bool, Args: graphir.Nodes(operands),
		Call: &ir.HostCall{Name: c.name + " start", Ordered: true, Run: c.runStart},
	})
	c.title, c.source = fmt.Sprintf("collective %d, %s of", c.world.built.Add(1), c.name), c.started.Source()
	return c
}

// wait builds the second call, whose result has the elements of all the operands.
func (c *collective) wait(t tensor.DType, shape []ir.Dim) *graph.Node {
	return graphir.WrapNode(c.started.Graph.Add(&ir.Node{
		Op: ir.Host, Type: t, Shape: shape, Args: []*ir.Node{c.started},
		Call: &ir.HostCall{Name: c.name + " wait", Ordered: true, Run: c.runWait},
	}))
}

func (c *collective) runStart(_ context.Context, _ *tensor.Tensor, args []*tensor.Tensor) error {
	return c.world.use(func(thread *commThread) error { return thread.post(&c.request, args) })
}

func (c *collective) runWait(ctx context.Context, result *tensor.Tensor, _ []*tensor.Tensor) error {
	return c.world.use(func(thread *commThread) error { return thread.await(ctx, &c.request, result) })
}

// use keeps the world open while f runs.
func (w *World) use(f func(*commThread) error) error {
	w.closing.RLock()
	defer w.closing.RUnlock()
	if w.thread == nil {
		return ErrClosed
	}
	return f(w.thread)
}

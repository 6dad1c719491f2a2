package stress

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// smallEnough is the most elements that the naive evaluator is given in one node.
const smallEnough = 1 << 10

// FuzzBuild makes any calls with any arguments, and runs what comes of them. Nothing may panic, every
// error must be of a known kind, and a result must be the naive evaluator's.
func FuzzBuild(f *testing.F) {
	const seeds, seedBytes, mostBytes = 300, 120, 400
	rng := rand.NewChaCha8([32]byte{})
	for range seeds {
		seed := make([]byte, seedBytes)
		_, _ = rng.Read(seed) // it cannot fail
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, bytes []byte) {
		s := newScript(t, bytes[:min(len(bytes), mostBytes)])
		named := oneOf(s, 3, 1, 0, 2, 17)
		for len(s.bytes) > 0 {
			s.call()
		}
		rt := scheduler.New(s.graph, &scheduler.Options{MemoryLimit: 1 << 22})
		defer func() { must(t, rt.Close()) }()
		for _, n := range s.nodes[len(s.nodes)-3:] {
			evaluate(t, rt, n, named)
		}
	})
}

// evaluate runs n, with the given length for every named dim.
func evaluate(t *testing.T, rt *scheduler.Runtime, n *graph.Node, named int) {
	t.Logf("evaluating %v with named dims of %d", n, named)
	program, err := rt.Compile(graph.Func{Outputs: []*graph.Node{n}})
	if err != nil {
		checkError(t, err)
		return
	}
	var got tensor.Tensor
	args, feeds := []graph.Arg{n.Into(&got)}, map[*ir.Node]*tensor.Tensor{}
	for _, input := range n.Graph().Inputs() {
		if feed := feedFor(input, named); feed != nil {
			args, feeds[graphir.Node(input)] = append(args, input.From(feed)), feed
		}
	}
	small := isSmall(graphir.Node(n), feeds)
	ctx := t.Context()
	if !small { // it may be endless
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
	}
	plan, err := program.Profile(ctx, args...)
	if err == nil {
		_, err := json.Marshal(plan)
		must(t, err)
	} else if !errors.Is(err, context.DeadlineExceeded) {
		checkError(t, err)
	}
	if !small {
		return
	}

	want, _, wantErr := naive.Run(ir.Func{Outputs: []*ir.Node{graphir.Node(n)}}, feeds)
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("the run's error is %v, and the naive evaluator's is %v", err, wantErr)
	}
	if err == nil {
		if err := want[0].Check(&got); err != nil {
			t.Fatalf("%v\n%v", err, plan)
		}
	}
}

// feedFor returns nil for an input that is too large to feed.
func feedFor(input *graph.Node, named int) *tensor.Tensor {
	var dims []int
	for _, d := range input.Shape() {
		length, static := d.Static()
		if !static {
			length = named
		}
		dims = append(dims, length)
	}
	if !smallShape(dims) {
		return nil
	}
	return filled(input.DType(), dims)
}

func smallShape(dims []int) bool {
	elements := 1.0
	for _, d := range dims {
		elements *= float64(max(d, 1))
	}
	return elements <= smallEnough
}

// isSmall reports whether all that n needs has a small shape, the first values of variables included.
func isSmall(n *ir.Node, feeds map[*ir.Node]*tensor.Tensor) bool {
	nodes := ir.Needed(ir.Func{Outputs: []*ir.Node{n}})
	var inputs []*ir.Node
	var layouts []array.Layout
	for _, n := range nodes {
		switch {
		case n.Op == ir.Var && !isSmall(n.Args[0], feeds), n.Op == ir.Input && feeds[n] == nil:
			return false
		case n.Op == ir.Input:
			inputs, layouts = append(inputs, n), append(layouts, ir.ArrayOf(feeds[n]).Layout)
		}
	}
	shapes, err := ir.Infer(nodes, inputs, layouts)
	return err == nil && !slices.ContainsFunc(nodes, func(n *ir.Node) bool { return !smallShape(shapes.Of(n)) })
}

func checkError(t *testing.T, err error) {
	t.Helper()
	kinds := []error{
		graph.ErrShape, graph.ErrDType, graph.ErrAxis, graph.ErrIndex, graph.ErrValue, graph.ErrFeed,
		graph.ErrName, graph.ErrNode, graph.ErrGradient, scheduler.ErrMemory,
	}
	if !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		t.Fatalf("%q wraps no sentinel", err)
	}
}

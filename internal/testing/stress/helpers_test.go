package stress

import (
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

var must, failsWith = expect.Success, expect.Failure

func zeros(dims ...int) *tensor.Tensor { return tensor.Of(make([]float32, array.Count(dims)), dims...) }

// repeated is a view of one element, which costs nothing however large it is.
func repeated[T tensor.Elem](value T, dims ...int) *tensor.Tensor {
	return tensor.Strided([]T{value}, dims, make([]int, len(dims)))
}

func open(t *testing.T, g *graph.Graph, o *scheduler.Options) *scheduler.Runtime {
	rt := scheduler.New(g, o)
	t.Cleanup(func() { must(t, rt.Close()) })
	return rt
}

func compile(t *testing.T, rt *scheduler.Runtime, output *graph.Node, updates ...graph.Update) *scheduler.Program {
	t.Helper()
	p, err := rt.Compile(graph.Func{Outputs: []*graph.Node{output}, Updates: updates})
	must(t, err)
	return p
}

func elements[T tensor.Elem](t *testing.T, of *tensor.Tensor) []T {
	t.Helper()
	data, err := tensor.Data[T](of)
	must(t, err)
	return data
}

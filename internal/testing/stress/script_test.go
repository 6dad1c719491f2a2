package stress

import (
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/tensor"
)

// A script reads a fuzzer's bytes as calls of package graph, sensible or not.
// It finds the methods by reflection, so a new op is fuzzed from the day that it is added.
type script struct {
	t     *testing.T
	bytes []byte
	graph *graph.Graph
	// nodes holds those without an error; failed is the latest with one.
	nodes  []*graph.Node
	failed *graph.Node
	keys   []graph.Key
	dims   []graph.Dim
	names  int
}

type function struct {
	name string
	reflect.Value
}

var functions = func() []function {
	all := []function{
		{"Concat", reflect.ValueOf(graph.Concat)},
		{"Attention", reflect.ValueOf(graph.Attention)},
		{"Grad", reflect.ValueOf(graph.Grad)},
		{"Assign", reflect.ValueOf(graph.Assign)},
	}
	for _, receiver := range []any{(*graph.Graph)(nil), (*graph.Node)(nil), graph.Key{}, graph.Dim{}} {
		for method := range reflect.TypeOf(receiver).Methods() {
			all = append(all, function{method.Name, method.Func})
		}
	}
	return all
}()

func newScript(t *testing.T, bytes []byte) *script {
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n", 3)
	s := &script{t: t, bytes: bytes, graph: g, keys: []graph.Key{g.Key(1)}, dims: x.Shape()}
	s.nodes = []*graph.Node{
		g.Input("flags", tensor.Bool, 3), g.Const(tensor.Of([]int64{2, 0, 1})), g.Input("counts", tensor.Int32, "n"),
		g.Var("w", g.Key(2).Uniform(tensor.Float32, 3, 3)), x,
	}
	return s
}

// choose returns a number below n, and 0 once the bytes have run out.
func (s *script) choose(n int) int {
	if len(s.bytes) == 0 {
		return 0
	}
	choice := int(s.bytes[0]) % n
	s.bytes = s.bytes[1:]
	return choice
}

func (s *script) rarely() bool { return s.choose(16) == 15 }

func oneOf[T any](s *script, choices ...T) T { return choices[s.choose(len(choices))] }

func recent[T any](s *script, made []T) T { return made[len(made)-1-s.choose(len(made))] }

// call makes one call, and keeps what it returns.
func (s *script) call() {
	f := oneOf(s, functions...)
	var args []reflect.Value
	var shown []string
	for i := range f.Type().NumIn() {
		parameter, count := f.Type().In(i), 1
		if f.Type().IsVariadic() && i == f.Type().NumIn()-1 {
			parameter, count = parameter.Elem(), oneOf(s, 0, 1, 1, 1, 2, 2, 3, 33)
		}
		for range count {
			arg := reflect.New(parameter).Elem()
			if value := s.argument(parameter); value != nil {
				arg.Set(reflect.ValueOf(value))
			}
			args, shown = append(args, arg), append(shown, show(arg.Interface()))
		}
	}
	s.t.Logf("%s(%s)", f.name, strings.Join(shown, ", "))
	for _, result := range f.Call(args) {
		s.keep(result.Interface())
	}
}

func show(arg any) string {
	switch arg.(type) {
	case *graph.Graph, graph.Key:
		return fmt.Sprintf("%T", arg)
	}
	return fmt.Sprint(arg)
}

func (s *script) keep(result any) {
	switch result := result.(type) {
	case *graph.Node:
		if err := result.Err(); err != nil {
			checkError(s.t, err)
			s.failed = result
		} else {
			s.nodes = append(s.nodes, result)
		}
	case []*graph.Node:
		for _, n := range result {
			s.keep(n)
		}
	case graph.Key:
		s.keys = append(s.keys, result)
	case graph.Dim:
		s.dims = append(s.dims, result)
	}
}

func (s *script) argument(parameter reflect.Type) any {
	switch reflect.Zero(parameter).Interface().(type) {
	case nil:
		if parameter == reflect.TypeFor[io.Writer]() {
			return oneOf(s, io.Discard, nil)
		}
		return s.length()
	case bool:
		return oneOf(s, false, true)
	case []int:
		list := make([]int, oneOf(s, 0, 1, 1, 2, 4))
		for i := range list {
			list[i] = s.integer()
		}
		return list
	case *graph.Graph:
		if s.rarely() {
			return oneOf(s, nil, new(graph.Graph))
		}
		return s.graph
	case *graph.Node:
		return s.node()
	case graph.Key:
		if s.rarely() {
			return oneOf(s, graph.Key{}, graph.New().Key(1))
		}
		return recent(s, s.keys)
	case graph.Dim:
		return s.dim()
	case tensor.DType:
		return s.dtype()
	case *tensor.Tensor:
		return s.tensor()
	case int:
		return s.integer()
	case int64:
		return int64(s.integer())
	case uint64:
		return uint64(s.integer())
	case float64:
		return oneOf(s, 0, 1, 0.5, -1, 2, 300, 1e-5, 1e300, math.Inf(1), math.NaN())
	case string:
		s.names++
		return oneOf(s, fmt.Sprint("name", s.names), fmt.Sprint("scope/", s.names), "x", "", "\"\n\xff")
	case func():
		return oneOf(s, s.call, nil)
	case func(y, dy *graph.Node) []*graph.Node:
		other := s.node()
		return oneOf(s, nil, func(_, dy *graph.Node) []*graph.Node { return []*graph.Node{oneOf(s, dy, other)} })
	}
	switch parameter.Kind() {
	case reflect.Int, reflect.Uint8: // one of a list of modes
		return reflect.ValueOf(s.choose(5)).Convert(parameter).Interface()
	case reflect.Pointer:
		return s.options(parameter)
	default:
		s.t.Fatalf("the script cannot make a %v", parameter)
		return nil
	}
}

// options returns nil, or a pointer to a struct with some of its fields set.
func (s *script) options(pointer reflect.Type) any {
	if s.choose(3) == 0 {
		return nil
	}
	o := reflect.New(pointer.Elem())
	for _, field := range o.Elem().Fields() {
		if s.choose(3) == 2 {
			field.Set(reflect.ValueOf(s.argument(field.Type())))
		}
	}
	return o.Interface()
}

func (s *script) node() *graph.Node {
	if s.rarely() {
		return oneOf(s, nil, new(graph.Node), s.failed, graph.New().Input("foreign", tensor.Float32, "n", 3))
	}
	if s.choose(2) == 0 {
		return s.nodes[len(s.nodes)-1]
	}
	return recent(s, s.nodes)
}

func (s *script) dim() graph.Dim {
	if s.rarely() {
		return oneOf(s, graph.Dim{}, graph.New().Input("foreign", tensor.Float32, "n").Dim(0))
	}
	return recent(s, s.dims)
}

func (s *script) integer() int {
	if s.rarely() {
		return oneOf(s, math.MinInt, math.MaxInt, math.MaxInt/2, math.MaxInt/8+1, math.MaxInt32, 1<<20, 1<<16, 32, -33)
	}
	return oneOf(s, 0, 1, -1, 2, 3, 0, 1, -2, 4, 17)
}

// length returns something to pass where a dim is wanted.
func (s *script) length() any {
	switch s.choose(8) {
	case 5:
		return s.dim()
	case 6:
		return s.node().Shape()
	case 7:
		return oneOf[any](s, "n", "m", []int{3, 1}, []int(nil), "", nil, 1.5, int64(2), s.nodes[0])
	}
	return s.integer()
}

func (s *script) dtype() tensor.DType {
	if s.choose(2) == 0 {
		return oneOf(s, tensor.Float32, tensor.Int32)
	}
	return tensor.DType(s.choose(16))
}

func (s *script) tensor() *tensor.Tensor {
	if s.rarely() {
		return oneOf(s, nil, new(tensor.Tensor), tensor.Of([]float32{1}, 2), tensor.Of([]float32{}, 0, math.MaxInt/4))
	}
	dtype := oneOf(s, tensor.Float32, tensor.Int64, tensor.Int32, tensor.Bool, tensor.Uint8, tensor.Float16, tensor.Float64)
	return filled(dtype, oneOf(s, []int{3}, nil, []int{1}, []int{3, 3}, []int{0}, []int{2, 1, 3}))
}

// filled returns a tensor of small numbers, which also serve as indices.
func filled(dtype tensor.DType, dims []int) *tensor.Tensor {
	v := naive.New(dtype, dims)
	for i := range v.Elements {
		v.Elements[i] = naive.Int(dtype, int64((2*i+i/3+1)%3))
	}
	return v.Tensor()
}

package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// maxZeroBytes bounds the inputs that explain makes up.
const maxZeroBytes = min(4<<30, math.MaxInt/2)

func parseDims(pairs []string) (map[string]int, error) {
	lengths := map[string]int{}
	for _, pair := range pairs {
		at := strings.LastIndexByte(pair, '=')
		length, err := strconv.Atoi(pair[at+1:])
		if at <= 0 || err != nil || length < 0 {
			return nil, fmt.Errorf("--dim takes name=length, such as batch=64, not %q", pair)
		}
		if _, twice := lengths[pair[:at]]; twice {
			return nil, fmt.Errorf("--dim gives %q twice", pair[:at])
		}
		lengths[pair[:at]] = length
	}
	return lengths, nil
}

// zeroFeeds returns zeros for each input, and the names of the axes whose length it took to be 1.
func zeroFeeds(inputs []value, given map[string]int) (feeds tensors, assumed []string, err error) {
	used := map[string]bool{}
	lengthOf := func(name string) int {
		length, isGiven := given[name]
		if !isGiven && !used[name] {
			assumed = append(assumed, name)
		}
		if used[name] = true; !isGiven {
			return 1
		}
		return length
	}
	feeds, bytes := tensors{}, 0.0
	for _, v := range inputs {
		switch {
		case v.dtype == 0:
			continue // opening the model says what is unsupported
		case v.constant:
			return nil, nil, fmt.Errorf("the plan depends on the value of input %q, which decides a shape or an axis; give it with --inputs", v.name)
		case v.isLength:
			feeds[v.name] = tensor.Scalar(int64(lengthOf(v.name)))
			continue
		case v.shape == nil:
			return nil, nil, fmt.Errorf("the model does not give the rank of input %q; give it with --inputs", v.name)
		}
		shape, count := make([]int, len(v.shape)), 1.0
		for i, a := range v.shape {
			// A place, such as x_1, tells apart the axes to which a file gives one name.
			place := fmt.Sprintf("%s_%d", v.name, i)
			if _, isGiven := given[place]; isGiven && a.named && !isAxisName(inputs, place) {
				a = namedAxis(place)
			}
			shape[i] = a.length(lengthOf)
			count *= math.Abs(float64(shape[i]))
		}
		if bytes += count * float64(v.dtype.Size()); bytes > maxZeroBytes {
			return nil, nil, fmt.Errorf("with %q of shape %v, the inputs are over the limit of %d GiB",
				v.name, shape, maxZeroBytes>>30)
		}
		feeds[v.name] = zerosOf[v.dtype](int(count), shape)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !used[name] {
			return nil, nil, fmt.Errorf("no input has a dynamic axis %q; they are %q", name, slices.Sorted(maps.Keys(used)))
		}
	}
	return feeds, assumed, nil
}

func isAxisName(inputs []value, name string) bool {
	return slices.ContainsFunc(inputs, func(v value) bool {
		return slices.ContainsFunc(v.shape, func(a axis) bool { return a.text == name })
	})
}

var zerosOf = map[tensor.DType]func(count int, shape []int) *tensor.Tensor{
	tensor.Bool: zeros[bool],
	tensor.Int8: zeros[int8], tensor.Int16: zeros[int16], tensor.Int32: zeros[int32], tensor.Int64: zeros[int64],
	tensor.Uint8: zeros[uint8], tensor.Uint16: zeros[uint16], tensor.Uint32: zeros[uint32], tensor.Uint64: zeros[uint64],
	tensor.Float16: zeros[float16.Float16], tensor.BFloat16: zeros[tensor.BF16],
	tensor.Float32: zeros[float32], tensor.Float64: zeros[float64],
}

func zeros[T tensor.Elem](count int, shape []int) *tensor.Tensor {
	if len(shape) == 0 {
		return tensor.Scalar(*new(T))
	}
	return tensor.Of(make([]T, count), shape...)
}

// An axis is a number, a name, or in a checkpoint an expression such as 2*n+1.
type axis struct {
	text   string
	named  bool
	length func(lengthOf func(name string) int) int
}

func (a axis) String() string { return printable(a.text) }

func fixedAxis(n int) axis {
	return axis{strconv.Itoa(n), false, func(func(string) int) int { return n }}
}

func namedAxis(name string) axis {
	return axis{name, true, func(lengthOf func(string) int) int { return lengthOf(name) }}
}

// dimAxis reads a Dim's text, which is a Go expression.
func dimAxis(d graph.Dim) axis {
	return axis{d.String(), false, func(lengthOf func(string) int) int {
		expression, _ := parser.ParseExpr(d.String())
		length, _ := evaluate(expression, lengthOf).Static()
		return length
	}}
}

func evaluate(e ast.Expr, lengthOf func(string) int) (zero graph.Dim) {
	switch e := e.(type) {
	case *ast.Ident:
		return zero.Add(lengthOf(e.Name))
	case *ast.BasicLit:
		if name, err := strconv.Unquote(e.Value); err == nil {
			return zero.Add(lengthOf(name))
		}
		n, _ := strconv.Atoi(e.Value)
		return zero.Add(n)
	case *ast.UnaryExpr:
		return zero.Sub(evaluate(e.X, lengthOf))
	case *ast.BinaryExpr:
		return operators[e.Op.String()](evaluate(e.X, lengthOf), evaluate(e.Y, lengthOf))
	case *ast.CallExpr:
		return operators[e.Fun.(*ast.Ident).Name](evaluate(e.Args[0], lengthOf), evaluate(e.Args[1], lengthOf))
	}
	return zero
}

var operators = map[string]func(graph.Dim, any) graph.Dim{
	"+": graph.Dim.Add, "-": graph.Dim.Sub, "*": graph.Dim.Mul,
	"div": graph.Dim.FloorDiv, "min": graph.Dim.Min, "max": graph.Dim.Max,
}

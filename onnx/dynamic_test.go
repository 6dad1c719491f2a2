package onnx

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func evaluate(t *testing.T, y *graph.Node, args ...graph.Arg) *tensor.Tensor {
	t.Helper()
	return must(scheduler.Eval(t.Context(), y, args...))(t)
}

const shapeStart = "input x FLOAT b,n,8; s = Shape x; b = Gather s 0; n = Gather s 1; ns = Unsqueeze n [0]; "

var shapeCases = map[string]string{
	"y = Reshape x [0,0,2,-1]": "float32[b n 2 4]",
	"m = Mul b n; u = Unsqueeze m [0]; c = Concat u [-1] axis=0; y = Reshape x c":   "float32[b*n 8]",
	"p = ReduceProd s; h = Div p 2; c = Concat h [2] axis=0; y = Reshape x c":       "float32[4*b*n 2]",
	"c = Concat ns [-1] axis=0; e = Equal c -1; w = Where e 1 c; y = Expand [0.] w": "float32[n 1]",
	"i = Cast s to=6; j = Cast i to=7; y = ConstantOfShape j":                       "float32[b n 8]",
	"y = Range 0 n 1":                                                               "int64[n]",
	"f = Cast n to=1; y = Range 0. f 1.":                                            "float32[n]",
	"y = Slice x [0] [9223372036854775807] [1]":                                     "float32[b n 8]",
	"y = Slice x [-1] [9223372036854775807] [1]":                                    "float32[b 1 8]",
	"y = Slice x [0] [1] [1]":                                                       "float32[b 1 8]",
	"y = Slice x [0] [-1] [1]":                                                      "float32[b n-1 8]",
	"y = Slice [1,2,3] [0] ns":                                                      "int64[min(3,n)]",
	"d = Concat x x axis=1; y,z = Split d axis=1 num_outputs=2":                     "float32[b n 8]",
	"r = Sqrt [5.]; k = Cast r to=7; c = Concat ns k axis=0; y = ConstantOfShape c": "float32[n 2]",
	"k = Min ns [3]; y,i = TopK x k axis=1":                                         "float32[b min(3,n) 8]",
	"f = Cast n to=1; r = Sqrt f; k = Cast r to=7; y = Range 0 k 1":                 "dynamic",
	"y = Squeeze x": "dynamic",

	// PyTorch's pads run from the last axis, and its exporter reorders them as a matrix.
	"c = Concat [1,2,0] ns [0,0] axis=0; m = Reshape c [-1,2]; r = Slice m [-1] [-9] [0] [-1]; " +
		"t = Transpose r; p = Reshape t [-1]; y = Pad x p": "float32[b 2*n 11]",
	"k = ArgMax x; m = ReduceMax k keepdims=0; y = Range 0 m 1": "dynamic",
}

func TestShapesStayDims(t *testing.T) {
	for text, want := range shapeCases {
		nodes, err := parsed(t, 18, shapeStart+text).Import(graph.New(), nil)
		got := "dynamic"
		if !errors.Is(err, ErrDynamic) {
			y := must(nodes, err)(t).Outputs[0]
			got = fmt.Sprint(y.DType().String(), fmt.Sprint(y.Shape()))
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// TestFoldingAgreesWithRunning holds random integer arithmetic, folded into dims, to what a run computes.
func TestFoldingAgreesWithRunning(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		text := "input x FLOAT m,n; s = Shape x; v0 = Sub s [3,2]; v1 = Gather s [1,0]; v2 = Identity [-5,2];"
		for i := 3; i < 6; i++ {
			a, b := fmt.Sprint("v", rng.IntN(i)), fmt.Sprint("v", rng.IntN(i))
			forms := []string{
				"$y = Add $a $b", "$y = Sub $a $b", "$y = Mul $a $b", "$y = Min $a $b", "$y = Max $a $b", "$y = Neg $a", "$y = Abs $a",
				"$y = Div $a [2,-3]", "$y = Div $a s", "$y = Mod $a [3,-2]", "$y = Mod $a [3,-2] fmod=1",
				"$yc = Less $a $b; $y = Where $yc $a 7", "$yc = Equal $a $b; $yd = Not $yc; $y = Cast $yd to=7",
				"$yc = GreaterOrEqual $a $b; $yd = Cast $a to=9; $ye = Xor $yc $yd; $y = Where $ye $b $a",
			}
			text += strings.NewReplacer("$y", fmt.Sprint("v", i), "$a", a, "$b", b).Replace(forms[rng.IntN(len(forms))]) + ";"
		}
		text += "shape = Add v5 1000000; z = ConstantOfShape shape; folded = Shape z; y = Sub folded shape"
		nodes, err := parsed(t, 18, text).Import(graph.New(), nil)
		if errors.Is(err, ErrDynamic) { // the expression grew too long
			continue
		}
		x, y := must(nodes, err)(t).Inputs[0], nodes.Outputs[0]
		for _, dims := range [][]int{{1, 1}, {2, 5}, {7, 2}} {
			if got := oneLine(evaluate(t, y, x.From(counting(dims...)))); got != "int64[2] [0 0]" {
				t.Errorf("%s: at %v the dims are off by %s", text, dims, got)
			}
		}
	}
}

func TestDynamicSlicesAgreeWithStaticOnes(t *testing.T) {
	bounds := []int{math.MinInt, -4, -2, -1, 0, 1, 3, math.MaxInt}
	for i := range len(bounds) * len(bounds) * 2 {
		if testing.Short() && i%7 != 0 {
			continue
		}
		op := fmt.Sprintf("y = Slice x [%d] [%d] [0] [%d]", bounds[i/2%len(bounds)], bounds[i/2/len(bounds)], 1-3*(i%2))
		r := newRunner(t, parsed(t, 13, "input x FLOAT n; "+op))
		for _, n := range []int{0, 1, 2, 5} {
			feeds := tensors{"x": counting(n)}
			want := must(runOnce(t, parsed(t, 13, fmt.Sprintf("input x FLOAT %d; %s", n, op)), feeds))(t)
			if got := oneLine(must(r.Run(t.Context(), feeds))(t)["y"]); got != want {
				t.Errorf("%s of %d: got %s, want %s", op, n, got, want)
			}
		}
	}
}

func TestRunnerRebuildsWhereItMust(t *testing.T) {
	for _, c := range []struct {
		text  string
		feeds tensors
		want  string
	}{
		{"input a FLOAT m; input b FLOAT n; y = Add a b", tensors{"a": counting(1), "b": counting(3)}, "float32[3] [2 3 4]"},
		{"input a FLOAT ?,-1; input b FLOAT ?,?; y = Add a b", tensors{"a": counting(1, 2), "b": counting(2, 1)}, "float32[2 2] [[2 3] [3 4]]"},
		{"input a FLOAT m; input b FLOAT n; c = Add a b; y = Shape c", tensors{"a": counting(1), "b": counting(3)}, "int64[1] [3]"},
		{"input a FLOAT m; s = Shape a; c = Expand [1,2] s; n = Size c; y = Range 0 n 1", tensors{"a": counting(1)}, "int64[2] [0 1]"},
		{"input a FLOAT m,1,1; input b FLOAT n,1,1; c = MatMul a b; y = Size c", tensors{"a": counting(1, 1, 1), "b": counting(3, 1, 1)}, "int64[] 3"},
		{"input a FLOAT m; input b FLOAT n; c = Add a b; d,y = Dropout c; n = Cast y to=7", tensors{"a": counting(1), "b": counting(2)}, "int64[2] [1 1]"},
		{"input a FLOAT n; b = Slice a [1] [9]; c = Slice b [0] [1]; y = Shape c", tensors{"a": counting(1)}, "int64[1] [0]"},
		{"input a FLOAT n; b = Slice a [0] [-1]; c = Slice b [0] [-1]; y = Size c", tensors{"a": counting(1)}, "int64[] 0"},
		{"input a FLOAT m,n; y = Squeeze a", tensors{"a": counting(1, 2)}, "float32[2] [1 2]"},
		{"input a FLOAT *; y = Shape a", tensors{"a": counting(1, 2)}, "int64[2] [1 2]"},
		{"input a FLOAT n; y = ReduceMin a", tensors{"a": counting(0)}, "float32[1] [+Inf]"},
		{"input a FLOAT n; m = ReduceMax a; y = Range 0. m 1.", tensors{"a": counting(2)}, "float32[2] [0 1]"},
		{"input w FLOAT 1; weight w FLOAT 1 5; y = Neg w", nil, "float32[1] [-5]"},
		{"input w FLOAT 1; weight w FLOAT 1 5; y = Neg w", tensors{"w": counting(1)}, "float32[1] [-1]"},
	} {
		if got, err := runOnce(t, parsed(t, 18, c.text), c.feeds); err != nil || got != c.want {
			t.Errorf("%s\ngot  %s, %v\nwant %s", c.text, got, err, c.want)
		}
	}
}

func TestRunnerIsSafeWhileItEvicts(t *testing.T) {
	r := newRunner(t, parsed(t, 18, "input shape INT64 1; y = ConstantOfShape shape"))
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 3 * maxBuilds {
				n := 1 + (i+5*worker)%(2*maxBuilds)
				results, err := r.Run(t.Context(), tensors{"shape": tensor.Of([]int{n})})
				if err != nil || results["y"].Shape()[0] != n {
					t.Errorf("for %d: %v, %v", n, results, err)
				}
			}
		})
	}
	group.Wait()
	if len(r.specific) != maxBuilds {
		t.Errorf("it keeps %d graphs", len(r.specific))
	}
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Run(t.Context(), tensors{"shape": tensor.Of([]int{99})}); !errors.Is(err, scheduler.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestRunnerChecksFeeds(t *testing.T) {
	r := newRunner(t, parsed(t, 18, "input x FLOAT n,2; input i INT64 n; y = Gather x i"))
	x, i := counting(2, 2), tensor.Of([]int{0, -1})
	for message, feeds := range map[string]tensors{
		"it is missing":           {"x": x},
		`no input "j"`:            {"x": x, "i": i, "j": i},
		"nil":                     {"x": nil, "i": i},
		"takes int64, not float":  {"x": x, "i": counting(2)},
		"takes [n 2], not [2 3]":  {"x": counting(2, 3), "i": i},
		"index is outside [0, 2)": {"x": x, "i": tensor.Of([]int{0, -3})},
	} {
		if _, err := r.Run(t.Context(), feeds); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
	if len(r.specific) > 0 {
		t.Error("bad feeds made it rebuild")
	}
}

func TestOneNameMayHaveSeveralLengths(t *testing.T) {
	r := newRunner(t, parsed(t, 18, "input a FLOAT None,None; input b FLOAT None,None; c = Concat a b axis=0; y = Shape c"))
	for _, n := range [][3]int{{2, 2, 2}, {2, 4, 5}, {1, 3, 3}, {3, 3, 3}} {
		results := must(r.Run(t.Context(), tensors{"a": counting(n[0], n[2]), "b": counting(n[1], n[2])}))(t)
		if got, want := oneLine(results["y"]), fmt.Sprintf("int64[2] [%d %d]", n[0]+n[1], n[2]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if len(r.specific) > 0 {
		t.Error("it imported the model for particular shapes")
	}

	sum := parsed(t, 18, "input a FLOAT n; input b FLOAT n; y = Add a b")
	if got, err := runOnce(t, sum, tensors{"a": counting(1), "b": counting(3)}); got != "float32[3] [2 3 4]" {
		t.Errorf("a length of 1 should stretch: %s, %v", got, err)
	}
	if _, err := runOnce(t, sum, tensors{"a": counting(2), "b": counting(3)}); !errors.Is(err, graph.ErrShape) {
		t.Errorf("lengths that meet must still agree: %v", err)
	}
}

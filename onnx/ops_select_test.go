package onnx

import (
	"errors"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// A detector that finds nothing goes on with empty tensors, or guards them with an If.
func TestALengthThatDependsOnDataMayBeZero(t *testing.T) {
	const start = "input x FLOAT 3; input least FLOAT; m = Greater x least; k = Compress x m; n = Size k; none = Equal n 0; "
	graphs := map[string]string{
		"fallback": "-> r: r = Identity -1",
		"best":     "-> r: r = ArgMax k keepdims=0",
		"sum":      "i c s -> c t: v = Gather k i; t = Add s v",
	}
	run := func(text string, least float32) (string, error) {
		return runOnce(t, nested(t, start+text, graphs), tensors{"x": counting(3), "least": tensor.Scalar(least)})
	}
	for _, c := range []struct{ text, ofNone, ofTwo string }{
		{"y = ReduceMax k", "float32[1] [-Inf]", "float32[1] [3]"},
		{"i = Cast k to=6; y = ReduceMin i", "int32[1] [2147483647]", "int32[1] [2]"},
		{"z = Mul k 0.; y = Softmax z", "float32[0] []", "float32[2] [0.5 0.5]"},
		{"y = Hardmax k", "float32[0] []", "float32[2] [0 1]"},
		{"y = Slice k [1] [9223372036854775807]", "float32[0] []", "float32[1] [3]"},
		{"s = Slice k [0] [-1]; y = Shape s", "int64[1] [0]", "int64[1] [1]"},
		{"y = If none then_branch=@fallback else_branch=@best", "int64[] -1", "int64[] 1"},
		{"y = Loop n _ 0. body=@sum", "float32[] 0", "float32[] 5"},
	} {
		for least, want := range map[float32]string{9: c.ofNone, 1: c.ofTwo} {
			if got, err := run(c.text, least); got != want {
				t.Errorf("%s\ngave %s, %v\nwant %s", c.text, got, err, want)
			}
		}
	}
	// The first element has the length 1, so that it stretches. Even its shape needs it to be there.
	if got, err := run("s = Slice k [0] [1]; y = Shape s", 9); !errors.Is(err, graph.ErrShape) {
		t.Errorf("the first of none has the shape %s, %v", got, err)
	}
}

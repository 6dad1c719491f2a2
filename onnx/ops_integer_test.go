package onnx

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// byteWeight returns the statement for a weight of scattered bytes.
func byteWeight(name, dtype string, dims ...int) string {
	values := mapped(span(1, 1+array.Count(dims)), func(i int) int {
		if dtype == "INT8" {
			return i*i*89%256 - 128
		}
		return i * i * 89 % 251
	})
	list := func(numbers []int) string {
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
	}
	return fmt.Sprintf("weight %s %s %s %s; ", name, dtype, list(dims), list(values))
}

// The scales are powers of two and the sums short, so floats are exact too. A product with 1 hides that they were bytes.
func TestIntegerProductsMatchFloats(t *testing.T) {
	image, matrix := byteWeight("a", "UINT8", 1, 6, 4, 5), byteWeight("a", "INT8", 9, 20)
	const (
		left    = "p = DequantizeLinear a 0.5 za; "
		perAxis = "q = DequantizeLinear b [1.,2.,0.5,4.] zb axis=%d; "
	)
	for _, c := range []struct {
		operands, op string
		integers     bool
	}{
		{image + byteWeight("b", "INT8", 4, 6, 3, 3) + fmt.Sprintf(perAxis, 0), "Conv p %s [1.,2.,3.,4.] pads=[1,2,0,1] strides=[1,2]", true},
		{image + byteWeight("b", "INT8", 4, 6, 2, 3) + fmt.Sprintf(perAxis, 0), "Conv p %s auto_pad=SAME_LOWER", true},
		{image + byteWeight("b", "INT8", 2, 6, 4, 1) + fmt.Sprintf(perAxis, 2), "Conv p %s", false},
		{matrix + byteWeight("b", "INT8", 20, 4) + fmt.Sprintf(perAxis, 1), "MatMul p %s", true},
		{matrix + byteWeight("b", "INT8", 4, 20) + fmt.Sprintf(perAxis, 0), "Gemm p %s [1.] transB=1 alpha=2.", true},
		{matrix + byteWeight("b", "INT8", 9, 4) + fmt.Sprintf(perAxis, 1), "Gemm p %s transA=1", false},
		{byteWeight("a", "INT8", 4, 4) + byteWeight("b", "INT8", 4, 4) + fmt.Sprintf(perAxis, 0), "MatMul p %s", false},
	} {
		for _, zeros := range []string{"0,0,0,0", "3,-128,0,127"} {
			start := fmt.Sprintf("weight za %s , 7; weight zb INT8 4 %s; ", strings.Fields(c.operands)[2], zeros) + c.operands + left
			m := parsed(t, 21, start+"y = "+fmt.Sprintf(c.op, "q"))
			got := must(runOnce(t, m, nil))(t)
			if want := must(runOnce(t, parsed(t, 21, start+"r = Mul q 1.; y = "+fmt.Sprintf(c.op, "r")), nil))(t); got != want {
				t.Errorf("%s with the zero points %s gives\n%s, want\n%s", c.op, zeros, got, want)
			}
			y := must(m.Import(graph.New(), nil))(t).Outputs[0]
			integers := slices.ContainsFunc(ir.Needed(ir.Func{Outputs: []*ir.Node{graphir.Node(y)}}), func(n *ir.Node) bool {
				return (n.Op == ir.Conv || n.Op == ir.MatMul) && n.Type == tensor.Int32
			})
			if integers != c.integers {
				t.Errorf("%s in integers: %v, want %v", c.op, integers, c.integers)
			}
		}
	}
}

func TestConvIntegerInGroupsMatchesFloats(t *testing.T) {
	start := byteWeight("a", "UINT8", 2, 6, 3, 4) + byteWeight("b", "UINT8", 4, 3, 2, 2) + "weight za UINT8 , 200; weight zb UINT8 4 1,0,255,9; "
	const attributes = " group=2 pads=[1,0,2,1]"
	got := must(runOnce(t, parsed(t, 21, start+"y = ConvInteger a b za zb"+attributes), nil))(t)
	floats := "p = DequantizeLinear a 1. za; q = DequantizeLinear b [1.,1.,1.,1.] zb axis=0; r = Conv p q" + attributes + "; y = Cast r to=6"
	if want := must(runOnce(t, parsed(t, 21, start+floats), nil))(t); got != want {
		t.Errorf("got\n%s, want\n%s", got, want)
	}
}

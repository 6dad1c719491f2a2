package onnx

import (
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/scheduler"
)

const taps = row + "weight k FLOAT 1,1,2 1,10; weight p FLOAT 1,1,2 1,2; "

var windowCases = []opCase{
	{22, "weight a FLOAT 1,2,3 1,2,0,4,3,0; m,i = MaxPool a kernel_shape=[2] strides=[2]; j = Identity i; " +
		"y = MaxUnpool m j [1,2,3] kernel_shape=[2] strides=[2]", "float32[1 2 3] [[[0 2 0] [4 0 0]]]"},
	{22, taps + "y = Conv r k [0.5] strides=[2] pads=[1,0]", "float32[1 1 3] [[[10.5 32.5 54.5]]]"},
	{22, taps + "y = Conv r k strides=[2] dilations=[3] auto_pad=SAME_UPPER", "float32[1 1 3] [[[30 52 4]]]"},
	{22, taps + "y = Conv r k auto_pad=SAME_LOWER", "float32[1 1 6] [[[10 21 32 43 54 65]]]"},
	{22, taps + "y = Conv r k strides=[4] auto_pad=SAME_LOWER", "float32[1 1 2] [[[21 65]]]"},
	{22, taps + "y = ConvTranspose p k [0.5] strides=[3] output_padding=[1]", "float32[1 1 6] [[[1.5 10.5 0.5 2.5 20.5 0.5]]]"},
	{22, taps + "y = ConvTranspose p k strides=[2] pads=[0,1] output_padding=[1]", "float32[1 1 4] [[[1 10 2 20]]]"},
	{22, taps + "y = ConvTranspose p k strides=[2] output_shape=[3]", "float32[1 1 3] [[[10 2 20]]]"},
	{22, taps + "y = ConvTranspose p k auto_pad=SAME_UPPER", "float32[1 1 2] [[[1 12]]]"},
	{22, taps + "weight o FLOAT 1,2,1 0.5,-2; y = DeformConv p k o", "float32[1 1 1] [[[1.5]]]"},
	{10, "weight i UINT8 1,1,2 5,7; weight k INT8 2,1,1 2,3; weight z UINT8 , 4; weight zk INT8 2 0,4; y = ConvInteger i k z zk pads=[1,0]",
		"int32[1 2 3] [[[0 2 6] [0 -1 -3]]]"},
	{10, "weight i UINT8 1,1,2 5,7; weight z UINT8 , 4; weight c INT32 1 10; y = QLinearConv i 2. z i 3. z 4. z c", "uint8[1 1 1] [[[34]]]"},
	{22, row + "y = MaxPool r kernel_shape=[2] strides=[3] pads=[0,1] ceil_mode=1", "float32[1 1 2] [[[2 5]]]"},
	{22, row + "y,i = MaxPool r kernel_shape=[3] strides=[2] ceil_mode=1", "float32[1 1 3] [[[3 5 6]]]; int64[1 1 3] [[[2 4 5]]]"},
	{22, row + "m,i = MaxPool r kernel_shape=[2] strides=[2]; y = MaxUnpool m i kernel_shape=[2] strides=[2]", "float32[1 1 6] [[[0 2 0 4 0 6]]]"},
	{22, row + "y = AveragePool r kernel_shape=[3] strides=[3] pads=[1,0] ceil_mode=1 count_include_pad=1", "float32[1 1 3] [[[1 4 6]]]"},
	{22, row + "y = AveragePool r kernel_shape=[4] strides=[4] auto_pad=SAME_UPPER", "float32[1 1 2] [[[2 5]]]"},
	{22, row + "y = LpPool r kernel_shape=[4] strides=[4] ceil_mode=1 p=1", "float32[1 1 2] [[[10 11]]]"},
	{13, "c = Reshape x [1,6,1]; y = LRN c size=2 alpha=2. beta=-1.", "float32[1 6 1] [[[6] [28] [78] [168] [310] [222]]]"},
	{19, "y = Resize [1.,2.] _ [2.] mode=linear", "float32[4] [1 1.25 1.75 2]"},
	{19, "y = Resize [1.,3.] _ _ [3] mode=linear coordinate_transformation_mode=align_corners", "float32[3] [1 2 3]"},
	{19, "y = Resize [0,1,2,3,4,5,6] _ [0.6] coordinate_transformation_mode=asymmetric nearest_mode=floor", "int64[4] [0 1 3 5]"},
	{19, "y = Resize [1.,3.] [0.5,1.5] _ [3] mode=linear coordinate_transformation_mode=tf_crop_and_resize extrapolation_value=9.", "float32[3] [2 3 9]"},
	{9, "y = Upsample [1,2] [2.]", "int64[4] [1 1 2 2]"},
	{19, "y = Pad [1,2,3,4] [-1,2] mode=reflect", "int64[5] [2 3 4 3 2]"},
	{19, "y = Pad [1,2,3] [4,0] mode=wrap", "int64[7] [3 1 2 3 1 2 3]"},
	{2, "y = Pad x pads=[0,1,-1,0] value=7.", "float32[1 4] [[7 1 2 3]]"},
}

func TestScalesFoldIntoConstantKernels(t *testing.T) {
	const start = "input x FLOAT n,2,3; weight k FLOAT 2,1,2 1,2,3,4; weight s FLOAT 2,1 2,4; "
	const after = "b = BatchNormalization c [2.,4.] [1.,0.] [1.,3.] [3.,15.] epsilon=1.; m = Mul s b; d = Div m 2.; y = Sub d s"
	for _, convolution := range []string{"c = Conv x k [1.,2.] group=2; ", "c = ConvTranspose x k group=2; "} {
		m := parsed(t, 22, start+convolution+after)
		var results []string
		for _, variables := range [][]string{nil, {"k"}} {
			nodes := must(m.Import(graph.New(), &Options{Variables: variables}))(t)
			x, y := nodes.Inputs[0], nodes.Outputs[0]
			scalesResult := slices.ContainsFunc(ir.Needed(ir.Func{Outputs: graphir.Nodes(nodes.Outputs)}), func(n *ir.Node) bool {
				return n.Op == ir.Mul && len(n.Shape) == 3 && n.Shape[0].String() == "n"
			})
			if scalesResult != (variables != nil) {
				t.Errorf("%s with the variables %q: scaling the result is %v", convolution, variables, scalesResult)
			}
			rt := scheduler.New(y.Graph(), nil)
			results = append(results, oneLine(must(rt.Eval(t.Context(), y, x.From(counting(1, 2, 3))))(t)))
			if err := rt.Close(); err != nil {
				t.Error(err)
			}
		}
		if results[0] != results[1] {
			t.Errorf("%s: folded %s, but unfolded %s", convolution, results[0], results[1])
		}
	}
}

func TestAConvolutionThatIsReadTwiceIsNotFolded(t *testing.T) {
	nodes := must(parsed(t, 22, matrix+taps+"c = Conv r k; m = Mul c 2.; y = Add m c").Import(graph.New(), nil))(t)
	needed := ir.Needed(ir.Func{Outputs: graphir.Nodes(nodes.Outputs)})
	if count := len(slices.DeleteFunc(needed, func(n *ir.Node) bool { return n.Op != ir.Conv })); count != 1 {
		t.Errorf("there are %d convolutions", count)
	}
}

func TestOneGraphServesAnyImageSize(t *testing.T) {
	r := newRunner(t, parsed(t, 22, `input x FLOAT n,1,w; weight k FLOAT 1,1,3 1,1,1
		c = Conv x k strides=[2] auto_pad=SAME_UPPER; p = MaxPool c kernel_shape=[2] strides=[2] ceil_mode=1; y = Resize p _ [1.,1.,2.]`))
	for width, want := range map[int]string{4: "float32[1 1 2] [[[7 7]]]", 5: "float32[1 1 4] [[[9 9 9 9]]]"} {
		if got := oneLine(must(r.Run(t.Context(), tensors{"x": counting(1, 1, width)}))(t)["y"]); got != want || len(r.specific) > 0 {
			t.Errorf("width %d: got %s from %d more imports, want %s", width, got, len(r.specific), want)
		}
	}
}

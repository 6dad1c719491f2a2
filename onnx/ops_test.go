package onnx

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

const matrix = "weight x FLOAT 2,3 1,2,3,4,5,6; "

// row is x as one image of one channel, and square is [[1 2] [3 4]] as one head.
const (
	row    = "r = Reshape x [1,1,6]; "
	square = "weight s FLOAT 1,1,2,2 1,2,3,4; "
)

// An opCase starts from matrix.
type opCase struct {
	opset      int
	text, want string
}

var opCases = slices.Concat(basicCases, windowCases, quantisedCases, attentionCases, algebraCases)

// basicCases hold the versions and corners that ONNX's own cases do not reach.
var basicCases = []opCase{
	{6, "y = Add x [10.,20.] broadcast=1 axis=0", "float32[2 3] [[11 12 13] [24 25 26]]"},
	{1, "y = Mul x [1.,0.,2.] broadcast=1 consumed_inputs=[0,0]", "float32[2 3] [[1 0 6] [4 0 12]]"},
	{1, "y = Greater x [3.] broadcast=1 axis=1", "bool[2 3] [[false false false] [true true true]]"},
	{15, "y = Pow [-1,-1,1,2,-3] [-3,-2,-5,-1,3]", "int64[5] [-1 1 1 0 -27]"},
	{15, "y = Pow [3] [39]", "int64[1] [4052555153018976267]"},
	{15, "y = Pow -2. [3]", "float32[1] [-8]"},
	{15, "y = Pow [-1.] [16777217]", "float32[1] [-1]"},
	{13, "y = Mod [-7,7] [3,-3]", "int64[2] [2 -2]"},
	{9, "y = Erf [0,9]", "int64[2] [0 1]"},
	{1, "y = Cast [2.7,-2.7] to=INT32", "int32[2] [2 -2]"},
	{1, "y = Clip x max=2.5", "float32[2 3] [[1 2 2.5] [2.5 2.5 2.5]]"},
	{13, "i = Div [-1.,1.] 0.; y = Clip i _ 1.", "float32[2] [-3.4028235e+38 1]"},
	{13, "y = Clip [-9223372036854775808,9223372036854775807]", "int64[2] [-9223372036854775808 9223372036854775807]"},
	{10, "i = Div [1.] 0.; y = IsInf i detect_positive=0 detect_negative=0", "bool[1] [false]"},
	{6, "n = Neg x; c = Reshape n [1,2,3]; y = PRelu c [1.,2.]", "float32[1 2 3] [[[-1 -2 -3] [-8 -10 -12]]]"},
	{11, "c = Reshape x [1,2,3]; y = Hardmax c", "float32[1 2 3] [[[0 0 0] [0 0 1]]]"},
	{13, "c = Reshape x [1,2,3]; y = Hardmax c", "float32[1 2 3] [[[0 0 1] [0 0 1]]]"},
	{11, "z = ConstantOfShape [1,2,2]; y = Softmax z", "float32[1 2 2] [[[0.25 0.25] [0.25 0.25]]]"},
	{13, "z = ConstantOfShape [2,0]; y = Softmax z", "float32[2 0] []"},
	{15, "c = Reshape x [1,2,3]; y = BatchNormalization c [2.,4.] [0.,1.] [1.,4.] [3.,15.] epsilon=1.", "float32[1 2 3] [[[0 1 2] [1 2 3]]]"},
	{6, "y = BatchNormalization [1.,2.] [2.] [1.] [0.] [1.] epsilon=0. is_test=1", "float32[2] [3 5]"},
	{7, "y,mask = Dropout [3.]", "float32[1] [3]; float32[1] [1]"},
	{13, "weight off BOOL , 0; y,mask = Dropout [3.] 0.5 off", "float32[1] [3]; bool[1] [true]"},
	{13, "i = Cast x to=7; y = Gemm i i 1 transB=1 alpha=0.5 beta=-2.", "int64[2 2] [[5 14] [14 36]]"},
	{13, "nan = Div 0. 0.; y = Gemm x x nan transB=1 beta=0.", "float32[2 2] [[14 32] [32 77]]"},

	{11, "y = ReduceSum x axes=[-1] keepdims=0", "float32[2] [6 15]"},
	{18, "y = ReduceSumSquare x noop_with_empty_axes=1", "float32[2 3] [[1 4 9] [16 25 36]]"},
	{18, "y = ReduceMean [-3,-4] keepdims=0", "int64[] -3"},
	{18, "y = ReduceL2 [3,4]", "int64[1] [5]"},
	{18, "y = ReduceL1 -2.", "float32[] 2"},
	{18, "y = ReduceMax []", "int64[1] [-9223372036854775808]"},
	{18, "h = Cast [300.,400.] to=10; y = ReduceL2 h", "float16[1] [500]"},
	{1, "v,i = TopK x k=1 axis=0", "float32[1 3] [[4 5 6]]; int64[1 3] [[1 1 1]]"},

	{13, "y = Gather x -1 axis=1", "float32[2] [3 6]"},
	{13, "i = ArgMin x axis=1 keepdims=0; y = Gather x i", "float32[2 3] [[1 2 3] [1 2 3]]"},
	{13, "weight i INT64 1,2 -1,0; y = GatherElements x i", "float32[1 2] [[4 2]]"},
	{11, "weight i INT64 2,2 1,-1,0,1; y = GatherND x i", "float32[2] [6 2]"},
	{13, "weight i INT64 2,2,1 2,0,-2,1; y = GatherND x i batch_dims=1", "float32[2 2] [[3 1] [5 5]]"},
	{9, "y = OneHot [-1,1,5] 2 [0,7]", "int64[3 2] [[0 0] [0 7] [0 0]]"},
	{11, "y = OneHot [-1.,0.9] [2.5] [0,7] axis=0", "int64[2 2] [[0 7] [7 0]]"},
	{11, "n = Cast [-1,1] to=13; y = OneHot n 2 [0,7]", "int64[2 2] [[0 0] [0 7]]"},
	{1, "y = Slice x starts=[-2] ends=[9] axes=[1]", "float32[2 2] [[2 3] [5 6]]"},
	{13, "y = Slice [1,2,3] [-9] [-9] _ [-1]", "int64[1] [1]"},
	{13, "y = Slice [1,2,3] [9] [-9] _ [-9223372036854775808]", "int64[1] [3]"},
	{13, "y = Slice [1,2,3] [2] [1]", "int64[0] []"},
	{1, "a,b = Split [1.,2.,3.] [1.,2.]", "float32[1] [1]; float32[2] [2 3]"},
	{18, "a,b,c,d = Split [1,2,3,4,5] num_outputs=4", "int64[2] [1 2]; int64[2] [3 4]; int64[1] [5]; int64[0] []"},
	{1, "y = Reshape x shape=[0,1,-1]", "float32[2 1 3] [[[1 2 3]] [[4 5 6]]]"},
	{1, "y = Concat x x", "float32[2 6] [[1 2 3 1 2 3] [4 5 6 4 5 6]]"},
	{1, "y = Tile x 2. 1.", "float32[2 6] [[1 2 3 1 2 3] [4 5 6 4 5 6]]"},
	{13, "y = Flatten [1,2] axis=1", "int64[2 1] [[1] [2]]"},
	{11, "y = Range 9007199254740993 9007199254740996 2", "int64[2] [9007199254740993 9007199254740995]"},
	{11, "y = Range 1. 0. -0.25", "float32[4] [1 0.75 0.5 0.25]"},
	{12, "y = Constant value_ints=[4,5]", "int64[2] [4 5]"},
	{13, "r = Sqrt [5.]; s = Cast r to=7; y = Expand 1 s", "int64[2] [1 1]"},
	{13, "b = Cast [258] to=2; s = Cast b to=7; y = Expand 1 s", "int64[2] [1 1]"},
}

func TestOps(t *testing.T) {
	for _, c := range opCases {
		if got, err := runOnce(t, parsed(t, c.opset, matrix+c.text), nil); err != nil || got != c.want {
			t.Errorf("opset %d: %s\ngot  %s, %v\nwant %s", c.opset, c.text, got, err, c.want)
		}
	}
}

var badCases = []struct {
	opset   int
	text    string
	kind    error
	message string
}{
	{13, "a = StringSplit x; b = Gelu a; c = StringSplit b; y = Upend c", errors.ErrUnsupported, "Gelu (in opset 13, though it came in 20), StringSplit, Upend"},
	{28, "y = Neg x", errors.ErrUnsupported, "opset 28"},
	{19, "y = Cast x to=17", errors.ErrUnsupported, "FLOAT8E4M3FN"},
	{21, "weight q FLOAT8E5M2 1 1; y = Cast q to=1", errors.ErrUnsupported, `"q" has the element type FLOAT8E5M2`},
	{21, "weight q INT4 2 1; t = Transpose q; y = Neg t", errors.ErrUnsupported, "input 0 holds integers of 4 bits"},
	{21, "y = QuantizeLinear x 1. output_dtype=22", errors.ErrUnsupported, `output "y" holds integers of 4 bits`},
	{21, "weight q INT8 1 1; y = DequantizeLinear q 1. 0", ErrFormat, "the zero point is int64"},
	{21, "y = QuantizeLinear x [1.,2.]", graph.ErrShape, "QuantizeLinear"},
	{18, "y = ScatterElements [1,2] [2] [5]", graph.ErrIndex, "[0, 2)"},
	{24, "y = TensorScatter x x [0,1] axis=1", graph.ErrIndex, "TensorScatter"},
	{13, "y = NegativeLogLikelihoodLoss x [0,3]", graph.ErrIndex, "[0, 3)"},
	{12, "y = Einsum x x equation=ab,bc", graph.ErrShape, "Einsum"},
	{22, row + "y = Conv r r group=2", graph.ErrShape, "Conv"},
	{22, row + "y = Conv r r strides=[0]", ErrFormat, "strides is [0]"},
	{22, row + "y = MaxPool r kernel_shape=[7]", graph.ErrShape, "spans 7"},
	{19, row + "y = Resize r _ [1.,1.,2.] [1,1,3]", ErrFormat, "either scales or sizes"},
	{13, "input s STRING 2; y = Identity s", errors.ErrUnsupported, `input "s"`},
	{6, "y = Dropout x", errors.ErrUnsupported, "training"},
	{9, "y,mean = BatchNormalization x [1.] [1.] [1.] [1.]", errors.ErrUnsupported, "training"},
	{13, "z = ConstantOfShape [1000000,1000000]; s = ReduceSum z; y = Range 0. s 1.", errors.ErrUnsupported, "operations"},
	{13, "z = ConstantOfShape [1,1,2000000]; k = ConstantOfShape [1,1,1000000]; c = Conv z k; s = ReduceSum c; y = Range 0. s 1.",
		errors.ErrUnsupported, "operations"},
	{23, square + angles + "weight at INT64 1,1 1; y = RotaryEmbedding s cos sin at", graph.ErrShape, "is [1 1 1], but must be [1 2 1]"},
	{18, "y = ReduceMean x axes=[0]", ErrFormat, `no attribute "axes" in opset 18`},
	{13, "y = ReduceMean x [0]", ErrFormat, "no input 1 in opset 13"},
	{13, "y = Softmax x axis=0.5", ErrFormat, "must be INT"},
	{13, "y = Add x", ErrFormat, "input 1 is missing"},
	{13, "y,z = Neg x", ErrFormat, "no output 1"},
	{13, "y = Neg later", ErrFormat, `"later" is no input`},
	{13, "y = Neg x; y = Abs x", ErrFormat, "defined again"},
	{13, "y = And [1] [2]", ErrFormat, "must hold bool"},
	{13, "a,b = Split [1,2,3]", ErrFormat, "do not add up"},
	{13, "y = Slice x [0,1] [1,2] [0,-2]", ErrFormat, "twice"},
	{11, "y = Range 0 5 0", ErrFormat, "delta is 0"},
	{13, "y = Slice x [0] [1] [0] [0]", graph.ErrValue, "step"},
	{13, "y = MatMul x x", graph.ErrShape, "at node 0"},
	{13, "y = Add x [1]", graph.ErrDType, "do not mix"},
	{13, "y = Softmax x axis=2", graph.ErrAxis, "Softmax at node 0"},
	{11, "y = Softmax [1.,2.]", graph.ErrAxis, "axis 1 is out of range for rank 1"},
	{13, "y = Gather x -3", graph.ErrIndex, "index -3"},
	{13, "y = Gather x [0,-3]", graph.ErrIndex, "Gather"},
	{13, "y = GatherND x [0,3]", graph.ErrIndex, "[0, 3)"},
}

func TestBadModels(t *testing.T) {
	for _, c := range badCases {
		_, err := runOnce(t, parsed(t, c.opset, matrix+c.text), nil)
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.message) {
			t.Errorf("opset %d: %s\ngot  %v\nwant %v and %q", c.opset, c.text, err, c.kind, c.message)
		}
	}
}

func TestMissingOpsIncludeOtherDomainsAndSubgraphs(t *testing.T) {
	file := sketch(13, matrix+"a = Relu x; y = Branch a")
	file.Graph.Node[0].Domain = new("com.example")
	extend(t, file.Graph.Node[1], `attribute {name: "then_branch" g {node {op_type: "Absent"}}}`)
	_, err := must(Parse(encode(t, file)))(t).Import(graph.New(), nil)
	if err == nil || !strings.HasSuffix(err.Error(), "uses Absent, Branch, com.example.Relu") {
		t.Error(err)
	}
}

func TestSparseConstants(t *testing.T) {
	const values = `dims: [2,2] values {name: "s" dims: 2 data_type: 1 float_data: [5,7]}`
	file := sketch(13, "c = Constant; y = Add c s")
	extend(t, file.Graph.Node[0], `attribute {name: "sparse_value" sparse_tensor {`+values+` indices {dims: 2 data_type: 7 int64_data: [1,2]}}}`)
	extend(t, file.Graph, `sparse_initializer {`+values+` indices {dims: [2,2] data_type: 7 int64_data: [0,0,1,0]}}`)
	if got := must(runOnce(t, must(Parse(encode(t, file)))(t), nil))(t); got != "float32[2 2] [[5 5] [14 0]]" {
		t.Error(got)
	}
}

func TestEluHasAGradientAtLargeInputs(t *testing.T) {
	g := graph.New()
	nodes := must(parsed(t, 13, "input x FLOAT 2; y = Elu x").Import(g, nil))(t)
	x := nodes.Inputs[0]
	got := evaluate(t, graph.Grad(nodes.Outputs[0].Sum(), x)[0], x.From(tensor.Of([]float32{1000, -1})))
	if err := compare(got, tensor.Of([]float32{1, float32(math.Exp(-1))}), modelTolerance); err != nil {
		t.Error(err)
	}
}

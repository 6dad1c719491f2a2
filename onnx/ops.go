package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
)

// An op builds the nodes for one of ONNX's operators. It handles every version from the opset since on.
type op struct {
	since int
	build func(*call) []*graph.Node
	// constants lists the inputs whose elements it needs while importing, and described those of which
	// it reads only the dtype or the shape.
	constants, described []int
	// steering lists the inputs that choose a branch or a number of trips.
	steering []int
}

func (o op) needsValue(input int) bool   { return slices.Contains(o.constants, input) }
func (o op) ignoresValue(input int) bool { return slices.Contains(o.described, input) }

// simple returns an op that has one output.
func simple(since int, build func(*call) *graph.Node, constants ...int) op {
	return op{since: since, constants: constants, build: func(c *call) []*graph.Node { return []*graph.Node{build(c)} }}
}

func (o op) describing(inputs ...int) op {
	o.described = inputs
	return o
}

var ops = map[string]op{
	"Add":            simple(1, pairwise((*graph.Node).Add, ir.Numbers)),
	"Sub":            simple(1, pairwise((*graph.Node).Sub, ir.Numbers)),
	"Mul":            simple(1, pairwise((*graph.Node).Mul, ir.Numbers)),
	"Div":            simple(1, pairwise((*graph.Node).Div, ir.Numbers)),
	"Pow":            simple(1, pairwise(power, ir.Numbers)),
	"Mod":            simple(10, modulo),
	"Min":            simple(1, variadic((*graph.Node).Minimum)),
	"Max":            simple(1, variadic((*graph.Node).Maximum)),
	"Sum":            simple(1, variadic((*graph.Node).Add)),
	"Mean":           simple(1, meanOfInputs),
	"And":            simple(1, pairwise((*graph.Node).And, ir.Bools)),
	"Or":             simple(1, pairwise((*graph.Node).Or, ir.Bools)),
	"Xor":            simple(1, pairwise((*graph.Node).Xor, ir.Bools)),
	"Not":            simple(1, unary((*graph.Node).Not, ir.Bools)),
	"BitwiseAnd":     simple(18, pairwise((*graph.Node).And, ir.Integers)),
	"BitwiseOr":      simple(18, pairwise((*graph.Node).Or, ir.Integers)),
	"BitwiseXor":     simple(18, pairwise((*graph.Node).Xor, ir.Integers)),
	"BitwiseNot":     simple(18, unary((*graph.Node).Not, ir.Integers)),
	"BitShift":       simple(11, bitShift),
	"Equal":          simple(1, pairwise((*graph.Node).Equal, ir.AllTypes)),
	"Less":           simple(1, pairwise((*graph.Node).Less, ir.Numbers)),
	"LessOrEqual":    simple(12, pairwise((*graph.Node).LessEqual, ir.Numbers)),
	"Greater":        simple(1, pairwise((*graph.Node).Greater, ir.Numbers)),
	"GreaterOrEqual": simple(12, pairwise((*graph.Node).GreaterEqual, ir.Numbers)),
	"Where":          simple(9, where),

	"Abs":        simple(1, unary((*graph.Node).Abs, ir.Numbers)),
	"Neg":        simple(1, unary((*graph.Node).Neg, ir.Numbers)),
	"Sign":       simple(9, unary((*graph.Node).Sign, ir.Numbers)),
	"Sqrt":       simple(1, unary((*graph.Node).Sqrt, ir.Floats)),
	"Reciprocal": simple(1, unary(reciprocal, ir.Floats)),
	"Exp":        simple(1, unary((*graph.Node).Exp, ir.Floats)),
	"Log":        simple(1, unary((*graph.Node).Log, ir.Floats)),
	"Tanh":       simple(1, unary((*graph.Node).Tanh, ir.Floats)),
	"Sigmoid":    simple(1, unary((*graph.Node).Sigmoid, ir.Floats)),
	"Erf":        simple(9, unary(erf, ir.Numbers)),
	"Sin":        simple(7, unary((*graph.Node).Sin, ir.Floats)),
	"Cos":        simple(7, unary((*graph.Node).Cos, ir.Floats)),
	"Tan":        simple(7, formula(tan)),
	"Asin":       simple(7, formula(asin)),
	"Acos":       simple(7, formula(acos)),
	"Atan":       simple(7, formula(atan)),
	"Sinh":       simple(9, formula(sinh)),
	"Cosh":       simple(9, formula(cosh)),
	"Asinh":      simple(9, formula(asinh)),
	"Acosh":      simple(9, formula(acosh)),
	"Atanh":      simple(9, formula(atanh)),
	"Floor":      simple(1, unary((*graph.Node).Floor, ir.Floats)),
	"Ceil":       simple(1, unary((*graph.Node).Ceil, ir.Floats)),
	"Round":      simple(11, unary((*graph.Node).Round, ir.Floats)),
	"IsNaN":      simple(9, unary((*graph.Node).IsNaN, ir.Floats)),
	"IsInf":      simple(10, isInfinite),
	"Clip":       simple(1, clip),
	"Cast":       simple(1, cast),
	"CastLike":   simple(15, castLike).describing(1),
	"BitCast":    simple(26, bitCast),

	"Relu":            simple(1, unary((*graph.Node).Relu, ir.Numbers)),
	"LeakyRelu":       simple(1, leakyRelu),
	"PRelu":           simple(1, pRelu),
	"Elu":             simple(1, elu),
	"Selu":            simple(1, selu),
	"Celu":            simple(12, celu),
	"HardSigmoid":     simple(1, hardSigmoid),
	"HardSwish":       simple(14, formula(hardSwish)),
	"Swish":           simple(24, swish(1)),
	"Mish":            simple(18, formula(mish)),
	"Softsign":        simple(1, formula(softsign)),
	"ThresholdedRelu": simple(10, thresholdedRelu),
	"Shrink":          simple(9, shrink),
	"Softplus":        simple(1, unary((*graph.Node).Softplus, ir.Floats)),
	"Gelu":            simple(20, gelu),
	"Softmax":         simple(1, alongAxis((*graph.Node).Softmax)),
	"LogSoftmax":      simple(1, alongAxis((*graph.Node).LogSoftmax)),
	"Hardmax":         simple(1, alongAxis(hardmax)),
	"Dropout":         {since: 1, build: dropout, constants: []int{2}},
	"MatMul":          simple(1, matMul),
	"Gemm":            simple(1, gemm),
	"Einsum":          simple(12, einsum),
	"Det":             simple(11, det),
	"Trilu":           simple(14, trilu),
	"Attention":       {since: 23, build: standardAttention},
	"RotaryEmbedding": simple(23, rotaryEmbedding),

	"NegativeLogLikelihoodLoss": simple(12, negativeLogLikelihoodLoss),
	"SoftmaxCrossEntropyLoss":   {since: 12, build: softmaxCrossEntropyLoss},

	"LayerNormalization":        {since: 17, build: layerNormalization},
	"BatchNormalization":        {since: 1, build: batchNormalization},
	"InstanceNormalization":     simple(1, instanceNormalization),
	"GroupNormalization":        simple(18, groupNormalization),
	"RMSNormalization":          {since: 23, build: rmsNormalization},
	"LRN":                       simple(1, localResponseNormalization),
	"LpNormalization":           simple(1, lpNormalization),
	"MeanVarianceNormalization": simple(9, meanVarianceNormalization),

	"Conv":              simple(1, conv),
	"ConvTranspose":     simple(1, convTranspose),
	"DeformConv":        simple(19, deformConv),
	"MaxPool":           {since: 1, build: maxPool},
	"AveragePool":       simple(1, averagePool),
	"LpPool":            simple(1, lpPool),
	"MaxUnpool":         simple(9, maxUnpool, 2),
	"GlobalAveragePool": simple(1, globalPool((*graph.Node).Mean)),
	"GlobalMaxPool":     simple(1, globalPool(reduceMax)),
	"GlobalLpPool":      simple(1, globalLpPool),
	"Col2Im":            simple(18, col2Im, 1, 2),
	"Resize":            simple(10, resize, 1, 2, 3),
	"Upsample":          simple(1, upsample, 1),
	"Pad":               simple(1, pad, 1, 3),
	"CenterCropPad":     simple(18, centerCropPad, 1),
	"DepthToSpace":      simple(1, depthToSpace),
	"SpaceToDepth":      simple(1, spaceToDepth),
	"GridSample":        simple(16, gridSample),
	"AffineGrid":        simple(20, affineGrid, 1),
	"RoiAlign":          simple(10, roiAlign),

	"ReduceSum":       simple(1, reduction(13, (*graph.Node).Sum), 1),
	"ReduceProd":      simple(1, reduction(18, (*graph.Node).Prod), 1),
	"ReduceMax":       simple(1, reduction(18, reduceMax), 1),
	"ReduceMin":       simple(1, reduction(18, reduceMin), 1),
	"ReduceMean":      simple(1, reduction(18, reduceMean), 1),
	"ReduceL1":        simple(1, reduction(18, reduceL1), 1),
	"ReduceL2":        simple(1, reduction(18, reduceL2), 1),
	"ReduceSumSquare": simple(1, reduction(18, reduceSumSquare), 1),
	"ReduceLogSum":    simple(1, reduction(18, reduceLogSum), 1),
	"ReduceLogSumExp": simple(1, reduction(18, reduceLogSumExp), 1),
	"ArgMax":          simple(1, indexReduction((*graph.Node).ArgMax)),
	"ArgMin":          simple(1, indexReduction((*graph.Node).ArgMin)),
	"CumSum":          simple(11, cumulative(ir.Sum, 0), 1),
	"CumProd":         simple(26, cumulative(ir.Prod, 1), 1),
	"TopK":            {since: 1, build: topK, constants: []int{1}},

	"Gather":          simple(1, gather),
	"GatherElements":  simple(11, gatherElements),
	"GatherND":        simple(11, gatherND),
	"Scatter":         simple(9, scatterElements),
	"ScatterElements": simple(11, scatterElements),
	"ScatterND":       simple(11, scatterND),
	"TensorScatter":   simple(24, tensorScatter),
	"ReverseSequence": simple(10, reverseSequence),
	"OneHot":          simple(9, oneHot, 1),
	"Slice":           simple(1, slice, 1, 2, 3, 4),
	"Split":           {since: 1, build: split, constants: []int{1}},

	"Identity":  simple(1, func(c *call) *graph.Node { return c.anyInput(0) }),
	"Reshape":   simple(1, reshape, 1),
	"Flatten":   simple(1, flatten),
	"Squeeze":   simple(1, squeeze, 1),
	"Unsqueeze": simple(1, unsqueeze, 1),
	"Transpose": simple(1, transpose),
	"Expand":    simple(8, expand, 1),
	"Concat":    simple(1, concat),
	"Tile":      simple(1, tile, 1, 2),

	"Constant":        simple(1, constant),
	"ConstantOfShape": simple(9, constantOfShape, 0),
	"Shape":           simple(1, shapeOf).describing(0),
	"Size":            simple(1, sizeOf).describing(0),
	"Range":           simple(11, sequence, 0, 1, 2),
	"EyeLike":         simple(9, eyeLike).describing(0),

	"NonZero":           measuring(9, nonZero),
	"Compress":          measuring(9, compress),
	"Unique":            measuring(11, unique),
	"NonMaxSuppression": measuring(10, nonMaxSuppression),

	"RNN":  {since: 1, build: rnn.build},
	"GRU":  {since: 1, build: gru.build},
	"LSTM": {since: 1, build: lstm.build},

	"SequenceEmpty":      simple(11, sequenceEmpty),
	"SequenceConstruct":  simple(11, sequenceConstruct),
	"SequenceLength":     simple(11, sequenceLength).describing(0),
	"SequenceAt":         simple(11, sequenceAt, 1),
	"SequenceInsert":     simple(11, sequenceInsert, 2),
	"SequenceErase":      simple(11, sequenceErase, 1),
	"SplitToSequence":    simple(11, splitToSequence, 1),
	"ConcatFromSequence": simple(11, concatFromSequence),
	"Optional":           simple(15, optional),
	"OptionalHasElement": simple(15, optionalHasElement).describing(0),
	"OptionalGetElement": simple(15, optionalGetElement),

	"RandomUniform":     simple(1, random(uniform)),
	"RandomNormal":      simple(1, random(normal)),
	"RandomUniformLike": simple(1, randomLike(uniform)).describing(0),
	"RandomNormalLike":  simple(1, randomLike(normal)).describing(0),
	"Bernoulli":         simple(15, bernoulli),
	"Multinomial":       simple(7, multinomial),

	"DFT":             simple(17, dft, 1, 2),
	"STFT":            simple(17, stft, 1, 3),
	"HannWindow":      simple(17, cosineWindow(0.5, -0.5), 0),
	"HammingWindow":   simple(17, cosineWindow(25.0/46, -21.0/46), 0),
	"BlackmanWindow":  simple(17, cosineWindow(0.42, -0.5, 0.08), 0),
	"MelWeightMatrix": simple(17, melWeightMatrix, 0, 1),

	"QuantizeLinear":        simple(10, quantizeLinear),
	"DequantizeLinear":      simple(10, dequantizeLinear),
	"DynamicQuantizeLinear": {since: 11, build: dynamicQuantizeLinear},
	"MatMulInteger":         simple(10, matMulInteger),
	"QLinearMatMul":         simple(10, qLinearMatMul),
	"ConvInteger":           simple(10, convInteger),
	"QLinearConv":           simple(10, qLinearConv),

	"SimplifiedLayerNormalization": {build: rmsNormalization}, // ONNX Runtime puts it among the standard ops

	microsoft + "QuantizeLinear":                   simple(0, quantizeLinear),
	microsoft + "DequantizeLinear":                 simple(0, dequantizeLinear),
	microsoft + "MatMulNBits":                      simple(0, matMulNBits),
	microsoft + "GatherBlockQuantized":             simple(0, gatherBlockQuantized),
	microsoft + "Attention":                        {build: microsoftAttention},
	microsoft + "MultiHeadAttention":               {build: multiHeadAttention},
	microsoft + "GroupQueryAttention":              {build: groupQueryAttention, constants: []int{6}},
	microsoft + "RotaryEmbedding":                  simple(0, microsoftRotaryEmbedding),
	microsoft + "SkipLayerNormalization":           {build: skipLayerNormalization},
	microsoft + "SkipSimplifiedLayerNormalization": {build: skipSimplifiedLayerNormalization},
	microsoft + "EmbedLayerNormalization":          {build: embedLayerNormalization},
	microsoft + "Gelu":                             simple(0, unary((*graph.Node).Gelu, ir.Floats)),
	microsoft + "BiasGelu":                         simple(0, biasGelu),
	microsoft + "FastGelu":                         simple(0, fastGelu),
	microsoft + "QuickGelu":                        simple(0, swish(1.702)),
}

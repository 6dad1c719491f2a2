package onnx

import (
	"slices"
	"testing"

	"github.com/tadpole/tadpole/tensor"
)

// The queries o are zeros, so each result is the mean of the values that its masks allow.
const (
	heads = square + "o = Mul s 0.; "
	// merged holds two tokens of one head as [batch, length, width], and cache has room for three.
	merged = heads + "m = Reshape s [1,2,2]; z = Mul m 0.; weight cache FLOAT 1,1,3,2 7,8,9,9,9,9; "
	angles = "weight cos FLOAT 2,1 1,0; weight sin FLOAT 2,1 0,1; "
)

var attentionCases = []opCase{
	{23, heads + "y = Attention o s s is_causal=1 softcap=1.", "float32[1 1 2 2] [[[[1 2] [2 3]]]]"},
	{23, heads + "y = Attention o s s [-10000.,0.] softcap=1.", "float32[1 1 2 2] [[[[3 4] [3 4]]]]"},
	{24, heads + "weight on BOOL 1 1; y = Attention o s s on", "float32[1 1 2 2] [[[[1 2] [1 2]]]]"},
	{24, heads + "y = Attention o s s _ _ _ [1]", "float32[1 1 2 2] [[[[1 2] [1 2]]]]"},
	{24, heads + "q = Slice o [0] [1] [2]; y = Attention q s s _ _ _ [2] is_causal=1", "float32[1 1 1 2] [[[[2 3]]]]"},
	{23, heads + "weight on BOOL 2 0,1; y = Attention o s s on is_causal=1", "float32[1 1 2 2] [[[[0 0] [3 4]]]]"},
	{23, heads + "b = Log [0.,1.]; y = Attention o s s b is_causal=1", "float32[1 1 2 2] [[[[0 0] [3 4]]]]"},
	{23, heads + "y,k,v,scores = Attention s s s [0.,-10000.] scale=2.",
		"float32[1 1 2 2] [[[[1 2] [1 2]]]]; float32[1 1 2 2] [[[[1 2] [3 4]]]]; float32[1 1 2 2] [[[[1 2] [3 4]]]]; float32[1 1 2 2] [[[[10 22] [22 50]]]]"},
	{23, merged + "q = Concat z z axis=2; y = Attention q m m q_num_heads=4 kv_num_heads=2", "float32[1 2 4] [[[2 2 3 3] [2 2 3 3]]]"},
	{23, square + angles + "weight at INT64 1,2 0,1; y = RotaryEmbedding s cos sin at", "float32[1 1 2 2] [[[[1 2] [-4 3]]]]"},
	{23, angles + "r = Reshape x [1,2,3]; weight at INT64 1,2 1,0; y = RotaryEmbedding r cos sin at num_heads=1 rotary_embedding_dim=2 interleaved=1",
		"float32[1 2 3] [[[-2 1 3] [4 5 6]]]"},
	{21, merged + angles + "y = com.microsoft.RotaryEmbedding m [0] cos sin", "float32[1 2 2] [[[1 2] [-4 3]]]"},
	{21, merged + "y = com.microsoft.MultiHeadAttention z m m [0.,0.,0.,0.,1.,2.] [1] num_heads=2", "float32[1 2 2] [[[2 4] [2 4]]]"},
	{21, merged + "q = Slice z [0] [1] [1]; y = com.microsoft.MultiHeadAttention q m m num_heads=1 unidirectional=1", "float32[1 1 2] [[[2 3]]]"},
	{21, merged + angles + "weight at INT64 1,2 0,0; " +
		"y,k = com.microsoft.GroupQueryAttention z m m _ _ [1] 2 cos sin at num_heads=1 kv_num_heads=1 do_rotary=1",
		"float32[1 2 2] [[[1 2] [2 3]]]; float32[1 1 2 2] [[[[1 2] [-4 3]]]]"},
	{21, merged + "weight w FLOAT 2,3 0,0,1,0,0,1; y = com.microsoft.Attention m w [0.,0.,1.] num_heads=1 unidirectional=1", "float32[1 2 1] [[[4] [6]]]"},
	{21, merged + "y,k,v = com.microsoft.GroupQueryAttention z z m cache cache [2] 3 num_heads=1 kv_num_heads=1 local_window_size=2",
		"float32[1 2 2] [[[4 5] [2 3]]]; float32[1 1 3 2] [[[[7 8] [0 0] [0 0]]]]; float32[1 1 3 2] [[[[7 8] [1 2] [3 4]]]]"},
	{21, "y = SimplifiedLayerNormalization [-2.,2.] [1.,3.] epsilon=0.", "float32[2] [-1 3]"},
	{21, "y = com.microsoft.SkipLayerNormalization [1.,2.] [0.,1.] [2.,3.] [1.,1.] [0.,2.]", "float32[2] [-1 4]"},
	{21, "y = com.microsoft.SkipSimplifiedLayerNormalization [1.,2.] [1.,-4.] [2.,3.]", "float32[2] [2 -3]"},
	{21, "weight i INT32 1,2 1,0; weight e FLOAT 2,2 0,1,5,0; y,n = com.microsoft.EmbedLayerNormalization i _ e e _ [1.,2.] [0.,1.] i",
		"float32[1 2 2] [[[1 -1] [1 -1]]]; int32[1] [1]"},
	{21, "y = com.microsoft.BiasGelu [1.,20.] [-1.,1.]", "float32[2] [0 21]"},
}

func TestADynamicMaskOfOneKeyStretchesBeforeOpset24(t *testing.T) {
	m := parsed(t, 23, "input mask FLOAT n; "+heads+"y = Attention o s s mask")
	if got, err := runOnce(t, m, tensors{"mask": counting(1)}); got != "float32[1 1 2 2] [[[[2 3] [2 3]]]]" {
		t.Error(got, err)
	}
}

// The lengths come from the mask, as in the decoders that ONNX Runtime's tools write.
func TestOneGraphServesAGrowingCache(t *testing.T) {
	r := newRunner(t, parsed(t, 21, `input v FLOAT b,s,1; input past FLOAT b,1,p,1; input mask INT64 b,t; q = Mul v 0.
		n = ReduceSum mask [1]; last = Sub n 1; shape = Shape mask; total = Gather shape 1
		y,keys,present = com.microsoft.GroupQueryAttention q q v past past last total num_heads=1 kv_num_heads=1`))
	past := tensor.Of([]float32{1}, 1, 1, 1, 1)
	for _, token := range []int{2, 3, 4} {
		mask := tensor.Of(slices.Repeat([]int{1}, token), 1, token)
		results := must(r.Run(t.Context(), tensors{"v": tensor.Of([]float32{float32(token)}, 1, 1, 1), "past": past, "mask": mask}))(t)
		mean := tensor.Of([]float32{float32(token+1) / 2}, 1, 1, 1)
		if err := compare(results["y"], mean, modelTolerance); err != nil || len(r.specific) > 0 {
			t.Errorf("token %d: %v, after %d more imports", token, err, len(r.specific))
		}
		past = results["present"]
	}
}

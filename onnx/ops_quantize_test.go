package onnx

import (
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
)

const (
	bytesAndZeros = "weight a UINT8 2,2 1,2,3,255; weight b INT8 2,2 -128,1,2,3; weight za UINT8 2 1,3; weight zb INT8 2 0,1; "
	// fourBits is one row of the numbers 0 to 7.
	fourBits = "weight w UINT8 1,1,4 16,50,84,118; "
)

var quantisedCases = []opCase{
	{10, "y = QuantizeLinear [-9.,1.,3.,5.,999.] 2.", "uint8[5] [0 0 2 2 255]"},
	{13, "weight z INT8 2 -1,126; y = QuantizeLinear x [1.,2.] z axis=0", "int8[2 3] [[0 1 2] [127 127 127]]"},
	{21, "weight z INT4 , 15; q = QuantizeLinear [-20.,3.,20.] 1. z; y = DequantizeLinear q 1. z", "float32[3] [-7 3 8]"},
	{25, "q = QuantizeLinear x 2. output_dtype=25; y = Cast q to=3", "int8[2 3] [[0 1 2] [2 2 3]]"},
	{21, "weight q INT4 3 135,15; y = DequantizeLinear q [1.,10.] axis=0 block_size=2", "float32[3] [7 -8 -10]"},
	{25, "weight q INT2 2,2 228; t = Transpose q; y = DequantizeLinear t 2.", "float32[2 2] [[0 -4] [2 -2]]"},
	{11, "y,s,z = DynamicQuantizeLinear [-10.,0.,500.]", "uint8[3] [0 5 255]; float32[] 2; uint8[] 5"},
	{11, "y,s,z = DynamicQuantizeLinear [0.,0.]", "uint8[2] [0 0]; float32[] 1; uint8[] 0"},
	{10, bytesAndZeros + "y = MatMulInteger a b za zb", "int32[2 2] [[2 2] [504 504]]"},
	{10, bytesAndZeros + "y = MatMulInteger za b _ zb", "int32[2] [-122 6]"},
	{10, bytesAndZeros + "weight z INT8 , 1; y = QLinearMatMul a 0.5 za b [1.,2.] zb 2. z", "int8[2 2] [[1 2] [127 127]]"},
	{21, fourBits + "y = com.microsoft.MatMulNBits [1.,1.,10.] w [2.] _ _ [0.5] K=3 N=1 block_size=8", "float32[1] [-149.5]"},
	{21, fourBits + "weight z UINT8 1 241; y = com.microsoft.MatMulNBits [1.,1.,10.] w [2.] z K=3 N=1 block_size=8", "float32[1] [18]"},
	{21, "weight w UINT8 2,4 0,0,0,0,16,50,84,118; weight f FLOAT 2,1 1,2; y = com.microsoft.GatherBlockQuantized w -1 f block_size=8",
		"float32[8] [-16 -14 -12 -10 -8 -6 -4 -2]"},
}

func TestFourBitWeightsStayPacked(t *testing.T) {
	g := graph.New()
	must(parsed(t, 21, "weight q UINT4 2,4 1,2,3,4; y = DequantizeLinear q 2.").Import(g, nil))(t)
	bytes := 0
	for _, n := range graphir.Graph(g).Nodes() {
		if n.Op == ir.Const {
			bytes = max(bytes, len(ir.ArrayOf(n.Value).Bytes()))
		}
	}
	if bytes != 4 {
		t.Errorf("the largest constant has %d bytes, for 8 elements", bytes)
	}
}

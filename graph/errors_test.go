package graph_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// A mistake is made by a function of one line. Its error starts with the op's name and holds the text.
type mistake struct {
	op   string
	kind error
	text string
	make func() node
}

func (m mistake) check(t *testing.T, err error) {
	t.Helper()
	pc := reflect.ValueOf(m.make).Pointer()
	file, line := runtime.FuncForPC(pc).FileLine(pc)
	fails(t, err, m.kind, m.text, fmt.Sprintf(" at %s:%d: ", path.Base(file), line))
	if words := strings.FieldsFunc(fmt.Sprint(err), func(r rune) bool { return strings.ContainsRune(" (:", r) }); words[0] != m.op {
		t.Errorf("the error does not start with %s: %v", m.op, err)
	}
}

func buildingMistakes() []mistake {
	g := graph.New()
	x, y, flags := g.Input("x", f32, 2, 3), g.Input("y", f32, 4), g.Input("flags", tensor.Bool, 2, 3)
	i, j, empty := g.Input("i", i32, 2, 3), g.Input("j", i32, 4), g.Input("empty", f32, 0)
	key := g.Key(1)
	const (
		xy, yx, ij    = "(float32[2 3], float32[4])", "(float32[4], float32[2 3])", "(int32[2 3], int32[4])"
		ofX, ofI, ofB = "(float32[2 3])", "(int32[2 3])", "(bool[2 3])"
	)
	shape, dtype, axis, index, value, name := graph.ErrShape, graph.ErrDType, graph.ErrAxis, graph.ErrIndex, graph.ErrValue, graph.ErrName
	first := func(n, _ node) node { return n }
	return append(windowMistakes(), []mistake{
		{"Add", shape, xy, func() node { return x.Add(y) }},
		{"Sub", shape, xy, func() node { return x.Sub(y) }},
		{"Mul", shape, xy, func() node { return x.Mul(y) }},
		{"Div", shape, xy, func() node { return x.Div(y) }},
		{"Rem", shape, xy, func() node { return x.Rem(y) }},
		{"FloorDiv", shape, xy, func() node { return x.FloorDiv(y) }},
		{"Mod", shape, xy, func() node { return x.Mod(y) }},
		{"Pow", shape, xy, func() node { return x.Pow(y) }},
		{"Atan2", shape, xy, func() node { return x.Atan2(y) }},
		{"Minimum", shape, xy, func() node { return x.Minimum(y) }},
		{"Maximum", shape, xy, func() node { return x.Maximum(y) }},
		{"AbsMinimum", shape, xy, func() node { return x.AbsMinimum(y) }},
		{"AbsMaximum", shape, yx, func() node { return x.AbsMaximum(y) }},
		{"IGamma", shape, xy, func() node { return x.IGamma(y) }},
		{"IGammac", shape, xy, func() node { return x.IGammac(y) }},
		{"DivOrZero", shape, xy, func() node { return x.DivOrZero(y) }},
		{"Equal", shape, xy, func() node { return x.Equal(y) }},
		{"NotEqual", shape, xy, func() node { return x.NotEqual(y) }},
		{"Less", shape, xy, func() node { return x.Less(y) }},
		{"LessEqual", shape, xy, func() node { return x.LessEqual(y) }},
		{"Greater", shape, yx, func() node { return x.Greater(y) }},
		{"GreaterEqual", shape, yx, func() node { return x.GreaterEqual(y) }},
		{"MatMul", shape, xy, func() node { return x.MatMul(y) }},
		{"MeanSquaredError", shape, xy, func() node { return x.MeanSquaredError(y) }},
		{"And", shape, ij, func() node { return i.And(j) }},
		{"Or", shape, ij, func() node { return i.Or(j) }},
		{"Xor", shape, ij, func() node { return i.Xor(j) }},
		{"ShiftLeft", shape, ij, func() node { return i.ShiftLeft(j) }},
		{"ShiftRight", shape, ij, func() node { return i.ShiftRight(j) }},
		{"RotateLeft", dtype, "(int32[2 3], float32[4])", func() node { return i.RotateLeft(y) }},
		{"RotateRight", dtype, "(int32[2 3], float32[4])", func() node { return i.RotateRight(y) }},
		{"Sqrt", dtype, ofI, func() node { return i.Sqrt() }},
		{"Floor", dtype, ofI, func() node { return i.Floor() }},
		{"Ceil", dtype, ofI, func() node { return i.Ceil() }},
		{"Round", dtype, ofI, func() node { return i.Round() }},
		{"Trunc", dtype, ofI, func() node { return i.Trunc() }},
		{"Exp", dtype, ofI, func() node { return i.Exp() }},
		{"Log", dtype, ofI, func() node { return i.Log() }},
		{"Tanh", dtype, ofI, func() node { return i.Tanh() }},
		{"Sigmoid", dtype, ofI, func() node { return i.Sigmoid() }},
		{"Erf", dtype, ofI, func() node { return i.Erf() }},
		{"Sin", dtype, ofI, func() node { return i.Sin() }},
		{"Cos", dtype, ofI, func() node { return i.Cos() }},
		{"Log1p", dtype, ofI, func() node { return i.Log1p() }},
		{"Expm1", dtype, ofI, func() node { return i.Expm1() }},
		{"Gelu", dtype, ofI, func() node { return i.Gelu() }},
		{"GeluTanh", dtype, ofI, func() node { return i.GeluTanh() }},
		{"Softplus", dtype, ofI, func() node { return i.Softplus() }},
		{"Mean", dtype, ofI, func() node { return i.Mean() }},
		{"Variance", dtype, ofI, func() node { return i.Variance() }},
		{"LogSumExp", dtype, ofI, func() node { return i.LogSumExp() }},
		{"Neg", dtype, ofB, func() node { return flags.Neg() }},
		{"Abs", dtype, ofB, func() node { return flags.Abs() }},
		{"Sign", dtype, ofB, func() node { return flags.Sign() }},
		{"Relu", dtype, "bool[2 3]", func() node { return flags.Relu() }},
		{"Not", dtype, ofX, func() node { return x.Not() }},
		{"FirstIndex", dtype, ofX, func() node { return x.FirstIndex() }},
		{"LastIndex", dtype, ofX, func() node { return x.LastIndex() }},
		{"Swaps", dtype, ofX, func() node { return x.Swaps() }},
		{"Sum", axis, ofX, func() node { return x.Sum(2) }},
		{"Prod", axis, ofX, func() node { return x.Prod(2) }},
		{"Max", axis, ofX, func() node { return x.Max(2) }},
		{"Min", axis, ofX, func() node { return x.Min(2) }},
		{"ArgMax", axis, ofX, func() node { return x.ArgMax(2) }},
		{"ArgMin", axis, ofX, func() node { return x.ArgMin(2) }},
		{"ArgAbsMax", axis, ofX, func() node { return x.ArgAbsMax(2) }},
		{"ArgAbsMin", axis, ofX, func() node { return x.ArgAbsMin(2) }},
		{"Any", axis, ofX, func() node { return x.Any(2) }},
		{"All", axis, ofX, func() node { return x.All(2) }},
		{"Softmax", axis, ofX, func() node { return x.Softmax(2) }},
		{"LogSoftmax", axis, ofX, func() node { return x.LogSoftmax(2) }},
		{"Squeeze", axis, ofX, func() node { return x.Squeeze(2) }},
		{"Square", dtype, "bool[2 3]", func() node { return flags.Square() }},
		{"Add", dtype, "(float32[2 3], int32[2 3])", func() node { return x.Add(i) }},
		{"Add", dtype, "0.5 does not fit in int32", func() node { return i.Add(g.Scalar(0.5)) }},
		{"Add", graph.ErrNode, "(float32[2 3], nil)", func() node { return x.Add(nil) }},
		{"Add", graph.ErrNode, "another graph", func() node { return x.Add(graph.New().Int(1)) }},
		{"Where", dtype, "the condition", func() node { return x.Where(x, x) }},
		{"Where", shape, "(bool[2 3], float32[2 3], float32[4])", func() node { return flags.Where(x, y) }},
		{"Clip", shape, xy, func() node { return x.Clip(y, x) }},
		{"Cast", dtype, ofX, func() node { return x.Cast(0) }},
		{"Bitcast", dtype, ofX, func() node { return x.Bitcast(i64) }},
		{"Sum", axis, "[1 -1] repeats axis 1", func() node { return x.Sum(1, -1) }},
		{"Max", shape, "(float32[0])", func() node { return empty.Max() }},
		{"ArgAbsMin", shape, "empty", func() node { return empty.ArgAbsMin() }},
		{"Softmax", shape, "empty", func() node { return empty.Softmax(0) }},
		{"LayerNorm", axis, ofX, func() node { return x.LayerNorm(1e-5, -3) }},
		{"LayerNorm", value, "epsilon", func() node { return x.LayerNorm(-1) }},
		{"CrossEntropy", shape, "(float32[2 3], int32[4])", func() node { return x.CrossEntropy(j) }},
		{"CrossEntropy", dtype, "labels must be integers", func() node { return x.CrossEntropy(y) }},
		{"Dropout", value, ofX, func() node { return x.Dropout(key, 1.5) }},
		{"Dropout", graph.ErrNode, "graph", func() node { return x.Dropout(graph.Key{}, 0.5) }},
		{"Reshape", shape, ofX, func() node { return x.Reshape(4, -1) }},
		{"Reshape", shape, "-1", func() node { return x.Reshape(-1, -1) }},
		{"Reshape", shape, "2.5 (float64)", func() node { return x.Reshape(2.5) }},
		{"Reshape", shape, `no input has a dim named "n"`, func() node { return x.Reshape("n") }},
		{"BroadcastTo", shape, ofX, func() node { return x.BroadcastTo(3, 3) }},
		{"Transpose", axis, ofX, func() node { return x.Transpose(0) }},
		{"Unsqueeze", axis, ofX, func() node { return x.Unsqueeze(3) }},
		{"Squeeze", shape, ofX, func() node { return x.Squeeze(0) }},
		{"Along", shape, "(float32[4], float32[2 3])", func() node { return y.Along(x, 1) }},
		{"Along", axis, "float32[2 3]", func() node { return y.Along(x, 2) }},
		{"Slice", index, ofX, func() node { return x.Slice(1, 1, 4) }},
		{"Slice", index, "start", func() node { return x.Slice(1, -1, 2) }},
		{"Slice", index, "past its stop", func() node { return x.Slice(1, 2, 1) }},
		{"Step", value, ofX, func() node { return x.Step(0, 0) }},
		{"Take", dtype, xy, func() node { return x.Take(y, 0) }},
		{"TakeAlong", shape, "(float32[2 3], int32[4])", func() node { return x.TakeAlong(j, 0) }},
		{"Scatter", shape, "(float32[2 3], int32[4], float32[4])", func() node { return x.Scatter(j, y, 0) }},
		{"ScatterAlong", shape, "(float32[2 3], int32[2 3], float32[4])", func() node { return x.ScatterAlong(i, y, 0) }},
		{"ScatterMax", shape, "(float32[2 3], int32[4], float32[4])", func() node { return x.ScatterMax(j, y, 0) }},
		{"ScatterMaxAlong", shape, "(float32[2 3], int32[2 3], float32[4])", func() node { return x.ScatterMaxAlong(i, y, 0) }},
		{"ScatterMin", shape, "(float32[2 3], int32[4], float32[4])", func() node { return x.ScatterMin(j, y, 0) }},
		{"ScatterMinAlong", shape, "(float32[2 3], int32[2 3], float32[4])", func() node { return x.ScatterMinAlong(i, y, 0) }},
		{"SetSlice", shape, "same rank", func() node { return x.SetSlice(0, g.Int(0), y) }},
		{"SliceAt", shape, "(float32[2 3], int32[4])", func() node { return x.SliceAt(0, j, 1) }},
		{"Length", name, "already used", func() node { n, _ := g.Length("x"); return n }},
		{"Print", value, ofX, func() node { return x.Print(nil, "x") }},
		{"ScatterAdd", shape, "(float32[2 3], int32[4], float32[4])", func() node { return x.ScatterAdd(j, y, 0) }},
		{"ScatterAddAlong", shape, "(float32[2 3], int32[2 3], float32[4])", func() node { return x.ScatterAddAlong(i, y, 0) }},
		{"Shuffle", shape, "(float32[2 3], int32[4])", func() node { return x.Shuffle(j) }},
		{"Shuffle", shape, "6 slices", func() node { return x.Shuffle(j, 0, 1) }},
		{"TopK", shape, ofX, func() node { return first(x.TopK(4, 1)) }},
		{"BottomK", axis, ofX, func() node { return first(x.BottomK(1, 2)) }},
		{"OneHot", dtype, "float32[2 3]", func() node { return x.OneHot(f32, 3) }},
		{"Concat", shape, xy, func() node { return graph.Concat(0, x, y) }},
		{"Concat", graph.ErrNode, "no parts", func() node { return graph.Concat(0) }},
		{"Stack", shape, xy, func() node { return graph.Stack(0, x, y) }},
		{"Pad", shape, xy, func() node { return x.Pad(0, 1, 1, y) }},
		{"CumSum", dtype, "(bool[2 3])", func() node { return x.Less(x).CumSum(0) }},
		{"CumProd", dtype, ofB, func() node { return flags.CumProd(0) }},
		{"CumMax", axis, ofX, func() node { return x.CumMax(2) }},
		{"CumMin", axis, ofX, func() node { return x.CumMin(2) }},
		{"Rsqrt", dtype, ofI, func() node { return i.Rsqrt() }},
		{"Silu", dtype, ofI, func() node { return i.Silu() }},
		{"Std", dtype, ofI, func() node { return i.Std() }},
		{"Norm", axis, ofX, func() node { return x.Norm(2) }},
		{"SegmentSum", shape, "(float32[2 3], int32[4])", func() node { return x.SegmentSum(j, 5) }},
		{"Sort", axis, ofX, func() node { return x.Sort(2) }},
		{"ArgSort", axis, ofX, func() node { return x.ArgSort(2) }},
		{"Quantile", value, "q is 50", func() node { return x.Quantile(50) }},
		{"Quantile", shape, "empty", func() node { return empty.Quantile(0.5) }},
		{"SearchSorted", shape, xy, func() node { return x.SearchSorted(y, false) }},
		{"SearchSorted", dtype, "(float32[4], int32[4])", func() node { return y.SearchSorted(j, false) }},
		{"Split", shape, "[2 2] must add up to 3", func() node { return x.Split(1, 2, 2)[0] }},
		{"Split", shape, "negative", func() node { return x.Split(1, -1, -1)[1] }},
		{"Tile", shape, "negative", func() node { return x.Tile(-1) }},
		{"Compress", dtype, "must be bool", func() node { return x.Compress(x, 0) }},
		{"Unique", dtype, "untyped", func() node { values, _, _ := g.Scalar(1).Unique(); return values }},
		{"Roll", axis, ofX, func() node { return x.Roll(2, 1) }},
		{"Triu", shape, "(float32[4])", func() node { return y.Triu(0) }},
		{"Tril", shape, "1.5", func() node { return x.Tril(1.5) }},
		{"Einsum", shape, "j has the lengths 3 and 4", func() node { return graph.Einsum("ij,j", x, y) }},
		{"Einsum", shape, "describes 2 operands, not 1", func() node { return graph.Einsum("ij,j", x) }},
		{"Einsum", shape, "operand 0 has 2 axes, not 3", func() node { return graph.Einsum("ij...k", x) }},
		{"Einsum", shape, "k must occur in an operand", func() node { return graph.Einsum("ij->k", x) }},
		{"Einsum", shape, "only once in the result", func() node { return graph.Einsum("ij->ii", x) }},
		{"Einsum", shape, "letters", func() node { return graph.Einsum("i1", x) }},
		{"Einsum", shape, "diagonal", func() node { return graph.Einsum("ii", y.Unsqueeze(0)) }},
		{"Einsum", dtype, "int32", func() node { return graph.Einsum("i,i", y, j) }},
		{"Categorical", dtype, ofI, func() node { return key.Categorical(i) }},
		{"Sum", dtype, "not bool; use Cast", func() node { return x.Less(x).Sum() }},
		{"Transpose", axis, "list every axis", func() node { return x.Unsqueeze(0).Transpose(-1, -2) }},
		{"Slice", index, "to count from the end, subtract from Dim", func() node { return x.Slice(1, -1, 3) }},
		{"Slice", index, "to count from the end, subtract from Dim", func() node { return x.Slice(1, 1, -1) }},
		{"MatMul", shape, "(float32[2 3], float32[2 3])", func() node { return x.MatMul(x) }},
		{"WithGradient", graph.ErrGradient, ofX, func() node { return x.WithGradient(nil) }},
		{"Named", name, "already used", func() node { return x.Neg().Named("y") }},
		{"Named", name, "empty", func() node { return x.Named("") }},
		{"Iota", axis, "Dim(float32[2 3])", func() node { return g.Iota(x.Dim(2)) }},
		{"Input", name, "already used at errors_test.go:", func() node { return g.Input("x", f32) }},
		{"Input", name, "needs a name", func() node { return g.Input("", f32) }},
		{"Input", dtype, `"z"`, func() node { return g.Input("z", 0) }},
		{"Input", shape, "negative", func() node { return g.Input("z", f32, -1) }},
		{"Input", shape, "overflows", func() node { return g.Input("z", f32, math.MaxInt/2, 3) }},
		{"Input", shape, "rank 33", func() node { return g.Input("z", f32, make([]int, 33)) }},
		{"Const", value, "nil", func() node { return g.Const(nil) }},
		{"Const", value, "[2 2]", func() node { return g.Const(tensor.Of([]int32{1}, 2, 2)) }},
		{"Var", graph.ErrFeed, "depends on an input", func() node { return g.Var("v", x) }},
		{"Var", dtype, "untyped", func() node { return g.Var("v", g.Scalar(1)) }},
		{"Zeros", shape, "negative", func() node { return g.Zeros(f32, -2) }},
		{"Ones", dtype, "not a dtype", func() node { return g.Ones(99) }},
		{"Iota", shape, "negative", func() node { return g.Iota(-1) }},
		{"DimValue", shape, "divided by zero", func() node { return g.DimValue(x.Dim(0).FloorDiv(0)) }},
		{"Lookup", name, `"z"`, func() node { return g.Lookup("z") }},
		{"Uniform", dtype, "int32", func() node { return key.Uniform(i32, 2) }},
		{"Normal", shape, "negative", func() node { return key.Normal(f32, -2, -2) }},
		{"Perm", shape, "negative", func() node { return key.Perm(-1) }},
		{"At", dtype, "(float32[4])", func() node { return key.At(y).Perm(2) }},
		{"At", shape, "(int32[4])", func() node { return key.At(j).Perm(2) }},
		{"GlorotUniform", shape, "two or more dims", func() node { return key.GlorotUniform(f32, 3) }},
		{"HeNormal", dtype, "bool", func() node { return key.HeNormal(tensor.Bool, 3, 3) }},
		{"LeCunNormal", shape, "two or more dims", func() node { return key.LeCunNormal(f32) }},
	}...)
}

func TestErrorsNameTheOpItsOperandsAndTheLine(t *testing.T) {
	for _, m := range buildingMistakes() {
		failed := m.make()
		m.check(t, failed.Err())
		if later := failed.Exp().Sum(9); !errors.Is(later.Err(), failed.Err()) {
			t.Errorf("the error %v became %v", failed.Err(), later.Err())
		}
	}
}

func TestEveryOpHasAMistake(t *testing.T) {
	cannotFail := []string{"IsNaN", "IsInf", "IsFinite", "StopGradient", "NonZero", "Scalar", "Int"}
	mistakes := buildingMistakes()
	for _, receiver := range []any{node(nil), (*graph.Graph)(nil), graph.Key{}} {
		for method := range reflect.TypeOf(receiver).Methods() {
			builds := method.Type.NumOut() > 0 && method.Type.Out(0) == reflect.TypeFor[node]()
			covered := slices.ContainsFunc(mistakes, func(m mistake) bool { return m.op == method.Name })
			if builds && !covered && !slices.Contains(cannotFail, method.Name) {
				t.Errorf("no mistake for %s", method.Name)
			}
		}
	}
}

func TestMistakesThatWaitForTheFeedsNameTheirLineToo(t *testing.T) {
	g := graph.New()
	x, y, i := g.Input("x", f32, "rows", 3), g.Input("y", f32, "n"), g.Input("i", i32, "m")
	feeds := []graph.Arg{
		x.From(tensor.Of(make([]float32, 6), 2, 3)), y.From(tensor.Of([]float32{1})), i.From(tensor.Of([]int32{0, 3})),
	}
	for _, m := range []mistake{
		{"Add", graph.ErrShape, "(float32[2 3], float32[1])", func() node { return x.Add(y) }},
		{"Greater", graph.ErrShape, "never stretches", func() node { return x.Greater(y) }},
		{"Along", graph.ErrShape, "1 (n)", func() node { return y.Along(x, 0) }},
		{"Squeeze", graph.ErrShape, "2 (rows)", func() node { return x.Squeeze(0) }},
		{"Reshape", graph.ErrShape, "(float32[2 3])", func() node { return x.Reshape(4, -1) }},
		{"MatMul", graph.ErrShape, "inner lengths", func() node { return x.MatMul(y) }},
		{"Slice", graph.ErrIndex, "(float32[1])", func() node { return y.Slice(0, 0, "rows") }},
		{"ArgMax", graph.ErrShape, "empty", func() node { return y.Slice(0, 1, "n").ArgMax() }},
		{"MeanSquaredError", graph.ErrShape, "1 (n)", func() node { return x.Sum(1).MeanSquaredError(y) }},
		{"Split", graph.ErrShape, "2 (rows)", func() node { return x.Split(0, 1, 2)[0] }},
		{"Einsum", graph.ErrShape, "1 (n)", func() node { return graph.Einsum("ij,i->j", x, y) }},
		{"SegmentSum", graph.ErrIndex, "int32[2]", func() node { return x.SegmentSum(i, 3) }},
		{"Take", graph.ErrIndex, "(float32[2 3], int32[2])", func() node { return x.Take(i, 1) }},
		{"Shuffle", graph.ErrIndex, "(float32[2 3], int32[2])", func() node { return x.Shuffle(i) }},
		{"Swaps", graph.ErrIndex, "(int32[2])", func() node { return i.Swaps() }},
		{"OneHot", graph.ErrIndex, "int32[2]", func() node { return i.OneHot(f32, 3) }},
		{"CrossEntropy", graph.ErrIndex, "float32[2 3]", func() node { return x.CrossEntropy(i) }},
		{"Mod", graph.ErrValue, "(int32[2], int32[2])", func() node { return i.Mod(i) }},
		{"Pow", graph.ErrValue, "(int32[2], int32[2])", func() node { return i.Pow(i.Neg()) }},
	} {
		n := m.make()
		if n.Err() != nil {
			t.Errorf("it failed too soon: %v", n.Err())
		}
		m.check(t, runError(t, n, feeds...))
	}
}

// sharedLayer builds a mistake that waits for the feed if x's width is named.
func sharedLayer(x node, scope string) (y node) {
	x.Graph().Scope(scope, func() { y = x.MatMul(x.Graph().Ones(f32, 4, 2)) })
	return y
}

func TestAnErrorInASharedFunctionNamesItsScopeAndCaller(t *testing.T) {
	g := graph.New()
	fixed, named := g.Input("fixed", f32, 3), g.Input("named", f32, "n")
	feed := named.From(tensor.Of(make([]float32, 3)))
	fails(t, sharedLayer(fixed, "first").Err(), graph.ErrShape, `(in scope "first", called from `+here()+")")
	fails(t, sharedLayer(fixed, "").Err(), graph.ErrShape, "(called from "+here()+")")
	fails(t, runError(t, sharedLayer(named, "second"), feed), graph.ErrShape, `(in scope "second", called from `+here()+")")
	if err := fixed.Sum(1).Err(); strings.Contains(err.Error(), "called from") {
		t.Errorf("no line of the user's called this test: %v", err)
	}
}

func TestMistakesInUpdates(t *testing.T) {
	g := graph.New()
	v, x := g.Var("v", g.Zeros(i32, 2)), g.Input("x", i32, "n")
	compiled := func(updates ...graph.Update) error {
		_, err := start(t, g).Compile(graph.Func{Updates: updates})
		return err
	}
	fails(t, compiled(graph.Assign(x, v)), graph.ErrNode, "Assign(int32[n], int32[2]) at "+here(), "x is not a variable")
	fails(t, compiled(graph.Assign(v, v.Cast(f32))), graph.ErrDType, here(), `"v"`)
	fails(t, compiled(graph.Assign(v, v.Sum())), graph.ErrShape, here(), `"v"`)
	fails(t, compiled(graph.Assign(v, g.Scalar(0.5))), graph.ErrValue, here())
	fails(t, compiled(graph.Assign(v, v.Neg()), graph.Assign(v, v.Abs())), graph.ErrNode, here(), "twice")
	fails(t, compiled(graph.Update{}), graph.ErrNode, "update 0")
}

// Each method meets every mixture of awkward arguments, and must return: with a node that is sound or has an error.
func TestNoArgumentsCauseAPanic(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	g := graph.New()
	x := g.Input("x", f32, "n", 2)
	nodes := []any{
		node(nil), new(graph.Node), x.Sum(9), graph.New().Int(1), x, g.Scalar(0.5), g.Int(-3).BroadcastTo(2),
		g.Iota(2), g.Ones(tensor.Bool, 0), g.Ones(tensor.Float16, slices.Repeat([]int{1}, 32)), g.Ones(tensor.Uint8),
		x.Unsqueeze(0),
	}
	ints := []any{0, -1, 1, math.MaxInt, math.MinInt}
	choices := map[reflect.Type][]any{
		reflect.TypeFor[*graph.Graph]():            {g, (*graph.Graph)(nil), new(graph.Graph)},
		reflect.TypeFor[node]():                    nodes,
		reflect.TypeFor[graph.Key]():               {g.Key(1), graph.Key{}, g.Key(1).At(nil), graph.New().Key(1)},
		reflect.TypeFor[graph.Dim]():               {graph.Dim{}, x.Dim(0), x.Dim(5)},
		reflect.TypeFor[*tensor.Tensor]():          {(*tensor.Tensor)(nil), new(tensor.Tensor), tensor.Of([]bool{}, 1)},
		reflect.TypeFor[tensor.DType]():            {tensor.DType(0), f32, tensor.Bool, tensor.DType(200)},
		reflect.TypeFor[bool]():                    {true},
		reflect.TypeFor[int]():                     ints,
		reflect.TypeFor[int64]():                   {int64(math.MinInt64)},
		reflect.TypeFor[uint64]():                  {uint64(0)},
		reflect.TypeFor[float64]():                 {0.5, nan, -inf},
		reflect.TypeFor[string]():                  {"", "%d", "...i,...i", "...ii"},
		reflect.TypeFor[any]():                     append([]any{"n", "", 1.5, x.Dim(0).Mul(-1), x.Dim(5), []int(nil), x}, ints...),
		reflect.TypeFor[[]int]():                   {[]int(nil), []int{1}, []int{math.MaxInt}, []int{-1}},
		reflect.TypeFor[*graph.ConvOptions]():      {(*graph.ConvOptions)(nil), &graph.ConvOptions{Same: true, Groups: math.MaxInt}},
		reflect.TypeFor[*graph.PoolOptions]():      {(*graph.PoolOptions)(nil), &graph.PoolOptions{Pads: []int{0, 1, 2}, CeilMode: true}},
		reflect.TypeFor[*graph.ResizeOptions]():    {(*graph.ResizeOptions)(nil), &graph.ResizeOptions{Mode: graph.Cubic, Antialias: true}},
		reflect.TypeFor[io.Writer]():               {io.Discard},
		reflect.TypeFor[func()]():                  {(func())(nil)},
		reflect.TypeFor[func(node, node) []node](): {func(_, _ node) []node { return nil }},
	}
	functions := map[string]any{"Grad": graph.Grad, "Concat": graph.Concat, "Stack": graph.Stack, "Assign": graph.Assign, "Einsum": graph.Einsum}
	for _, receiver := range []any{x, g, graph.Key{}, graph.Dim{}} {
		for method := range reflect.TypeOf(receiver).Methods() {
			functions[fmt.Sprintf("%T.%s", receiver, method.Name)] = method.Func.Interface()
		}
	}
	for name, function := range functions {
		var try func(args []reflect.Value)
		f := reflect.ValueOf(function)
		try = func(args []reflect.Value) {
			last := f.Type().NumIn() - 1
			if len(args) > last || len(args) == last && f.Type().IsVariadic() {
				call(t, name, f, args)
			}
			var next reflect.Type
			switch {
			case f.Type().IsVariadic() && len(args) >= last && len(args) < last+2:
				next = f.Type().In(last).Elem()
			case len(args) <= last:
				next = f.Type().In(len(args))
			default:
				return
			}
			if choices[next] == nil {
				t.Fatalf("%s takes a %v", name, next)
			}
			for _, choice := range choices[next] {
				try(append(args, reflect.ValueOf(choice)))
			}
		}
		try(nil)
	}
}

func call(t *testing.T, name string, f reflect.Value, args []reflect.Value) {
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("%s%.60v panics: %v", name, args, cause)
		}
	}()
	for _, result := range f.Call(args) {
		if n, ok := result.Interface().(node); ok && (n == nil || n.String() == "") {
			t.Errorf("%s%.60v gives no node", name, args)
		}
	}
}

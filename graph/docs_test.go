package graph_test

import (
	"errors"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

func TestTheExpressionsInTheTableOfOps(test *testing.T) {
	const axis, n, t = 0, 2, f64
	g := graph.New()
	x, y := constant(g, []float64{-4, 0, 4}), constant(g, []float64{2, 1, 3})
	i, j, swaps := g.Iota(3), constant(g, []int{3, 3, 3}), constant(g, []int{2, -1, -1})
	key, c, eps := g.Key(1), g.Scalar(0), g.Scalar(1)
	m := x.Greater(c)
	for _, row := range []struct {
		n    node
		want string
	}{
		{y.Div(x), "float64[3] [-0.5 +Inf 0.75]"},
		{y.Sub(x), "float64[3] [6 1 -1]"},
		{y.BroadcastTo(x.Shape()), "float64[3] [2 1 3]"},
		{y.Mul(x.Pow(y.Sub(g.Int(1)))), "float64[3] [-8 1 48]"},
		{x.Sub(y).Square(), "float64[3] [36 1 1]"},
		{x.Div(y).Trunc(), "float64[3] [-2 0 1]"},
		{y.Rem(x), "float64[3] [2 NaN 3]"},
		{x.Sub(y).Abs().LessEqual(eps), "bool[3] [false true true]"},
		{x.Cast(tensor.Bool).And(y.Cast(tensor.Bool)), "bool[3] [true false true]"},
		{i.And(j).Not(), "int64[3] [-1 -2 -3]"},
		{x.Greater(c).FirstIndex(axis), "int64[] 2"},
		{g.Int(1).Div(y), "float64[3] [0.5 1 0.3333333333333333]"},
		{x.Step(axis, -1), "float64[3] [4 0 -4]"},
		{x.Slice(0, x.Dim(0).Sub(1), x.Dim(0)).Squeeze(0), "float64[] 4"},
		{m.Where(g.Scalar(-1e9), x), "float64[3] [-4 0 -1e+09]"},
		{x.Unsqueeze(1).Mul(y), "float64[3 3] [[-8 -4 -12] [0 0 0] [8 4 12]]"},
		{x.Abs().Sum(), "float64[] 8"},
		{x.Abs().Max(), "float64[] 4"},
		{x.Unsqueeze(1).BroadcastTo(x.Dim(0), 2).Reshape(-1), "float64[6] [-4 -4 0 0 4 4]"},
		{g.Ones(tensor.Bool, n, n).Tril(0), "bool[2 2] [[true false] [true true]]"},
		{g.Iota(n).OneHot(t, n), "float64[2 2] [[1 0] [0 1]]"},
		{g.Scalar(7).Cast(t).BroadcastTo(n), "float64[2] [7 7]"},
		{x.Cast(tensor.Bool).Cast(tensor.Int64).Sum(), "int64[] 2"},
		{x.Sum(axis).Unsqueeze(axis), "float64[1] [0]"},
		{x.Sub(y.Along(x, axis)), "float64[3] [-6 -1 1]"},
		{y.Along(x, axis).Sub(x), "float64[3] [6 1 -1]"},
		{x.Shuffle(swaps.Swaps()), "float64[3] [4 0 -4]"},
	} {
		prints(test, row.n, row.want)
	}
	near(test, floats(test, y.Atan2(x)), []float64{math.Atan2(2, -4), math.Pi / 2, math.Atan2(3, 4)}, 1e-15)
	near(test, floats(test, x.Sin().Div(x.Cos())), []float64{math.Tan(-4), 0, math.Tan(4)}, 1e-14)

	x = x.Shuffle(key.Perm(x.Dim(0)))
	sorted, order := x.TopK(x.Dim(axis), axis)
	prints(test, sorted, "float64[3] [4 0 -4]")
	prints(test, x.Take(order, axis), "float64[3] [4 0 -4]")
}

func TestTheTableHasEveryOpAndOnlyTestedExpressions(t *testing.T) {
	doc, docErr := os.ReadFile("../docs/ops.md")
	source, err := os.ReadFile("docs_test.go")
	if err := errors.Join(docErr, err); err != nil {
		t.Fatal(err)
	}
	for _, expression := range regexp.MustCompile("`([a-z]+\\.[A-Z][^`]*\\))`").FindAllStringSubmatch(string(doc), -1) {
		if !strings.Contains(string(source), expression[1]) {
			t.Errorf("%s is not tested", expression[1])
		}
	}
	for _, receiver := range []any{node(nil), (*graph.Graph)(nil), graph.Key{}} {
		for method := range reflect.TypeOf(receiver).Methods() {
			builds := method.Type.NumOut() > 0 && method.Type.Out(0) == reflect.TypeFor[node]()
			if builds && !slices.Contains(regexp.MustCompile(`\w+`).FindAllString(string(doc), -1), method.Name) {
				t.Errorf("docs/ops.md lacks %s", method.Name)
			}
		}
	}
}

package naive

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/x448/float16"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

var nan, inf, minusZero = math.NaN(), math.Inf(1), math.Copysign(0, -1)

func of[T tensor.Elem](data ...T) *Value { return Read(tensor.Of(data)) }

func matrix[T tensor.Elem](rows int, data ...T) *Value {
	return Read(tensor.Of(data, rows, len(data)/rows))
}

func must(v *Value, err error) *Value {
	if err != nil {
		panic(err)
	}
	return v
}

func apply(op ir.Op, args ...*Value) *Value {
	return must(elementwise(op, args[len(args)-1].Type, args))
}

func convert(x *Value, to tensor.DType) *Value { return must(elementwise(ir.Cast, to, []*Value{x})) }

// The expected values follow from the contract, and are NumPy's where the two agree.
func TestKnownValues(t *testing.T) {
	x := matrix[int32](2, 3, 9, 9, -4, 0, 7)
	for name, c := range map[string]struct{ got, want *Value }{
		"wrapping":         {apply(ir.Div, of[int8](-128, -7), of[int8](-1, 2)), of[int8](-128, -3)},
		"floor":            {apply(ir.FloorDiv, of[int8](-7, 7, -8), of[int8](2, -2, 2)), of[int8](-4, -4, -4)},
		"mod":              {apply(ir.Mod, of(-7, 7, 6, 1.0), of(2, -2, -3, -inf)), of(1, -1, minusZero, -inf)},
		"float floor":      {apply(ir.FloorDiv, of(1, -1, 1.0), of(0.1, inf, 0)), of(9, -1, inf)},
		"power":            {apply(ir.Pow, of[uint8](3, 0), of[uint8](6, 0)), of[uint8](217, 1)},
		"shift":            {apply(ir.ShiftRight, of[int8](-8, -8, 8), of[int8](1, -1, 8)), of[int8](-4, -1, 0)},
		"minimum":          {apply(ir.Minimum, of(1, nan), of(nan, 1)), of(nan, nan)},
		"saturation":       {convert(of(nan, 1e19, -1e19, -2.9), tensor.Int64), of[int64](0, math.MaxInt64, math.MinInt64, -2)},
		"unsigned":         {convert(of(-3, 255.9, 256), tensor.Uint8), of[uint8](0, 255, 255)},
		"one rounding":     {convert(of[int64](1<<60+1<<36+1), tensor.Float32), of[float32](1<<60 + 1<<37)},
		"half":             {convert(of(2049.0000001, 65520), tensor.Float16), of(float16.Fromfloat32(2050), float16.Inf(1))},
		"where":            {apply(ir.Where, matrix(2, true, false), of(1, 2), of(7)), matrix(2, 1, 2, 7, 7)},
		"sum":              {reduce(ir.Sum, x, []int{0}), of[int32](-1, 9, 16)},
		"first of equals":  {reduce(ir.ArgMax, x, []int{1}), of(1, 2)},
		"first NaN":        {reduce(ir.ArgMin, matrix(1, -inf, nan, nan), []int{1}), of(1)},
		"last index":       {reduce(ir.LastIndex, matrix(2, true, true, false, false), []int{1}), of(1, -1)},
		"take":             {must(take(x, of(2, 0), 1, false)), matrix[int32](2, 9, 3, 7, -4)},
		"take along":       {must(take(x, matrix(1, 1, 0, 1), 0, true)), matrix[int32](1, -4, 9, 7)},
		"scatter":          {must(scatterAdd(of(1, 1), of(1, 1), of(5, 6), 0, false)), of(1, 12)},
		"swaps":            {must(swaps(of(3, -1, -1, -1, 1))), of(3, 4, 2, 0, 1)},
		"top":              {topK(of(1, nan, 2, 2), 0, 3, false), of(1, 2, 3)},
		"bottom of a TAD":  {topK(x, 0, 1, true), matrix(1, 1, 1, 1)},
		"concat and slice": {concat([]*Value{slice(x, 1, 2, 2, -2), slice(x, 1, 1, 1, 1)}, 1), matrix[int32](2, 9, 3, 9, 7, -4, 0)},
		"matmul":           {matMul(x, transpose(x, []int{1, 0})), matrix[int32](2, 171, 51, 51, 65)},
	} {
		if err := c.want.Check(c.got.Tensor()); err != nil || c.got.mostSlack() > 0 {
			t.Errorf("%s: %v, with slack %v", name, err, c.got.slack)
		}
	}
}

func TestMistakesInData(t *testing.T) {
	second := func(_ *Value, err error) error { return err }
	for name, c := range map[string]struct{ got, want error }{
		"divisor of nothing": {second(elementwise(ir.Rem, tensor.Int64, []*Value{of[int](), of(0)})), ir.ErrValue},
		"exponent":           {second(elementwise(ir.Pow, tensor.Int64, []*Value{of(1), of(-1)})), ir.ErrValue},
		"negative index":     {second(take(of(1, 2), of(-1), 0, false)), ir.ErrIndex},
		"repeated order":     {second(shuffle(of(1, 2), of(1, 1), 0)), ir.ErrIndex},
		"overlapping swaps":  {second(swaps(of(2, 2, -1))), ir.ErrIndex},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

func TestSlackAllowsWhatTheContractDoesAndNoMore(t *testing.T) {
	const e, unit = float32(math.E), 0x1p-22
	sum := func(data ...float32) *Value { return reduce(ir.Sum, matrix(1, data...), []int{1}) }
	exp := apply(ir.Exp, of[float32](1))
	for name, c := range map[string]struct {
		want             *Value
		allowed, refused float32
	}{
		"exact op":       {apply(ir.Sqrt, of[float32](4)), 2, 2 + unit},
		"sign of zero":   {apply(ir.Mul, of[float32](0), of[float32](1)), 0, float32(minusZero)},
		"either zero":    {apply(ir.Maximum, of[float32](0), of(float32(minusZero))), float32(minusZero), 1e-45},
		"four ULP":       {exp, e + 4*unit, e + 5*unit},
		"carried slack":  {apply(ir.Sub, exp, of(e)), 4 * unit, 5 * unit},
		"lost slack":     {apply(ir.Floor, exp), 2, 2 + unit},
		"whole sum":      {sum(1, 2, 1<<23), 1<<23 + 3, 1<<23 + 4},
		"reordered sum":  {sum(1, 1<<24, -1<<24), 0, 100},
		"NaN in the sum": {sum(0.1, float32(nan)), float32(nan), 0},
	} {
		if err := c.want.Check(tensor.Of([]float32{c.allowed})); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if err := c.want.Check(tensor.Of([]float32{c.refused})); err == nil || !strings.Contains(err.Error(), "at [0]") {
			t.Errorf("%s: %v gave %v", name, c.refused, err)
		}
	}
	if near := reduce(ir.ArgMax, concat([]*Value{exp, of(e + unit)}, 0), []int{0}); near.Unknown() != 1 {
		t.Error("an ArgMax between close inexact values counts as certain")
	}
	const largest = math.MaxFloat32
	if reduce(ir.Sum, sum(largest, largest, -largest), []int{0}).Unknown() != 1 {
		t.Error("the sum of one uncertain infinity counts as certain")
	}
	if reduce(ir.Sum, apply(ir.Mul, of(float32(-inf), largest), of[float32](1, 2)), []int{0}).Unknown() != 1 {
		t.Error("a product counts as overflowing, which inside an FMA it need not")
	}
}

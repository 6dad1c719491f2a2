package onnx

import (
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/tadpole/tadpole/tensor"
)

// Trainable returns the names of the weights that look like parameters, for [Options.Variables].
//
// A file does not mark its parameters, and exporters store other constants beside them. So these are the
// float weights that some node uses, less scalars, masks that hold an infinity, BatchNormalization's statistics,
// those that decide a shape, and single numbers that are no bias, slope or matrix.
func (m *Model) Trainable() []string {
	users, statistics := map[string][]string{}, map[string]bool{}
	for _, n := range m.nodes {
		for i, name := range namesRead(n) {
			users[name] = append(users[name], n.GetOpType())
			statistics[name] = statistics[name] || n.GetOpType() == "BatchNormalization" && i >= 3
		}
	}
	takesParameters := func(op string) bool {
		return slices.Contains([]string{
			"Add", "Gemm", "MatMul", "PRelu", "BatchNormalization", "InstanceNormalization", "Conv", "ConvTranspose",
		}, op)
	}
	var names []string
	for _, w := range m.weights {
		if !isFloat(w.DType) || len(w.Shape) == 0 || w.Constant || statistics[w.Name] || users[w.Name] == nil {
			continue
		}
		single := !slices.ContainsFunc(w.Shape, func(a Axis) bool { return a.Length > 1 })
		if single && !slices.ContainsFunc(users[w.Name], takesParameters) || holdsInfinity(m.tensors[m.weightNamed[w.Name]]) {
			continue
		}
		names = append(names, w.Name)
	}
	return names
}

func holdsInfinity(t *tensor.Tensor) bool {
	switch t.DType() {
	case tensor.Float16:
		return slices.ContainsFunc(elements[float16.Float16](t), func(v float16.Float16) bool { return v.IsInf(0) })
	case tensor.BFloat16:
		return slices.ContainsFunc(elements[tensor.BF16](t), func(v tensor.BF16) bool { return isInf(v.Float32()) })
	case tensor.Float32:
		return slices.ContainsFunc(elements[float32](t), isInf)
	default:
		return slices.ContainsFunc(elements[float64](t), isInf)
	}
}

func isInf[T float32 | float64](v T) bool { return math.IsInf(float64(v), 0) }

// elements returns the data of a dense tensor, or nil if it does not hold T.
func elements[T tensor.Elem](t *tensor.Tensor) []T {
	data, _ := tensor.Data[T](t)
	return data
}

package onnx

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
)

func fixed(n int) graph.Dim { return graphir.WrapDim(ir.Fixed(n)) }

// is reports whether d is known to be n.
func is(d graph.Dim, n int) bool {
	value, static := d.Static()
	return static && value == n
}

// isMeasured reports whether d depends on data. Such a length may be 0, and no import for particular feeds can help.
func isMeasured(d graph.Dim) bool { return graphir.Dim(d).IsMeasured() }

func product(dims []graph.Dim) graph.Dim {
	total := fixed(1)
	for _, d := range dims {
		total = total.Mul(d)
	}
	return total
}

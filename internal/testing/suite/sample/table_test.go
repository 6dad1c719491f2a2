package sample

import (
	"slices"
	"testing"

	"github.com/tadpole/tadpole/internal/ir"
)

func TestEveryElementwiseOpAndReductionHasAMethodOfItsName(t *testing.T) {
	classes := []ir.Class{ir.Elementwise, ir.Comparison, ir.Reduction, ir.IndexReduction}
	drawnApart := []ir.Op{ir.Cast, ir.Bitcast, ir.Where, ir.Threefry}
	for op := range ir.NumOps {
		found := unaries[op] != nil || binaries[op] != nil || reductions[op] != nil
		if !found && slices.Contains(classes, op.Row().Class) && !slices.Contains(drawnApart, op) {
			t.Errorf("graph.Node has no method %v, so the suite cannot draw it", op)
		}
	}
}

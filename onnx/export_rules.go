package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// An exportRule writes a node, given its operands. The result may have a wider dtype, and is then cast.
type exportRule func(e *exporter, n *ir.Node, x []exported) exported

// The dtypes that rules compute in. ONNX's ops leave some dtypes out, and runtimes more, so the rest are widened to these.
const (
	// wideTypes suits a formula of several ops, whose halves must round only once, and ops on integers that wrap.
	wideTypes ir.Types = 1<<tensor.Float32 | 1<<tensor.Float64 | 1<<tensor.Int32 | 1<<tensor.Int64
	// commonTypes suits a single op.
	commonTypes = wideTypes | 1<<tensor.Float16
	// orderedTypes suits a single op that compares or divides, for which a Uint64 must not wrap.
	orderedTypes = commonTypes | 1<<tensor.Uint64
)

// exportRuleFor returns the rule for n and the nodes that it reads, or nothing if ONNX cannot express n.
func exportRuleFor(n *ir.Node, inReach func(*ir.Node) bool) ([]*ir.Node, exportRule) {
	if c := compositeOf(n); c != nil && exportedComposites[c.Name] != nil {
		outOfReach := func(x *ir.Node) bool { return !inReach(x) }
		if rule := exportedComposites[c.Name](c); rule != nil && !slices.ContainsFunc(c.Operands, outOfReach) {
			return c.Operands, rule
		}
	}
	switch {
	case exportRules[n.Op] == nil,
		n.Op == ir.Bitcast && isFloat(n.Type) != isFloat(n.Args[0].Type),
		n.Op == ir.Bitcast && isFloat(n.Type) && n.Type != n.Args[0].Type,
		n.Op == ir.Pow && n.Type == tensor.Uint64,
		n.Op == ir.Cumulative && n.Combine != ir.Sum,
		n.Window != nil && n.Window.Groups > 0 && !isFloat(n.Type):
		return nil, nil
	}
	return n.Args, exportRules[n.Op]
}

var exportRules = [ir.NumOps]exportRule{
	ir.Iota:     func(e *exporter, n *ir.Node, _ []exported) exported { return e.positions(n.Shape[0], 1) },
	ir.DimValue: func(e *exporter, n *ir.Node, _ []exported) exported { return e.scalarLength(n.Dims[0]) },
	ir.Measure:  exportMeasure,

	ir.Identity: exportOperand,
	ir.Bitcast:  exportOperand, // between integers, where a cast keeps the bits
	ir.Cast:     exportCast,
	ir.Neg:      asOp("Neg", commonTypes),
	ir.Abs:      asOp("Abs", orderedTypes),
	ir.Not:      asLogic("Not"),
	ir.Sqrt:     asOp("Sqrt", commonTypes),
	ir.Floor:    asOp("Floor", commonTypes),
	ir.Ceil:     asOp("Ceil", commonTypes),
	ir.Round:    asOp("Round", commonTypes),
	ir.Trunc:    exportTrunc,
	ir.Exp:      asOp("Exp", commonTypes),
	ir.Log:      asOp("Log", commonTypes),
	ir.Tanh:     asOp("Tanh", commonTypes),
	ir.Sigmoid:  asOp("Sigmoid", commonTypes),
	ir.Erf:      asOp("Erf", commonTypes),
	ir.Sin:      asOp("Sin", commonTypes),
	ir.Cos:      asOp("Cos", commonTypes),

	ir.Add:        asOp("Add", commonTypes),
	ir.Sub:        asOp("Sub", commonTypes),
	ir.Mul:        asOp("Mul", commonTypes),
	ir.Div:        asOp("Div", orderedTypes),
	ir.Rem:        asFormula(exported.remainder),
	ir.FloorDiv:   asFormula(exported.floorQuotient),
	ir.Mod:        asFormula(exported.modulus),
	ir.Pow:        asOp("Pow", commonTypes),
	ir.Atan2:      asFormula(exported.atan2),
	ir.Minimum:    asOp("Min", orderedTypes),
	ir.Maximum:    asOp("Max", orderedTypes),
	ir.And:        asLogic("And"),
	ir.Or:         asLogic("Or"),
	ir.Xor:        asLogic("Xor"),
	ir.ShiftLeft:  exportShift,
	ir.ShiftRight: exportShift,
	ir.Equal:      asOp("Equal", commonTypes|ir.Bools),
	ir.NotEqual:   exportNotEqual,
	ir.Less:       asOp("Less", orderedTypes),
	ir.LessEqual:  asOp("LessOrEqual", orderedTypes),
	ir.Where:      exportWhere,

	ir.Reshape:   exportReshape,
	ir.Transpose: func(_ *exporter, n *ir.Node, x []exported) exported { return x[0].transposed(n.Axes) },
	ir.Broadcast: func(_ *exporter, n *ir.Node, x []exported) exported { return x[0].expanded(n.Shape) },
	ir.Slice:     exportSlice,
	ir.Unfold:    exportUnfold,

	ir.Sum:        asReduction("ReduceSum", commonTypes),
	ir.Prod:       asReduction("ReduceProd", commonTypes),
	ir.Max:        exportMax,
	ir.Min:        exportMin,
	ir.ArgMax:     asIndexReduction("ArgMax"),
	ir.ArgMin:     asIndexReduction("ArgMin"),
	ir.FirstIndex: exportTrueIndex,
	ir.LastIndex:  exportTrueIndex,

	ir.Take:            asGather("Gather"),
	ir.Shuffle:         asGather("Gather"),
	ir.TakeAlong:       asGather("GatherElements"),
	ir.ScatterAdd:      exportScatter,
	ir.ScatterAddAlong: exportScatterAlong,
	ir.Scatter:         exportScatter,
	ir.ScatterAlong:    exportScatterAlong,
	ir.TopK:            exportTopK,
	ir.Cumulative:      exportCumSum,
	ir.Concat:          exportConcat,
	ir.MatMul:          asOp("MatMul", commonTypes),

	ir.Conv:          exportConv,
	ir.ConvTranspose: exportConvTranspose,
	ir.ConvKernel:    exportConvKernel,
	ir.Fold:          exportFold,
}

// asOp returns the rule that is one ONNX op, on operands in the dtypes.
func asOp(opType string, dtypes ir.Types) exportRule {
	return func(_ *exporter, _ *ir.Node, x []exported) exported {
		x = mapped(x, func(x exported) exported { return x.in(dtypes) })
		return x[0].op(opType, x[1:]...)
	}
}

func asLogic(opType string) exportRule {
	return func(_ *exporter, n *ir.Node, x []exported) exported {
		if n.Type == tensor.Bool {
			return x[0].op(opType, x[1:]...)
		}
		return x[0].op("Bitwise"+opType, x[1:]...)
	}
}

func asFormula(formula func(x, y exported) exported) exportRule {
	const dtypes = wideTypes | 1<<tensor.Uint64
	return func(_ *exporter, _ *ir.Node, x []exported) exported { return formula(x[0].in(dtypes), x[1].in(dtypes)) }
}

func exportMeasure(e *exporter, n *ir.Node, x []exported) exported {
	e.lengths[n.Dims[0].String()] = x[0].op("Unsqueeze", e.list(0))
	return x[0]
}

func exportOperand(_ *exporter, _ *ir.Node, x []exported) exported { return x[0] }

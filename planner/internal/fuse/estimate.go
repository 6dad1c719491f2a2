package fuse

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// An estimate is what computing a value inside a nest would take, were everything back to the nearest buffers and
// reductions fused with it. Shared operands count twice, so it errs high.
type estimate struct {
	cost  int // vector instructions for each element
	reads int // bytes
	// source is the value that most is read from. Nests with the same source are worth merging.
	source *tir.Value
	// largest is the most elements in any of those buffers and reductions.
	largest int
	// tadLength is that of a reduction whose results the value takes one for one, or 0.
	tadLength int
	// product says that the value could be the epilogue of a product, and gathers that it reads through an index.
	product, gathers bool
}

const maxCost = 1 << 20

func estimateValues(values []*tir.Value) []estimate {
	// A value that a product or a routine reads is stored in any case, so an epilogue ends there.
	endsEpilogue := make([]bool, len(values))
	for _, v := range values {
		for _, arg := range v.Args {
			endsEpilogue[arg.ID] = endsEpilogue[arg.ID] || v.Kind != tir.Apply && arg.Users > 1
		}
	}
	estimates := make([]estimate, len(values))
	for _, v := range values {
		e := &estimates[v.ID]
		switch v.Kind {
		case tir.Literal:
		case tir.Iota:
			e.largest = v.Size
		case tir.Reduce, tir.Contract:
			*e = estimate{reads: v.Bytes(), source: v, largest: v.Size, tadLength: v.TADs[0].Size(), product: v.IsProduct()}
			if !e.product {
				e.source = estimates[v.Args[mainOperand(v)].ID].source
			}
		case tir.View:
			x := v.Args[0]
			*e = estimates[x.ID]
			e.product = e.product && v.Size == x.Size && !endsEpilogue[x.ID]
			if v.Size != x.Size {
				e.tadLength, e.reads = 0, min(e.reads, 2*v.Bytes())
			}
			if v.Size > x.Size && e.cost > repeatable {
				e.cost = 0 // what is broadcast will be computed only once
			}
		case tir.Apply:
			e.cost = v.Op.Row().Cost
			e.add(v, estimates, endsEpilogue)
		case tir.Gather:
			e.cost = ir.Take.Row().Cost
			e.add(v, estimates, endsEpilogue)
			e.largest, e.product, e.gathers = max(e.largest, v.Size), false, true
		default:
			*e = estimate{reads: v.Bytes(), source: v, largest: v.Size}
		}
	}
	return estimates
}

func (e *estimate) add(v *tir.Value, estimates []estimate, endsEpilogue []bool) {
	most := 0
	for i, arg := range v.Args {
		if i > 0 && arg == v.Args[i-1] { // a square
			continue
		}
		x := estimates[arg.ID]
		e.cost = min(e.cost+x.cost, maxCost)
		e.reads = max(e.reads, e.reads+x.reads) // which saturates
		e.largest, e.gathers = max(e.largest, x.largest), e.gathers || x.gathers
		e.product = e.product || x.product && !endsEpilogue[arg.ID]
		if x.reads > most {
			e.source, most = x.source, x.reads
		}
		if arg.Size == v.Size {
			e.tadLength = max(e.tadLength, x.tadLength)
		}
	}
}

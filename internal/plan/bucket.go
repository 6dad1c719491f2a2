package plan

import (
	"errors"

	"github.com/tadpole/tadpole/internal/ir"
)

// Note on buckets. One plan can serve a range of lengths of some named dims, its bucket. It is made for the longest,
// and every tensor has room for that. A shorter one holds its elements at the start of each such axis, and anything
// at all in the padding after them. The plan reads the true lengths from a feed of its own, and keeps the padding out
// of every result: a reduction masks it, and a Concat or a Slice finds its places at run time.

// ErrNoBucket says that a graph has an op which cannot be planned with padding, so each length needs its own plan.
var ErrNoBucket = errors.New("an op cannot run on padded axes")

// Bucket is what a plan for a range of lengths needs of each run.
type Bucket struct {
	// Lengths are the values of an Int64 vector, which is the feed after those of the request's Inputs.
	Lengths []ir.Dim
	// Conditions say which lengths the plan is right for.
	Conditions []ir.Condition
}

// Bucketing says which lengths share a plan. The zero Bucketing gives each its own.
type Bucketing struct {
	// Step is the width of the narrowest bucket. Lengths up to it have their own plans.
	Step int
	// Waste is the greatest share by which padding may lengthen a run.
	Waste float64
	// FewestNodes is the size from which a graph takes long enough to plan that sharing pays.
	FewestNodes int
}

var usualBucketing = Bucketing{Step: 8, Waste: 0.25, FewestNodes: 100}

package plan

import "github.com/tadpole/tadpole/internal/ir"

// Routine is a step that is no loop nest. Each device has its own code for it.
//
// Its buffers are dense, never empty but for a Call's, and listed in the order that its Task gives.
// Data has the shape [Rows, Len, Width], and the routine works along the middle axis.
type Routine struct {
	Task             Task
	Rows, Len, Width int
	// Count is the number of positions for TopK, and of updates along the axis for a scatter.
	Count int
	// Smallest turns TopK and Sort round.
	Smallest bool
	// Along says that a scatter has an index for every update, not one for each of Count slices.
	Along bool
	// Combine is the reduction that Cumulative runs: Sum, Prod, Max or Min.
	Combine ir.Op
	Call    *ir.HostCall
	Control *Control
}

// Task says what a routine does. Orders and indices are Int32 or Int64.
type Task uint8

const (
	// CheckOrder (order) sets the error word unless the order is a permutation of Len.
	CheckOrder Task = iota
	// TopK (data, positions) writes the Int64 positions [Rows, Count] of the largest elements, largest first.
	// Width is 1, and the data is no half. The first of equals wins, zeros are equal, and NaN is the largest.
	TopK
	// Sort (data, result) writes the elements at the positions that TopK gives, and Count is Len. It is not planned for a GPU.
	Sort
	// ScatterAdd (indices, updates, data) adds the updates [Rows, Count, Width] into the data, which is no
	// half, with the same result on every run. It skips an index outside [0, Len).
	ScatterAdd
	// Scatter is like ScatterAdd, but keeps the last update, and its data may be a half.
	Scatter
	// ScatterMax is like ScatterAdd, but keeps the greatest.
	ScatterMax
	// ScatterMin keeps the least.
	ScatterMin
	// Permute (order, data) moves slice order[i] to place i, in place. It is not planned for a GPU.
	Permute
	// Cumulative (data, result) gives place i the reduction of places 0 to i. The data is no half, and the result
	// has its dtype and shape. Sums of non-negative values never fall.
	Cumulative
	// Call (args..., result) runs Routine.Call on host copies, unless an earlier step has set the error word.
	Call
	// RunBodies (operands..., results...) runs the bodies of Routine.Control, unless an earlier step has set the error word.
	RunBodies
)

func (t Task) String() string {
	return [...]string{
		"CheckOrder", "TopK", "Sort", "ScatterAdd", "Scatter", "ScatterMax", "ScatterMin", "Permute", "Cumulative", "Call", "RunBodies",
	}[t]
}

// InPlace reports whether the routine changes its last buffer, rather than fill it.
func (t Task) InPlace() bool { return t.Scatters() || t == Permute }

// Scatters reports whether the routine applies updates to its data, and touches no more of it than they name.
func (t Task) Scatters() bool { return ScatterAdd <= t && t <= ScatterMin }

// Ordered reports whether the routine is, or holds, a host call that must keep its turn.
func (r *Routine) Ordered() bool {
	return r.Call != nil && r.Call.Ordered || r.Control != nil && r.Control.Ordered
}

// Name returns the task, or the op whose bodies it runs.
func (r *Routine) Name() string {
	if r.Control != nil {
		return r.Control.Op.String()
	}
	return r.Task.String()
}

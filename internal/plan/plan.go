// Package plan holds the records that the planner writes and the later stages read.
package plan

import (
	"github.com/google/uuid"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

// Request is everything that a plan depends on.
type Request struct {
	Func ir.Func
	// Inputs holds every Input that Func needs, and Feeds the layout fed to each.
	Inputs []*ir.Node
	Feeds  []array.Layout
	// Results holds the layout of each output's destination. One with nil Strides,
	// or with another shape than the output's, stands for a dense destination.
	Results []array.Layout
	Target  Target
	// Bucketed, unless nil, holds the named dims whose lengths in Feeds are the longest that the plan must serve.
	Bucketed []ir.Dim
	// CheckFinite adds a check of every floating-point node for NaN and infinities.
	CheckFinite bool
	// Known, unless nil, returns the folded constant that the runtime already holds under a key, or nil.
	// The tensor never changes, and stays valid even if the runtime drops it meanwhile.
	// The planner makes it the Value of a buffer in Plan.Folded, and leaves it out of Setup.
	Known func(Digest) *tensor.Tensor
}

// Digest identifies a folded constant among the plans of one runtime: equal digests mean equal dtypes,
// dims and bytes. The zero Digest marks a constant that is not shared.
type Digest [32]byte

// Target is what the planner needs to know of a device.
type Target struct {
	// GPU says that the device has memory of its own and wants very many threads. It copies feeds and
	// results itself and sees them dense, whatever their layout on the host.
	GPU bool
	// Lanes is the number of Float32 in a vector, and Panel that of a product's columns that the registers
	// accumulate at once. Both are 0 on a device whose products gain nothing from weights packed in panels.
	Lanes, Panel int
	// ByteFactor, unless 0, is the dtype of the bytes that the device multiplies by Int8 ones four at a time.
	ByteFactor tensor.DType
	// LongestTAD is the most elements that one kernel may reduce. Longer TADs are split into blocks.
	LongestTAD int
	// Cached is the bytes up to which a temporary stays in a core's cache, so that storing it costs little.
	Cached int
	// Winograd allows convolutions to take fewer multiplications, and round differently, where that is quicker.
	Winograd bool
	// Bucketing is the scheduler's, which chooses the lengths to plan for.
	Bucketing Bucketing
}

// CPU returns the target for vectors of so many Float32, of which a product's register block has several side
// by side. Nothing in it follows the caches, so that results do not depend on them.
func CPU(lanes, vectors int) Target {
	return Target{Lanes: lanes, Panel: lanes * vectors, LongestTAD: 1 << 26, Cached: 1 << 18, Winograd: true, Bucketing: usualBucketing}
}

// GPU returns the target for a CUDA device, whose emitter slices TADs itself to suit its thread blocks.
func GPU() Target {
	return Target{GPU: true, LongestTAD: 1 << 30, Cached: 1 << 18, Bucketing: usualBucketing}
}

// Plan is the steps of one Func for one set of shapes and layouts. It does not change once it is loaded.
type Plan struct {
	ID uuid.UUID
	// Device is the name of the device that loaded the plan.
	Device string
	// Steps come after all those they wait for, and the commit steps after the others. Only the undo steps follow them.
	Steps   []*Step
	Buffers []*Buffer
	// Results holds the shape of each output.
	Results [][]int
	// Variables holds the variables that the steps read or write.
	Variables []*ir.Node
	// ArenaBytes is the room that the Temporary buffers need together.
	ArenaBytes int
	// RoutineBytes is filled in by the device: the working memory of routines, which may grow with their data.
	RoutineBytes int64
	// Folded holds the constants that are computed once, not on every run. Those from Request.Known have a Value.
	Folded []*Buffer
	// Setup, unless nil, has no feeds or variables, and must run once before this plan is loaded.
	// Its results become, in order, the Values of the Folded buffers that have none.
	Setup *Plan
	// Nodes holds the graph's nodes that the Func needs, in bodies too, in order, and Shapes their inferred shapes.
	Nodes  []*ir.Node
	Shapes [][]int
	// ChannelsLast says of each of Nodes whether its axis 1 is the innermost in memory.
	ChannelsLast []bool
	// Lengths holds the length that each named dim was planned for. TrueLengths, which only a copy of a loaded plan
	// has, holds one call's lengths of the Bucketed dims.
	Lengths, TrueLengths map[string]int
	// Bucket is set if, and only if, the request has Bucketed dims.
	Bucket *Bucket
	// Request is what the plan was made for. A Setup has none.
	Request *Request
	// Profile, unless nil, holds the times of one run. Only a copy of a loaded plan has one.
	Profile *Profile
}

// Home is where a buffer's memory comes from.
type Home uint8

// The homes.
const (
	Temporary Home = iota // the run's arena, at Offset
	Feed                  // Request.Inputs[Slot]
	Result                // the destination of output Slot
	Variable              // Plan.Variables[Slot]
	Constant              // Value, which is dense
	Scratch               // the memory of the worker that has a tile of the step, at Offset
)

func (h Home) String() string {
	return [...]string{"temporary", "feed", "result", "variable", "constant", "scratch"}[h]
}

// Alignment divides every Offset.
const Alignment = 256

// Buffer is memory that steps read or write. Addresses count from the element whose coordinates are all zero.
type Buffer struct {
	// ID is the buffer's place in Plan.Buffers.
	ID   int
	Home Home
	Slot int
	Type tensor.DType
	array.Layout
	Offset int
	Value  *tensor.Tensor
	// Key lets a runtime's plans share the Value of a buffer in Plan.Folded.
	Key Digest
	// Node is the node whose value this is, or on whose behalf it was made.
	Node *ir.Node
	// First and Last are the first and last step that use the buffer.
	First, Last int
}

// Bytes returns the size of the buffer's elements together.
func (b *Buffer) Bytes() int { return b.Len() * b.Type.Size() }

// Step is the unit of scheduling. It has either Kernels or a Routine.
type Step struct {
	// ID is the step's place in Plan.Steps.
	ID int
	// Kernels are independent of one another, and may run in any order or at once, unless there is a Tiling.
	Kernels []*loop.Kernel
	Tiling  *Tiling
	Routine *Routine
	// Buffers holds what the step touches. Two of them may share memory, where it works in place.
	Buffers []*Buffer
	// After holds the steps that must end before this one starts, for data or for the reuse of memory.
	After []int
	// Commit marks a step that writes a variable. It must not run unless every other kind of step has
	// succeeded, and once one has started the rest must run, whatever the context says.
	Commit bool
	// Undoes, unless nil, is a step that writes a variable before the commit phase, and this one puts the old
	// values back. It runs only after a failure. It is due if that step has started, and may run if all that
	// step waits for has ended. Undo steps come in the reverse order of what they undo.
	Undoes *Step
	// Fault is the run's error if this step sets the error word. Of several, the lowest step's counts.
	Fault error
	// Nodes holds the graph's nodes that were fused into the step, in order.
	Nodes []*ir.Node
	// Phases names the parts of algorithms that it does, where one node takes several steps.
	Phases []string
	// Why gives the reasons for the end of fusion. WhyLoop gives that for each kernel's kind and then,
	// after any semicolon, for the way that its vectors lie.
	Why, WhyLoop []string

	// Placement is filled in by the device that loads the plan.
	Placement Placement
}

// SharesMemory reports whether another buffer of a step starts where b does, as when the step works in place.
func (b *Buffer) SharesMemory(other *Buffer) bool {
	return other != b && other.Home == b.Home && other.Slot == b.Slot && other.Offset == b.Offset
}

// Placement is how a device runs a step.
type Placement struct {
	// Emitter names the code generator, such as "avx2", "portable" or "cuda", and Note may say why.
	Emitter, Note string
	// Sharing says how the work is divided: chunks for workers, or a launch's grid and block.
	Sharing string
	// Chunks is the number of pieces that workers or thread blocks take.
	Chunks int
	// Tiles holds, for each kernel on a CPU, the length of a chunk along each Outer axis.
	Tiles [][]int
	// Stream is the GPU stream.
	Stream int
	// Source returns the generated loop or CUDA source. It is nil for a routine written by hand.
	Source func() string
}

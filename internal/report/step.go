package report

import (
	"slices"
	"strings"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
)

// Step is the unit of scheduling. It has either Loops or a Routine.
type Step struct {
	ID      int    `json:"id"`
	Loops   []Loop `json:"loops,omitempty"`
	Routine string `json:"routine,omitempty"`
	// Tiles, unless 0, says that the loops are for one of so many tiles, and run one after another on each.
	Tiles int `json:"tiles,omitempty"`
	// Work is what the step chiefly does: "matmul", which a convolution is too, "reduction", "elementwise", "move",
	// "check" or "host".
	Work string `json:"work"`
	// Ops names the primitives of Nodes, the graph's nodes that were fused into the step.
	// Written names the same work as the user wrote it, such as Softmax for Max, Sub and Exp.
	Ops     []string `json:"ops"`
	Written []string `json:"written"`
	Nodes   []int    `json:"nodes"`
	// Chief is the last product among Nodes, or else the last reduction, or else the last of all;
	// but the Concat of a step that mostly copies.
	// Source and Scope are its.
	Chief  *int   `json:"chief,omitempty"`
	Scope  string `json:"scope,omitempty"`
	Source string `json:"source,omitempty"`
	// Reads and Writes hold buffer IDs, and After the steps that must end first.
	Reads  []int `json:"reads"`
	Writes []int `json:"writes"`
	After  []int `json:"after"`
	// Commit says that the step writes a variable, and Checks that it can fail on the user's data.
	Commit bool `json:"commit,omitempty"`
	Checks bool `json:"checks,omitempty"`
	// Undo says that the step runs only after a failure, to put back what another overwrote in a variable.
	Undo bool `json:"undo,omitempty"`
	// Bytes counts each element once if it is read and once if it is written.
	// Flops counts one for each floating-point op, however costly.
	Bytes int64   `json:"bytes"`
	Flops float64 `json:"flops"`

	Emitter     string `json:"emitter"`
	EmitterNote string `json:"emitterNote,omitempty"`
	Sharing     string `json:"sharing,omitempty"`
	Chunks      int    `json:"chunks"`
	Stream      int    `json:"stream"`
	// Phases names the parts of algorithms that the step does, where one op takes several steps.
	Phases []string `json:"phases,omitempty"`
	// Transposes is "to channels last" or "from channels last" if the step changes an image's layout.
	Transposes string `json:"transposes,omitempty"`
	// Why gives the reasons for the loop kind and for the end of fusion. Reasons also says which is which.
	Why     []string `json:"why"`
	Reasons []Reason `json:"reasons"`

	// Bodies are the plans of an If's branches, of a Scan's body, or of a While's body and condition, and Trips is a
	// Scan's. Their steps' times are totals over all trips.
	Bodies []*Plan `json:"bodies,omitempty"`
	Trips  int     `json:"trips,omitempty"`

	Time *Time `json:"time,omitempty"`
}

// Reason explains one of the planner's choices.
type Reason struct {
	// Choice is "fusion" for where the step ends, "kind" for a loop's kind, or "vectors" for how they lie in it.
	Choice string `json:"choice"`
	// Loop is the first of the step's loops that the choice was made for.
	Loop *int   `json:"loop,omitempty"`
	Text string `json:"text"`
}

// Loop is one normalised loop nest.
type Loop struct {
	Kind string `json:"kind"`
	// Vectors is "along" TADs, "across" them or over "tiles".
	Vectors string `json:"vectors"`
	// Outer holds the loops over TADs, Inner those within one, and Deep that of a reduction feeding a reduction.
	Outer []int `json:"outer"`
	Inner []int `json:"inner,omitempty"`
	Deep  []int `json:"deep,omitempty"`
	TAD   TAD   `json:"tad"`
	// Chunk holds, on a CPU, how far one chunk of work reaches along each of the Outer loops.
	Chunk []int `json:"chunk,omitempty"`
}

// TAD says how a loop cuts its largest operand. Where nothing is reduced, a TAD is one run of the innermost loop.
type TAD struct {
	// Axes are those of the graph's reduction, if there is one.
	Axes    []int `json:"axes,omitempty"`
	Count   int   `json:"count"`
	Length  int   `json:"length"`
	Shape   []int `json:"shape"`
	Strides []int `json:"strides"`
}

func stepOf(s *plan.Step, m marks) Step {
	r := Step{
		ID: s.ID, Work: work(s), Ops: []string{}, Written: m.written(s.Nodes), Nodes: ir.IDs(s.Nodes),
		Reads: []int{}, Writes: []int{}, After: list(s.After),
		Commit: s.Commit, Undo: s.Undoes != nil, Checks: s.Fault != nil, Phases: phases(s, m),
		Emitter: s.Placement.Emitter, EmitterNote: s.Placement.Note, Sharing: s.Placement.Sharing,
		Chunks: s.Placement.Chunks, Stream: s.Placement.Stream,
	}
	r.Why, r.Reasons = reasons(s)
	if s.Tiling != nil {
		r.Tiles = s.Tiling.Tiles()
	}
	if n := chief(s); n != nil {
		r.Chief, r.Source, r.Scope = new(n.ID), n.Source(), n.Scope()
	}
	var reduced []int
	for _, n := range s.Nodes {
		if computes(n) {
			r.Ops = append(r.Ops, n.Op.String())
		}
		if reduces(n) {
			reduced = n.Axes
		}
	}
	for _, k := range s.Kernels {
		r.Loops = append(r.Loops, loopOf(k, reduced))
		r.Flops += flops(k) * float64(s.Tiling.Tiles())
	}
	for i, tile := range s.Placement.Tiles {
		r.Loops[i].Chunk = tile
	}
	if s.Routine != nil {
		r.Routine = s.Routine.Name()
		if call := s.Routine.Call; call != nil {
			r.Routine += " " + call.Name
		}
	}
	read, written := traffic(s)
	for i, b := range s.Buffers {
		if read[i] > 0 && !slices.Contains(r.Reads, b.ID) {
			r.Reads = append(r.Reads, b.ID)
		}
		if written[i] > 0 && !slices.Contains(r.Writes, b.ID) {
			r.Writes = append(r.Writes, b.ID)
		}
		size := float64(b.Len())
		r.Bytes += int64(min(read[i], size)+min(written[i], size)) * int64(b.Type.Size())
	}
	for _, body := range s.Bodies() {
		r.Bodies, r.Trips = append(r.Bodies, Of(body.Plan)), s.Control().Trips
		for _, inner := range r.Bodies[len(r.Bodies)-1].Steps {
			r.Flops += inner.Flops * float64(r.Trips)
		}
	}
	return r
}

func reasons(s *plan.Step) (texts []string, labelled []Reason) {
	texts, labelled = append([]string{}, s.Why...), []Reason{}
	for _, why := range s.Why {
		labelled = append(labelled, Reason{Choice: "fusion", Text: why})
	}
	for i, why := range s.WhyLoop {
		if slices.Contains(texts, why) {
			continue
		}
		kind, vectors, found := strings.Cut(why, "; ")
		texts, labelled = append(texts, why), append(labelled, Reason{"kind", new(i), kind})
		if found {
			labelled = append(labelled, Reason{"vectors", new(i), vectors})
		}
	}
	return texts, labelled
}

func phases(s *plan.Step, m marks) []string {
	pads := func(n *ir.Node) bool {
		mark := m[n]
		return n.Op == ir.Concat && mark != nil && mark.Composite != nil && mark.Composite.Window != nil
	}
	if n := chief(s); n != nil && pads(n) {
		return []string{"padding"}
	}
	return s.Phases
}

var routineWork = [...]string{
	plan.CheckOrder: "check", plan.TopK: "reduction", plan.ScatterAdd: "move", plan.Permute: "move", plan.Call: "host",
	plan.Cumulative: "reduction", plan.Sort: "move", plan.RunBodies: "host",
	plan.Scatter: "move", plan.ScatterMax: "move", plan.ScatterMin: "move",
}

func work(s *plan.Step) string {
	has := func(form loop.Form) bool {
		return slices.ContainsFunc(s.Kernels, func(k *loop.Kernel) bool { return hasForm(k, form) })
	}
	switch {
	case s.Routine != nil:
		return routineWork[s.Routine.Task]
	case s.Fault != nil:
		return "check"
	case mostlyCopies(s):
		return "move"
	case has(loop.Reduce) && slices.ContainsFunc(s.Nodes, multiplies),
		has(loop.Apply) && slices.ContainsFunc(s.Nodes, convolves): // Winograd's transforms
		return "matmul"
	case has(loop.Reduce):
		return "reduction"
	case has(loop.Apply):
		return "elementwise"
	}
	return "move"
}

// traffic returns how many elements the step reads and writes in each of its buffers, some perhaps more than once.
func traffic(s *plan.Step) (read, written []float64) {
	read, written = make([]float64, len(s.Buffers)), make([]float64, len(s.Buffers))
	for _, k := range s.Kernels {
		for _, v := range k.Values {
			if v.Form == loop.Load {
				read[v.Buffer] += points(k, v.Varies) * float64(s.Tiling.Tiles())
			}
			if v.Form == loop.Store {
				written[v.Buffer] += points(k, v.Varies) * float64(s.Tiling.Tiles())
			}
		}
	}
	if s.Routine == nil {
		return read, written
	}
	task := s.Routine.Task
	for i := range s.Buffers {
		isOutput := s.Writes(i)
		if isOutput {
			written[i] = float64(s.Touched(i))
		}
		if !isOutput || task.InPlace() {
			read[i] = float64(s.Touched(i))
		}
	}
	return read, written
}

func flops(k *loop.Kernel) (total float64) {
	for _, v := range k.Values {
		moves := v.Op == ir.Identity || v.Op == ir.Cast || v.Op == ir.Bitcast || v.Op == ir.Where
		if (v.Form == loop.Apply || v.Form == loop.Reduce) && !moves && ir.Floats.Has(v.Args[0].Type) {
			total += points(k, v.Varies|v.Args[0].Varies)
		}
	}
	return total
}

// points returns the product of the lengths of the axes, which a fused loop can take past any integer.
func points(k *loop.Kernel, axes loop.AxisSet) float64 {
	n := 1.0
	for i, axis := range k.Axes {
		if axes.Has(i) {
			n *= float64(axis.Len)
		}
	}
	return n
}

func loopOf(k *loop.Kernel, reduced []int) Loop {
	r := Loop{
		Kind: k.Kind.String(), Vectors: k.Vectors.String(),
		Outer: lengths(k, loop.Outer), Inner: lengths(k, loop.Inner), Deep: lengths(k, loop.Deep),
	}
	first, end := k.AxesAt(loop.Inner)
	if first < end {
		r.TAD = TAD{Axes: reduced, Count: k.Points(loop.Outer), Length: k.Points(loop.Inner), Shape: r.Inner}
	} else {
		first = max(0, end-1)
		r.TAD = TAD{Count: array.Count(r.Outer[:first]), Length: array.Count(r.Outer[first:]), Shape: r.Outer[first:]}
	}
	r.TAD.Strides = tadStrides(k, first, end)
	return r
}

func lengths(k *loop.Kernel, level loop.Level) []int {
	lengths := []int{}
	for _, axis := range k.Axes {
		if axis.Level == level {
			lengths = append(lengths, axis.Len)
		}
	}
	return lengths
}

// tadStrides returns the strides along a range of axes of the largest access that moves along them.
func tadStrides(k *loop.Kernel, first, end int) []int {
	strides, largest := make([]int, end-first), 0.0
	for _, v := range k.Values {
		if v.Form != loop.Load && v.Form != loop.Store {
			continue
		}
		along := v.At.Strides[first:end]
		if n := points(k, v.Varies); n > largest && slices.ContainsFunc(along, func(s int) bool { return s != 0 }) {
			strides, largest = along, n
		}
	}
	return strides
}

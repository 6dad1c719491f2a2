package onnx

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// maxBuilds bounds the graphs that a Runner keeps for particular feeds.
const maxBuilds = 8

var errNoRunner = errors.New("onnx: the runner is nil, or did not come from NewRunner")

// Runner runs a model on tensors by name. Any number of goroutines may use it. Close it to free its memory.
//
// One graph with named dims serves all feeds where it can. Where it cannot, the Runner imports the model again
// for the feeds' shapes, with the inputs that are [Value.Constant] as constants, and keeps the latest eight graphs.
// Small integers and bools that choose a branch or a number of trips are then constants too.
// Axes to which the file gives one name, such as "None", may be fed different lengths.
type Runner struct {
	model   *Model
	options scheduler.Options
	// general is nil if the model needs its feeds to be imported.
	general *build
	// fixed holds the inputs that the other builds take as constants.
	fixed map[string]bool

	// mu is held for reading while a build is in use, so that none is closed under a run.
	mu       sync.RWMutex
	specific []*build
	// unlinked is like general, but each axis has a name of its own. It is imported once feeds need it.
	unlinked      *build
	unlinkOnce    sync.Once
	closed        bool
	conversations []*Conversation
	// runs counts the calls that have drawn random numbers.
	runs atomic.Int64
}

// A build is one import of the model, ready to run.
type build struct {
	key     [sha256.Size]byte
	runtime *scheduler.Runtime
	program *scheduler.Program
	inputs  []*graph.Node
	outputs []*graph.Node
	// run is the input that gives the random ops new numbers for each call. It is nil if there are none.
	run *graph.Node
}

// NewRunner returns a runner for m. The options, which may be nil, are those of each Runtime that it makes.
func NewRunner(m *Model, o *scheduler.Options) (*Runner, error) {
	if !m.loaded() {
		return nil, errNoModel
	}
	r := &Runner{model: m, options: *cmp.Or(o, &scheduler.Options{}), fixed: m.steeringInputs()}
	dependsOnFeeds := false
	for _, v := range m.Inputs() {
		if v.DType == 0 {
			return nil, fmt.Errorf("onnx: %w", cmp.Or(m.checkOps(), unsupportedInput(v)))
		}
		dynamic := slices.ContainsFunc(v.Shape, func(a Axis) bool { return a.Name != "" })
		dependsOnFeeds = dependsOnFeeds || dynamic || r.fixed[v.Name] || v.Shape == nil
	}
	var err error
	r.general, err = r.newBuild(graph.New(), nil)
	if err != nil && (!dependsOnFeeds || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, ErrFormat)) {
		return nil, err
	}
	return r, nil
}

func (r *Runner) newBuild(g *graph.Graph, inputs map[string]*graph.Node) (*build, error) {
	b := &build{}
	rootKey := sync.OnceValue(func() graph.Key {
		b.run = g.Input(r.model.unusedName("run"), tensor.Int64)
		return g.Key(0).At(b.run)
	})
	nodes, err := r.model.importInto(g, Options{Inputs: inputs}, hooks{rootKey: rootKey})
	if err != nil {
		return nil, fmt.Errorf("onnx: %w", err)
	}
	b.runtime, b.outputs = scheduler.New(g, &r.options), nodes.Outputs
	b.inputs = slices.DeleteFunc(g.Inputs(), func(x *graph.Node) bool { return x == b.run })
	if b.program, err = b.runtime.Compile(graph.Func{Outputs: b.outputs}); err != nil {
		return nil, errors.Join(err, b.runtime.Close())
	}
	return b, nil
}

// unusedName returns a name like the given one that none of the model's values has.
func (m *Model) unusedName(name string) string {
	isInput := func(v Value) bool { return v.Name == name }
	for m.readers[name] > 0 || m.weightNamed[name] != nil || slices.ContainsFunc(m.inputs, isInput) {
		name += "_"
	}
	return name
}

// Run returns the model's outputs by name, as new tensors. It borrows the feeds until it returns.
// Random ops draw new numbers for each call, in the same sequence for every Runner.
func (r *Runner) Run(ctx context.Context, feeds map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	results := map[string]*tensor.Tensor{}
	err := r.use(feeds, results, func(p *scheduler.Program, args []graph.Arg) error { return p.Run(ctx, args...) })
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Plan returns the plan that Run would use.
func (r *Runner) Plan(feeds map[string]*tensor.Tensor) (plan *planner.Plan, err error) {
	err = r.use(feeds, map[string]*tensor.Tensor{}, func(p *scheduler.Program, args []graph.Arg) (err error) {
		plan, err = p.Plan(args...)
		return err
	})
	return plan, err
}

// Profile runs the model, and returns the plan with the time that each step took.
func (r *Runner) Profile(ctx context.Context, feeds map[string]*tensor.Tensor) (plan *planner.Plan, err error) {
	err = r.use(feeds, map[string]*tensor.Tensor{}, func(p *scheduler.Program, args []graph.Arg) (err error) {
		plan, err = p.Profile(ctx, args...)
		return err
	})
	return plan, err
}

// Close waits for the calls in progress and frees everything, its conversations too. Later calls return scheduler.ErrClosed.
func (r *Runner) Close() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	var err error
	for _, b := range append(r.specific, r.general, r.unlinked) {
		if b != nil {
			err = errors.Join(err, b.runtime.Close())
		}
	}
	conversations := r.conversations
	r.specific, r.conversations, r.closed = nil, nil, true
	r.mu.Unlock()
	for _, c := range conversations {
		err = errors.Join(err, c.Close())
	}
	return err
}

type action func(*scheduler.Program, []graph.Arg) error

// use acts on the build that suits the feeds, and has it fill results.
func (r *Runner) use(feeds, results map[string]*tensor.Tensor, act action) error {
	if r == nil || r.model == nil {
		return errNoRunner
	}
	if err := r.model.checkFeeds(feeds, func(string) bool { return false }); err != nil {
		return fmt.Errorf("onnx: %w", err)
	}
	key, general := r.keyOf(feeds), r.general
	if !r.model.namesAgree(feeds) {
		r.unlinkOnce.Do(r.unlink)
		general = r.unlinked
	}
	for {
		if done, err := r.try(general, key, feeds, results, act); done {
			return err
		}
		if err := r.specialise(key, feeds); err != nil {
			return err
		}
	}
}

// try acts and reports true, unless no build suits the feeds.
func (r *Runner) try(general *build, key [sha256.Size]byte, feeds, results map[string]*tensor.Tensor, act action) (bool, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.closed {
		return true, scheduler.ErrClosed
	}
	b := r.find(key)
	if b == nil && general != nil && len(feeds) == len(general.inputs) && !anyEmpty(feeds) {
		b = general
	}
	if b == nil {
		return false, nil
	}
	var args []graph.Arg
	for _, x := range b.inputs {
		args = append(args, x.From(feeds[x.Name()]))
	}
	if b.run != nil {
		args = append(args, b.run.From(tensor.Scalar(r.runs.Add(1))))
	}
	for i, y := range b.outputs {
		result := new(tensor.Tensor)
		results[r.model.outputs[i].Name], args = result, append(args, y.Into(result))
	}
	err := act(b.program, args)
	if b == general && (errors.Is(err, graph.ErrShape) || errors.Is(err, graph.ErrIndex)) {
		// A failure of the plan may be one of named dims. A failure of the run is the data's.
		if _, planErr := b.program.Plan(args...); planErr != nil {
			return false, nil // the build for these shapes reports it, if it is real
		}
	}
	return true, err
}

func (r *Runner) unlink() {
	g, inputs := graph.New(), map[string]*graph.Node{}
	for _, v := range r.model.Inputs() {
		if v.Constant || v.Shape == nil {
			return
		}
		dims := make([]any, len(v.Shape))
		for i, axis := range v.Shape {
			if dims[i] = axis.Length; axis.Name != "" {
				dims[i] = placeName(v.Name, i)
			}
		}
		inputs[v.Name] = g.Input(v.Name, v.DType, dims...)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.unlinked, _ = r.newBuild(g, inputs) // the build for the feeds' shapes reports an error, if it is real
	}
}

// namesAgree reports whether the feeds give all the axes of one name one length.
func (m *Model) namesAgree(feeds map[string]*tensor.Tensor) bool {
	bound := map[string]int{}
	for _, v := range m.inputs {
		for i, axis := range v.Shape {
			if t := feeds[v.Name]; t != nil && axis.Name != "" {
				length := ir.ArrayOf(t).Dims[i]
				if earlier, isBound := bound[axis.Name]; isBound && earlier != length {
					return false
				}
				bound[axis.Name] = length
			}
		}
	}
	return true
}

func (r *Runner) find(key [sha256.Size]byte) *build {
	if at := slices.IndexFunc(r.specific, func(b *build) bool { return b.key == key }); at >= 0 {
		return r.specific[at]
	}
	return nil
}

func anyEmpty(feeds map[string]*tensor.Tensor) bool {
	for _, t := range feeds {
		if ir.ArrayOf(t).Len() == 0 {
			return true
		}
	}
	return false
}

// specialise adds a build for the feeds, in place of the oldest if there are too many.
func (r *Runner) specialise(key [sha256.Size]byte, feeds map[string]*tensor.Tensor) error {
	g, inputs := graph.New(), map[string]*graph.Node{}
	for _, v := range r.model.inputs {
		switch t := feeds[v.Name]; {
		case t == nil:
		case r.fixed[v.Name]:
			inputs[v.Name] = g.Const(t).Named(v.Name)
		default:
			inputs[v.Name] = g.Input(v.Name, t.DType(), t.Shape())
		}
	}
	b, err := r.newBuild(g, inputs)
	if err != nil {
		return err
	}
	b.key = key

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.find(key) != nil {
		return b.runtime.Close()
	}
	if r.specific = append(r.specific, b); len(r.specific) <= maxBuilds {
		return nil
	}
	oldest := r.specific[0]
	r.specific = slices.Delete(r.specific, 0, 1)
	return oldest.runtime.Close()
}

func (m *Model) checkFeeds(feeds map[string]*tensor.Tensor, isKept func(input string) bool) error {
	if err := checkInputNames(m, feeds); err != nil {
		return err
	}
	for _, v := range m.inputs {
		t, fed := feeds[v.Name]
		switch {
		case !fed && (m.weightNamed[v.Name] != nil || isKept(v.Name)):
			continue
		case !fed:
			return fmt.Errorf("input %q: %w: it is missing", v.Name, graph.ErrFeed)
		case t.Err() != nil:
			return fmt.Errorf("input %q: %w: %w", v.Name, graph.ErrFeed, t.Err())
		}
		if err := v.check(t.DType(), t.Shape()); err != nil {
			return err
		}
	}
	return nil
}

// keyOf digests all that an import for the feeds depends on.
func (r *Runner) keyOf(feeds map[string]*tensor.Tensor) (key [sha256.Size]byte) {
	digest := sha256.New()
	for i, v := range r.model.inputs {
		if t := feeds[v.Name]; t != nil {
			fmt.Fprint(digest, i, t.Shape())
			if r.fixed[v.Name] {
				dense := newArray(t.DType(), t.Shape())
				array.Copy(&dense, ir.ArrayOf(t))
				digest.Write(dense.Bytes())
			}
		}
	}
	digest.Sum(key[:0])
	return key
}

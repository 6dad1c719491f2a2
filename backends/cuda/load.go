package cuda

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tadpole/tadpole/backends/cuda/internal/compiler"
	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels"
)

// executable is a loaded plan.
type executable struct {
	gpu      *gpu
	plan     *plan.Plan
	tasks    []task // by step
	segments []segment
	layout   layout
	needs    needs
	// checks says that some step may set the error word, and calls that some step is a host call.
	checks, calls bool

	// body is set if the plan is that of a body, and bodies holds those of its own steps.
	body   *plan.Body
	bodies map[*plan.Step][]*executable

	modules   moduleRefs
	constants map[*plan.Buffer]*constant

	mu      sync.Mutex
	runners map[*frame]*runner
}

// task is a step's launches.
type task struct {
	job     cudajob.Job
	kernels []driver.Kernel // by launch; none for a call to cuBLAS
	stream  int
}

func (g *gpu) newExecutable(p *plan.Plan, body *plan.Body) *executable {
	return &executable{
		gpu: g, plan: p, body: body, bodies: map[*plan.Step][]*executable{},
		modules: moduleRefs{}, constants: map[*plan.Buffer]*constant{}, runners: map[*frame]*runner{},
	}
}

func (g *gpu) Load(ctx context.Context, p *plan.Plan, order device.Order) (device.Executable, error) {
	e := g.newExecutable(p, nil)
	if err := g.withContext(func() error { return e.load(ctx, order) }); err != nil {
		e.Free()
		return nil, err
	}
	return e, nil
}

func (e *executable) load(ctx context.Context, order device.Order) error {
	prelude, err := e.emit(ctx, order)
	if err != nil {
		return err
	}
	if _, err := retryOnNoMemory(e.gpu, func() (struct{}, error) { return struct{}{}, e.link(ctx, prelude) }); err != nil {
		return err
	}
	for _, b := range e.plan.Buffers {
		if b.Home != plan.Constant {
			continue
		}
		shared, err := e.gpu.constants.acquire(ctx, e.gpu, ir.ArrayOf(b.Value))
		if err != nil {
			return err
		}
		e.constants[b] = shared
	}
	e.layout = newLayout(e.plan, e.body, e.tasks, e.gpu.pool.exact)
	e.needs.regions, e.needs.staging, e.needs.transfer = e.layout.regions, e.layout.staging, e.layout.transfer
	e.segments, e.needs.events = schedule(e.plan.ForwardSteps(), order.Streams, e.needs.streams)
	return e.loadBodies(ctx, order)
}

// oldestArchWithBFloat16 is Ampere, the first with BFloat16 tensor cores.
const oldestArchWithBFloat16 = 80

// emit makes each step's task and placement, and returns the prelude of their sources.
func (e *executable) emit(ctx context.Context, order device.Order) (prelude string, err error) {
	e.tasks = make([]task, len(e.plan.Steps))
	e.needs.streams = 1
	e.checks = slices.ContainsFunc(e.plan.Steps, func(step *plan.Step) bool { return step.Fault != nil })
	plain := cudajob.Options{NoChecks: !e.checks, Multiprocessors: e.gpu.context.Multiprocessors}
	withBLAS := plain
	withBLAS.BLAS, withBLAS.BFloat16 = true, e.gpu.context.Arch >= oldestArchWithBFloat16
	for i, step := range e.plan.Steps {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if c := step.Control(); c != nil {
			e.calls = e.calls || c.Calls
			step.Placement = plan.Placement{Emitter: "host", Sharing: "a launch of the body for each trip", Chunks: 1}
			continue
		}
		if isCall(step) {
			e.calls = true
			step.Placement = plan.Placement{Emitter: "host", Sharing: "one call, on copies", Chunks: 1}
			continue
		}
		t := &e.tasks[i]
		if step.Undoes == nil {
			t.stream = order.Streams[i]
		}
		e.needs.streams = max(e.needs.streams, t.stream+1)
		note := ""
		t.job, prelude, err = kernels.CUDA(step, withBLAS)
		if err == nil && callsBLAS(t.job) {
			if _, absent := e.gpu.blas(); absent != nil {
				note = "without cuBLAS: " + absent.Error()
				t.job, prelude, err = kernels.CUDA(step, plain)
			} else if !slices.Contains(e.needs.blas, t.stream) {
				e.needs.blas = append(e.needs.blas, t.stream)
			}
		}
		if err != nil {
			return "", fmt.Errorf("step %d: %w", i, err)
		}
		step.Placement = t.placement(note)
	}
	return prelude, nil
}

func callsBLAS(job cudajob.Job) bool {
	return slices.ContainsFunc(job.Launches, func(l cudajob.Launch) bool { return l.Gemm != nil })
}

func (t *task) placement(note string) plan.Placement {
	p := plan.Placement{Emitter: "cuda", Note: note, Stream: t.stream}
	var shapes, sources []string
	for _, l := range t.job.Launches {
		if l.Gemm != nil {
			p.Emitter = "cublas"
			shapes = append(shapes, l.Strategy)
			continue
		}
		p.Chunks += l.Grid
		shapes = append(shapes, fmt.Sprintf("%s <<<%d, %d>>>", l.Strategy, l.Grid, l.Block))
		sources = append(sources, l.Source)
	}
	p.Sharing = strings.Join(shapes, ", then ")
	if len(sources) > 0 {
		p.Source = func() string { return strings.Join(sources, "\n") }
	}
	return p
}

// link finds the tasks' kernels, compiling those that are new.
func (e *executable) link(ctx context.Context, prelude string) error {
	var wanted []compiler.Kernel
	for _, t := range e.tasks {
		for _, l := range t.job.Launches {
			if l.Gemm == nil {
				wanted = append(wanted, compiler.Kernel{Name: l.Name, Source: l.Source})
			}
		}
	}
	err := e.gpu.modules.acquire(ctx, e.modules, prelude, wanted)
	if err != nil {
		return err
	}
	for i := range e.tasks {
		t := &e.tasks[i]
		t.kernels = make([]driver.Kernel, len(t.job.Launches))
		for j, l := range t.job.Launches {
			if l.Gemm != nil {
				continue
			}
			if t.kernels[j], err = e.gpu.context.Lookup(e.modules[l.Name].handle, l.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *executable) Free() {
	for _, bodies := range e.bodies {
		for _, body := range bodies {
			body.Free()
		}
	}
	e.gpu.cleanUp(func() {
		for _, r := range e.runners {
			r.destroyGraphs()
		}
		for _, shared := range e.constants {
			e.gpu.constants.release(shared)
		}
		e.gpu.modules.release(e.modules)
	})
}

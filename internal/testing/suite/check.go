package suite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// Check runs a case twice on each device, and returns the first thing that is wrong, with the plan.
// The results, and the variables afterwards, must agree with the naive evaluator and repeat bit for bit.
func Check(c *sample.Case, devices ...*backends.Device) error {
	_, err := check(c, devices)
	return err
}

// trial is a case with its memory and the results that it should have.
type trial struct {
	*sample.Case
	given        []*placed
	destinations []*placed // nil for a zero Tensor

	// want holds the outputs and then all variables, or on a mistake only the variables, unchanged.
	want    []*naive.Value
	names   []string
	mistake error
	first   []*tensor.Tensor
	plan    *planner.Plan
}

func check(c *sample.Case, devices []*backends.Device) (t *trial, err error) {
	t = &trial{Case: c, destinations: make([]*placed, len(c.Outputs))}
	defer func() {
		for _, p := range slices.Concat(t.given, t.destinations) {
			if p != nil {
				err = errors.Join(err, p.free())
			}
		}
	}()
	if err := t.prepare(); err != nil {
		return t, err
	}
	for _, device := range devices {
		if err := t.runOn(device); err != nil {
			return t, fmt.Errorf("on %v: %w", device, err)
		}
	}
	return t, nil
}

func (t *trial) prepare() error {
	for _, given := range t.Given {
		p, err := place(given.Value.Type, given.Placement, given.Value)
		if err != nil {
			return err
		}
		t.given = append(t.given, p)
	}
	for i, destination := range t.Destinations {
		if destination.Strides == nil {
			continue
		}
		p, err := place(t.Outputs[i].DType(), destination, nil)
		if err != nil {
			return err
		}
		t.destinations[i] = p
	}
	return t.predict()
}

func (t *trial) predict() error {
	f := t.Records()
	if err := f.Check(graphir.Graph(t.Graph)); err != nil {
		return err
	}
	given := map[*ir.Node]*tensor.Tensor{}
	for i, p := range t.given {
		given[graphir.Node(t.Given[i].Node)] = p.Tensor
	}
	outputs, updates, err := naive.Run(f, given)
	if err != nil && !errors.Is(err, ir.ErrIndex) && !errors.Is(err, ir.ErrValue) {
		return fmt.Errorf("the naive evaluator failed: %w", err)
	}
	t.want, t.mistake = outputs, err
	for i := range outputs {
		t.names = append(t.names, fmt.Sprintf("output %d, %s", i, f.Outputs[i].Label()))
	}
	for _, v := range t.variables() {
		value := naive.Read(given[graphir.Node(v)])
		if i := slices.IndexFunc(t.Updates, func(u sample.Update) bool { return u.Var == v }); i >= 0 && err == nil {
			value = updates[i]
		}
		t.want, t.names = append(t.want, value), append(t.names, "variable "+graphir.Node(v).Label())
	}
	return nil
}

func isVariable(n *graph.Node) bool { return graphir.Node(n).Op == ir.Var }

func (t *trial) variables() (list []*graph.Node) {
	for _, given := range t.Given {
		if isVariable(given.Node) {
			list = append(list, given.Node)
		}
	}
	return list
}

func (t *trial) runOn(device *backends.Device) (err error) {
	runtime := scheduler.New(t.Graph, &scheduler.Options{Device: device})
	defer func() { err = errors.Join(err, runtime.Close()) }()
	program, err := runtime.Compile(t.Func())
	if err != nil {
		return err
	}
	var args []graph.Arg
	for i, given := range t.Given {
		if !isVariable(given.Node) {
			args = append(args, given.Node.From(t.given[i].Tensor))
		}
	}
	results := make([]*tensor.Tensor, len(t.Outputs))
	for i, p := range t.destinations {
		if results[i] = new(tensor.Tensor); p != nil {
			results[i] = p.Tensor
		}
		args = append(args, t.Outputs[i].Into(results[i]))
	}
	for _, run := range []string{"first", "second"} {
		err := t.run(runtime, program, args, results)
		t.plan, _ = program.Plan(args...) // if there is none, the run has said why
		if err != nil {
			return fmt.Errorf("%s run: %w\n%v", run, err, t.plan)
		}
	}
	return nil
}

func (t *trial) run(runtime *scheduler.Runtime, program *scheduler.Program, args []graph.Arg, results []*tensor.Tensor) error {
	for i, given := range t.Given {
		if !isVariable(given.Node) {
			continue
		}
		if err := runtime.Set(given.Node, t.given[i].Tensor); err != nil {
			return err
		}
	}
	if err := t.checkError(program.Run(context.Background(), args...)); err != nil {
		return err
	}
	got, err := t.collect(results)
	if err != nil {
		return err
	}
	for _, v := range t.variables() {
		value, err := runtime.Get(v)
		if err != nil {
			return err
		}
		got = append(got, value)
	}
	return t.compare(got)
}

func (t *trial) checkError(got error) error {
	for _, sentinel := range []error{ir.ErrIndex, ir.ErrValue} {
		if errors.Is(t.mistake, sentinel) && errors.Is(got, sentinel) {
			return nil
		}
	}
	if t.mistake == nil {
		return got
	}
	return fmt.Errorf("the run gave the error %q, want one like %q", fmt.Sprint(got), t.mistake.Error())
}

// collect checks that the run wrote only where it should, and returns copies of its outputs if it has any.
func (t *trial) collect(results []*tensor.Tensor) (outputs []*tensor.Tensor, err error) {
	for i, p := range t.given {
		if err := p.checkUnchanged(); err != nil {
			return nil, fmt.Errorf("in or around %s: %w", graphir.Node(t.Given[i].Node).Label(), err)
		}
	}
	for i, p := range t.destinations {
		var output *tensor.Tensor
		if p != nil {
			if output, err = p.collect(); err != nil {
				return nil, fmt.Errorf("around output %d: %w", i, err)
			}
		}
		if t.mistake != nil {
			continue
		}
		if p == nil {
			output = denseCopy(results[i])
			clear(ir.ArrayOf(results[i]).Bytes())
		}
		outputs = append(outputs, output)
	}
	return outputs, nil
}

func (t *trial) compare(got []*tensor.Tensor) error {
	for i, want := range t.want {
		if t.first != nil && bytes.Equal(ir.ArrayOf(got[i]).Bytes(), ir.ArrayOf(t.first[i]).Bytes()) {
			continue
		}
		if err := want.Check(got[i]); err != nil {
			return fmt.Errorf("%s: %w", t.names[i], err)
		}
		if t.first == nil {
			continue
		}
		if err := naive.Read(t.first[i]).Check(got[i]); err != nil {
			return fmt.Errorf("%s differs from the very first run: %w", t.names[i], err)
		}
	}
	if t.first == nil {
		t.first = got
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/onnx"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

type tensors = map[string]*tensor.Tensor

// A model is an ONNX model or a checkpoint.
type model struct {
	kind                     string
	inputs, outputs, weights []value
	metadata                 map[string]string
	// defaults names the inputs that need no feed.
	defaults []string
	// verdict, unless nil, says whether the model can run.
	verdict func() string
	// open returns a runner for the inputs that will be fed, and the outputs that it leaves out for want of others.
	open func(fed tensors, o *scheduler.Options) (r runner, skipped []string, err error)
}

// A runner is an *onnx.Runner, or its like for a checkpoint.
type runner interface {
	Run(ctx context.Context, feeds tensors) (tensors, error)
	Plan(feeds tensors) (*planner.Plan, error)
	Profile(ctx context.Context, feeds tensors) (*planner.Plan, error)
	Close() error
}

// A value describes a tensor.
type value struct {
	name  string
	dtype tensor.DType
	// shape is nil if the rank is unknown.
	shape []axis
	// constant says that the elements decide a shape.
	constant bool
	// isLength says that it is a scalar whose value is the dim of its name.
	isLength bool
	// problem says why a file's tensor cannot be read.
	problem error
}

func names(values []value) []string {
	return mapped(values, func(v value) string { return v.name })
}

func mapped[From, To any](list []From, f func(From) To) []To {
	result := make([]To, len(list))
	for i, v := range list {
		result[i] = f(v)
	}
	return result
}

// load is loadModel with progress.
func load(cmd *cobra.Command, path string) (*model, error) {
	return during(cmd, "loading the model", func() (*model, error) { return loadModel(path) })
}

// start is open with progress.
func (m *model) start(cmd *cobra.Command, fed tensors, device *backends.Device) (r runner, skipped []string, err error) {
	r, err = during(cmd, "building the graph", func() (runner, error) {
		r, skipped, err = m.open(fed, &scheduler.Options{Device: device})
		return r, err
	})
	return r, skipped, err
}

// loadModel goes by the file's contents. Its extension only chooses whose error to report.
func loadModel(path string) (*model, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	saved, checkpointErr := checkpoint.Load(path)
	if checkpointErr == nil {
		return fromCheckpoint(saved), nil
	}
	if !errors.Is(checkpointErr, tensorio.ErrFormat) {
		return nil, checkpointErr
	}
	m, onnxErr := onnx.Load(path)
	switch {
	case onnxErr == nil:
		return fromONNX(m), nil
	case formatOf(path) == "onnx":
		return nil, onnxErr
	case isTensorFormat(formatOf(path)):
		return nil, checkpointErr
	}
	return nil, fmt.Errorf("%s is no sound checkpoint or ONNX model:\n%w\n%w", path, checkpointErr, onnxErr)
}

func formatOf(path string) tensorio.Format {
	return tensorio.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
}

func isTensorFormat(f tensorio.Format) bool {
	return f == tensorio.NPY || f == tensorio.NPZ || f == tensorio.Safetensors
}

func fromONNX(m *onnx.Model) *model {
	describe := func(v onnx.Value) value {
		described := value{name: v.Name, dtype: v.DType, constant: v.Constant}
		if v.Shape != nil {
			described.shape = mapped(v.Shape, func(a onnx.Axis) axis {
				if a.Name != "" {
					return namedAxis(a.Name)
				}
				return fixedAxis(a.Length)
			})
		}
		return described
	}
	weights := mapped(m.Weights(), describe)
	return &model{
		kind:     fmt.Sprint("ONNX model, opset ", m.Opset()),
		inputs:   mapped(m.Inputs(), describe),
		outputs:  mapped(m.Outputs(), describe),
		weights:  weights,
		defaults: names(weights), // the runner refuses a weight that is no input
		verdict:  func() string { return verdictOn(m) },
		open: func(_ tensors, o *scheduler.Options) (runner, []string, error) {
			r, err := onnx.NewRunner(m, o)
			return r, nil, err
		},
	}
}

// verdictOn imports a model, which computes nothing, to say whether it can run and what it lacks.
func verdictOn(m *onnx.Model) string {
	_, err := m.Import(graph.New(), nil)
	if err == nil {
		return "can run"
	}
	reason := strings.NewReplacer("onnx: ", "", errors.ErrUnsupported.Error()+": ", "").Replace(err.Error())
	dynamic := slices.ContainsFunc(m.Inputs(), func(v onnx.Value) bool {
		return v.Constant || v.Shape == nil || slices.ContainsFunc(v.Shape, func(a onnx.Axis) bool { return a.Name != "" })
	})
	if dynamic && (errors.Is(err, onnx.ErrDynamic) || errors.Is(err, graph.ErrShape)) {
		return "has only known ops, but can be checked only for given inputs: " + reason
	}
	return "cannot run: " + reason
}

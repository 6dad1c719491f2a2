package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/internal/testing/python"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

var randomGraphs = rapid.OneOf(sample.Op(200), sample.DAG(200), sample.Windows(), sample.Control())

// An exportTrial is a random graph as a model, and what the naive evaluator makes of the graph.
type exportTrial struct {
	*sample.Case
	model []byte
	feeds tensors
	// values holds the value of every node that the outputs need.
	values map[*ir.Node]*naive.Value
}

// drawExport returns nil for a graph that fails to run or, as it should, to export.
func drawExport(t *rapid.T) *exportTrial {
	c := &exportTrial{Case: randomGraphs.Draw(t, "case"), feeds: tensors{}, values: map[*ir.Node]*naive.Value{}}
	rt := scheduler.New(c.Graph, nil)
	defer closeOrFail(t, rt)
	given := map[*ir.Node]*tensor.Tensor{}
	for _, g := range c.Given {
		n := graphir.Node(g.Node)
		if given[n] = g.Value.Tensor(); n.Op == ir.Input {
			c.feeds[n.Name()] = given[n]
		} else if err := rt.Set(g.Node, given[n]); err != nil {
			t.Fatal(err)
		}
	}
	nodes := ir.Needed(ir.Func{Outputs: graphir.Nodes(c.Outputs)})
	values, _, err := naive.Run(ir.Func{Outputs: nodes}, given)
	if err != nil {
		return nil
	}
	for i, n := range nodes {
		c.values[n] = values[i]
	}
	var model bytes.Buffer
	names := mapped(span(0, len(c.Outputs)), func(i int) string { return fmt.Sprint("y", i) })
	err = Export(&model, rt, c.Outputs, &ExportOptions{Inputs: c.Graph.Inputs(), Names: names})
	if errors.Is(err, errors.ErrUnsupported) && slices.ContainsFunc(nodes, mayLackAForm) {
		return nil
	} else if err != nil {
		t.Fatal(err)
	}
	c.model = model.Bytes()
	return c
}

func closeOrFail(t *rapid.T, c io.Closer) {
	if err := c.Close(); err != nil {
		t.Error(err)
	}
}

// mayLackAForm is the list in docs/export.md.
func mayLackAForm(n *ir.Node) bool {
	return slices.Contains([]ir.Op{ir.Threefry, ir.Perm, ir.Swaps, ir.IGamma, ir.IGammac, ir.Bitcast, ir.Cumulative}, n.Op) ||
		slices.Contains([]ir.Op{ir.Conv, ir.ConvTranspose}, n.Op) && !isFloat(n.Type) || n.Op == ir.Pow && n.Type == tensor.Uint64
}

// check holds results to the naive evaluator's bounds, or else to a tolerance, as a formula may stand in for a primitive.
func (c *exportTrial) check(results tensors, within tolerance) error {
	for i, n := range c.Outputs {
		got, want := results[fmt.Sprint("y", i)], c.values[graphir.Node(n)]
		if want.Check(got) == nil || want.Unknown() > 0 {
			continue
		}
		within := within
		if ir.Halves.Has(want.Type) { // a runtime may keep more bits between ops
			largest := slices.Max(append(mapped(floats(want.Tensor()), math.Abs), 1))
			within = tolerance{2e-2, 2e-2 * min(largest, 1e3)}
		}
		if err := compare(got, want.Tensor(), within); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
	}
	return nil
}

// survivesExport holds a random graph, exported and imported, to the naive evaluator. It reports whether it got that far.
func survivesExport(t *rapid.T) bool {
	c := drawExport(t)
	if c == nil {
		return false
	}
	m, err := Parse(c.model)
	if err != nil {
		t.Fatal(err)
	}
	r, err := NewRunner(m, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer closeOrFail(t, r)
	results, err := r.Run(t.Context(), c.feeds)
	if err == nil {
		err = c.check(results, modelTolerance)
	}
	if err != nil {
		t.Fatal(err)
	}
	return true
}

func TestRandomGraphsSurviveExportAndImport(t *testing.T) {
	suite.Configure(t, 400, 0)
	var drawn, compared int
	rapid.Check(t, func(t *rapid.T) {
		if drawn++; survivesExport(t) {
			compared++
		}
	})
	if compared < drawn/2 {
		t.Errorf("only %d of %d graphs were compared", compared, drawn)
	}
}

func FuzzExport(f *testing.F) {
	rng := rand.NewChaCha8([32]byte{})
	for range 20 {
		seed := make([]byte, 1<<14)
		_, _ = rng.Read(seed) // it cannot fail
		f.Add(seed)
	}
	f.Fuzz(rapid.MakeFuzz(func(t *rapid.T) { survivesExport(t) }))
}

// ordinary reports whether the values stay clear of what runtimes differ on: NaN, overflow, empty operands and long pads.
func (c *exportTrial) ordinary() bool {
	for n, v := range c.values {
		extreme := func(e naive.Element) bool {
			if isFloat(v.Type) {
				isFill := len(v.Dims) == 0 || n.Site().Called == "MaxPool" && n.Op != ir.Max
				return !(math.Abs(e.Float()) < 1e4) && (!isFill || math.IsNaN(e.Float()))
			}
			return int64(e) > 1<<24 || int64(e) < -1<<24
		}
		if n.Op == ir.Pow && !isFloat(n.Type) {
			return false
		}
		if name := n.OpName(); name == "PadReflect" || name == "PadWrap" {
			axis := n.Composite.Axes[0]
			longest, _ := n.Composite.Before[0].Max(n.Composite.After[0]).Static()
			if _, fixed := n.Shape[axis].Static(); !fixed && longest >= c.values[n.Composite.Operands[0]].Dims[axis] {
				return false
			}
		}
		if v.Type == tensor.BFloat16 || len(v.Elements) == 0 && n.Op != ir.Broadcast || slices.ContainsFunc(v.Elements, extreme) {
			return false
		}
	}
	return true
}

func TestRandomExportsPassTheCheckerAndAgreeWithONNXRuntime(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts ONNX Runtime hundreds of times")
	}
	suite.Configure(t, 600, 1)
	folder, trials := t.TempDir(), map[string]*exportTrial{}
	drawn := 0
	rapid.Check(t, func(r *rapid.T) {
		c := drawExport(r)
		if c == nil {
			return
		}
		drawn++
		path := filepath.Join(folder, fmt.Sprint(drawn))
		expect.Success(t, os.WriteFile(path+".onnx", c.model, 0o600))
		if c.ordinary() && !slices.ContainsFunc(c.Given, func(g sample.Given) bool { return g.Value.Type == tensor.BFloat16 }) {
			trials[path] = c
			expect.Success(t, tensorio.Write(path+".0.feeds.npz", &tensorio.File{Tensors: c.feeds}))
		}
	})
	runInONNXRuntime(t, folder)
	compared := 0
	for path, c := range trials {
		results, err := tensorio.Read(path+".0.results.npz", nil)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			err = c.check(results.Tensors, tolerance{1e-3, 1e-3})
		}
		if compared++; err != nil {
			t.Errorf("%s: %v%#v", filepath.Base(path), err, c.Case)
		}
	}
	t.Logf("%d models were checked, and %d run", drawn, compared)
	if compared < drawn/4 {
		t.Errorf("only %d of %d models were run", compared, drawn)
	}
}

func runInONNXRuntime(t *testing.T, folder string) {
	if faults := python.Run(t, "testdata/run_exports.py", folder); len(faults) > 0 {
		t.Errorf("%s", faults)
	}
}

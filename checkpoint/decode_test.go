package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

// graphOf returns a graph's text. Node 0 is the input x, of float32[n 4], and node 1 the variable w.
func graphOf(nodes, funcs string) []byte {
	const first = `{"op":"Input","name":"x","dtype":"float32","shape":["n",4]},{"op":"Var","name":"w"}`
	return []byte(`{"sites":[{"later":1}],"nodes":[` + strings.TrimSuffix(first+","+nodes, ",") + `],"funcs":{` + funcs + `}}`)
}

func TestBadGraphsAreRefused(t *testing.T) {
	values := tensors{"w": tensor.Of([]float32{1, 2, 3, 4})}
	_, _, err := decodeGraph(graphOf(`{"op":"Iota","length":"2 * (n - 1)","site":0}`, ""), values)
	must(t, err)
	for _, c := range []struct {
		nodes, funcs string
		kind         error
		text         string
	}{
		{`{"op":"Unheard","args":[0]}`, "", ErrVersion, `node 2: the file needs a newer Tadpole: the op "Unheard"`},
		{`{"op":"Host","args":[0]}`, "", ErrVersion, `"Host"`},
		{`{"op":"Take","args":[0,0],"axis":0,"clamp":true}`, "", ErrVersion, `"clamp"`},
		{`{"op":"Neg","args":[0],"axes":[0]}`, "", ErrVersion, `"axes"`},
		{`{"op":"Cast","args":[0],"dtype":"float8"}`, "", ErrVersion, `"float8"`},
		{`{"op":"Iota","length":"mod(n,2)"}`, "", ErrVersion, `"mod"`},
		{"", `"f":{"outputs":[],"updates":[],"effects":[]}`, ErrVersion, `"effects"`},

		{`7`, "", ErrCorrupt, "node 2"},
		{`null`, "", ErrCorrupt, `no "op"`},
		{`{"op":"Neg","args":[2]}`, "", ErrCorrupt, "2 is not the position of an earlier node"},
		{`{"op":"Neg","args":[-1]}`, "", ErrCorrupt, "-1 is not"},
		{`{"op":"Neg","args":[0],"site":1}`, "", ErrCorrupt, "no site 1"},
		{`{"op":"Add","args":[0]}`, "", graph.ErrNode, "takes 2 operands"},
		{`{"op":"Concat","args":[],"axis":0}`, "", graph.ErrNode, "needs an operand"},
		{`{"op":"Neg","args":[0],"name":"x"}`, "", graph.ErrName, "already used"},
		{`{"op":"Input","dtype":"bool","shape":[]}`, "", graph.ErrName, "needs a name"},
		{`{"op":"Var","name":"v"}`, "", ErrCorrupt, `no tensor named "v"`},
		{`{"op":"Const","dtype":"int8","shape":[1000000000],"data":"00"}`, "", ErrCorrupt, "the data has 1"},
		{`{"op":"Sum","args":[0]}`, "", ErrCorrupt, `no "axes"`},
		{`{"op":"Sum","args":[0],"axes":[2]}`, "", graph.ErrAxis, "[2]"},
		{`{"op":"Transpose","args":[0],"axes":[1,1]}`, "", graph.ErrAxis, "distinct"},
		{`{"op":"Reshape","args":[1],"shape":[5]}`, "", graph.ErrShape, "4 elements"},
		{`{"op":"Broadcast","args":[1],"shape":[2147483647,2147483647,4]}`, "", graph.ErrShape, "overflows"},
		{`{"op":"Slice","args":[1],"axis":0,"start":1,"length":4,"step":1}`, "", graph.ErrIndex, "out of range"},
		{`{"op":"Slice","args":[1],"axis":0,"start":1,"length":2,"step":-2}`, "", graph.ErrIndex, "at least 0"},
		{`{"op":"Slice","args":[1],"axis":1,"start":0,"length":1,"step":1}`, "", ErrCorrupt, "axis 1"},
		{`{"op":"TopK","args":[1],"axis":0,"length":5,"largest":true}`, "", graph.ErrShape, "k is 5"},
		{`{"op":"Take","args":[0,1],"axis":0}`, "", graph.ErrDType, "indices"},
		{`{"op":"Bitcast","args":[1],"dtype":"float64"}`, "", graph.ErrDType, "same size"},
		{`{"op":"Identity","args":[0],"gradient":{"rule":"Relu","of":[2],"axes":[]}}`, "", ErrCorrupt, "earlier node"},
		{`{"op":"Iota","length":"m"}`, "", graph.ErrShape, `no input has a dim named "m"`},
		{`{"op":"Iota","length":"n/2"}`, "", ErrCorrupt, "makes no sense"},
		{`{"op":"Iota","length":"n+"}`, "", ErrCorrupt, `the dim "n+"`},
		{`{"op":"Iota","length":1.5}`, "", ErrCorrupt, "no dim"},
		{`{"op":"Iota","length":-1}`, "", graph.ErrShape, "negative"},
		{"", `"f":{"outputs":[2],"updates":[]}`, ErrCorrupt, `func "f"`},
		{"", `"f":{"outputs":[],"updates":[{"var":0,"value":0}]}`, graph.ErrNode, "not a variable"},
		{"", `"f":{"outputs":[],"updates":[{"var":1,"value":0}]}`, graph.ErrShape, "keeps its shape"},
		{"", `"f":{"outputs":[],"updates":[{"var":1,"value":1},{"var":1,"value":1}]}`, graph.ErrNode, "twice"},
	} {
		_, _, err := decodeGraph(graphOf(c.nodes, c.funcs), values)
		expectError(t, err, c.kind, c.text)
		if errors.Is(err, ErrCorrupt) == errors.Is(err, ErrVersion) {
			t.Errorf("%v is not of one kind", err)
		}
	}
}

func FuzzFile(f *testing.F) {
	g, count := counters(2)
	f.Add(contents(f, save(f, start(f, g), funcs{"count": count})))
	f.Add(contents(f, "testdata/control.checkpoint"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := decode(data)
		kinds := []error{ErrCorrupt, ErrVersion, ErrNotCheckpoint, tensorio.ErrUnsupported, tensorio.ErrLimit}
		if err != nil && !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
			t.Fatalf("an error of no kind: %v", err)
		}
	})
}

// FuzzGraph starts behind the checksum, as a file that was made to do harm would.
func FuzzGraph(f *testing.F) {
	graphs := smallGraphs(f)
	for i, g := range graphs {
		f.Add(g.text, []byte{0, 0}, uint(i), uint8(3))
	}
	f.Fuzz(func(t *testing.T, text, edits []byte, source uint, length uint8) {
		_, err := tryGraph(edit(text, edits), graphs[source%uint(len(graphs))].values, int(length%20))
		must(t, err)
	})
}

func TestEditedGraphsAreRefusedOrRight(t *testing.T) {
	graphs := smallGraphs(t)
	suite.Configure(t, 1000, 0)
	runs := 0
	rapid.Check(t, func(t *rapid.T) {
		// Rapid's own bytes favour small values.
		dice := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "stream")))
		edits := binary.LittleEndian.AppendUint64(nil, dice.Uint64())[:2+2*dice.IntN(3)]
		g := graphs[dice.IntN(len(graphs))]
		text := edit(g.text, edits)
		ran, err := tryGraph(text, g.values, dice.IntN(20))
		if err != nil {
			t.Fatalf("%s\n%v", text, err)
		}
		runs += ran
	})
	if t.Log(runs, "ran"); runs == 0 {
		t.Error("no edited graph ran")
	}
}

// tryGraph differentiates whatever loads, saves it again, and runs it between guard pages against the naive evaluator.
func tryGraph(text []byte, values tensors, length int) (runs int, err error) {
	g, loaded, err := decodeGraph(text, values)
	if errors.Is(err, ErrCorrupt) || errors.Is(err, ErrVersion) {
		return 0, nil
	} else if err != nil {
		return 0, fmt.Errorf("an error of no kind: %w", err)
	}
	e, err := encodeGraph(graphir.Graph(g), loaded)
	if err == nil {
		maps.Copy(e.constants, values)
		_, _, err = decodeGraph(e.text, e.constants)
	}
	if err != nil && !errors.Is(err, graph.ErrName) {
		return 0, fmt.Errorf("it does not survive another save: %w", err)
	}
	for _, f := range loaded {
		for _, output := range f.Outputs {
			graph.Grad(output.Sum(), slices.Concat(g.Inputs(), g.Vars())...)
		}
		if c := caseOf(g, f, length); c != nil {
			if err := suite.Check(c, cpu.New(nil)); err != nil {
				return runs, err
			}
			runs++
		}
	}
	return runs, nil
}

// A storedGraph is a graph's text, with the tensors that go beside it.
type storedGraph struct {
	text   []byte
	values tensors
}

// smallGraphs cuts the kept graphs into one for each named node, since edits to a short text more often leave it valid.
// It drops the sites, but for those of a graph with composites.
func smallGraphs(t testing.TB) (graphs []storedGraph) {
	sites := regexp.MustCompile(`,"site":\d+|{"(source|called|scope)"[^}]*},?`)
	for _, path := range keptFiles(t) {
		c, stored := load(t, path), read(t, path).Tensors
		all := []ir.Func{graphir.Func(c.Funcs["step"])}
		for _, n := range graphir.Graph(c.Graph).Nodes() {
			if n.Name() != "" && !strings.HasPrefix(n.Name(), "dtypes/") {
				all = append(all, ir.Func{Outputs: []*ir.Node{n}})
			}
		}
		for _, f := range all {
			nodes, _ := ir.Reach(ir.Needed(f), references, func(*ir.Node) bool { return false })
			e, err := encodeNodes(nodes, map[string]ir.Func{"f": f})
			must(t, err)
			if !bytes.Contains(e.text, []byte(`"composite"`)) {
				e.text = sites.ReplaceAll(e.text, nil)
			}
			values := maps.Clone(stored)
			maps.Copy(values, e.constants)
			graphs = append(graphs, storedGraph{e.text, values})
		}
	}
	return graphs
}

var editable = regexp.MustCompile(`-?\b\d+\b|"op":"\w+"|"dtype":"\w+"|"n"`)

// edit makes the changes that random bytes seldom do. Each pair of bytes picks a number, op, dtype or dim, and another.
func edit(text, edits []byte) []byte {
	numbers := strings.Fields("0 1 2 3 4 5 6 7 8 12 17 33 -1 -2 -3 2147483648 4611686018427387904 9223372036854775807 -9223372036854775808")
	dims := strings.Fields(`"n" "n-1" "n+1" "2*n" "4-n" "n*n" "div(n,2)" "div(4,n)" "min(n,1)" "max(n-3,0)" 0 1 3 4`)
	for pair := range slices.Chunk(edits[:min(len(edits), 16)&^1], 2) {
		found := editable.FindAllIndex(text, -1)
		if len(found) == 0 || pair[0] == 0 {
			continue
		}
		at, choice := found[int(pair[0])%len(found)], int(pair[1])
		other := numbers[choice%len(numbers)]
		switch old := string(text[at[0]:at[1]]); {
		case strings.HasPrefix(old, `"op"`):
			other = `"op":` + strconv.Quote(ir.Op(choice%int(ir.NumOps)).String())
		case strings.HasPrefix(old, `"dtype"`):
			other = fmt.Sprintf(`"dtype":"%v"`, sample.AllDTypes()[choice%len(sample.AllDTypes())])
		case old == `"n"`:
			other = dims[choice%len(dims)]
		}
		text = slices.Concat(text[:at[0]], []byte(other), text[at[1]:])
	}
	return text
}

// caseOf feeds f, with one length for every named dim. It returns nil if the shape rules refuse that, or it is large or may be endless.
func caseOf(g *graph.Graph, f graph.Func, length int) *sample.Case {
	const mostElements = 2000
	small := func(shape []int) bool {
		return !slices.ContainsFunc(shape, func(d int) bool { return d > mostElements }) && array.Fits(shape, 8) && array.Count(shape) <= mostElements
	}
	c, record := &sample.Case{Graph: g, Outputs: slices.Compact(f.Outputs)}, graphir.Func(f)
	var inputs []*ir.Node
	var feeds []array.Layout
	for _, leaf := range slices.Concat(g.Inputs(), g.Vars()) {
		var shape []int
		for _, d := range leaf.Shape() {
			n, static := d.Static()
			if !static {
				n = length
			}
			shape = append(shape, n)
		}
		if !small(shape) {
			return nil
		}
		layout := array.RowMajor(shape)
		c.Given = append(c.Given, sample.Given{Node: leaf, Value: ramp(leaf.DType(), shape), Placement: sample.Placement{Layout: layout, AtEnd: true}})
		if n := graphir.Node(leaf); n.Op == ir.Input {
			inputs, feeds = append(inputs, n), append(feeds, layout)
		}
	}
	for _, update := range record.Updates {
		pair := graphir.WrapFunc(ir.Func{Outputs: []*ir.Node{update.Var, update.Value}}).Outputs
		c.Updates = append(c.Updates, sample.Update{Var: pair[0], Value: pair[1]})
	}
	nodes := ir.Needed(record)
	shapes, err := ir.Infer(nodes, inputs, feeds)
	if err != nil {
		return nil
	}
	quick := true
	shapes.Top().Each(func(b *ir.Body) {
		quick = quick && !slices.ContainsFunc(b.Nodes, func(n *ir.Node) bool { return n.Op == ir.While || !small(shapes.Of(n)) })
	})
	if !quick {
		return nil
	}
	return c
}

// ramp returns 1, 2, 3, 1, ..., which also serve as indices and divisors.
func ramp(dtype tensor.DType, shape []int) *naive.Value {
	data := make([]int, array.Count(shape))
	for i := range data {
		data[i] = 1 + i%3
	}
	n := graph.New().Const(tensor.Strided(data, shape, array.RowMajor(shape).Strides)).Cast(dtype)
	outputs, _, _ := naive.Run(ir.Func{Outputs: []*ir.Node{graphir.Node(n)}}, nil)
	return naive.Read(outputs[0].Tensor())
}

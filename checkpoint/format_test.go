package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/internal/testing/python"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/tensor"
)

// keptFiles were written by earlier releases, and never change: see testdata/README.md.
func keptFiles(t testing.TB) []string {
	paths, err := filepath.Glob("testdata/*.checkpoint")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no kept files", err)
	}
	return paths
}

func TestKeptFilesGiveTheirResults(t *testing.T) {
	for _, path := range keptFiles(t) {
		c, want := load(t, path), read(t, strings.TrimSuffix(path, ".checkpoint")+".results")
		if c.ID.String() != want.Metadata["id"] || c.Metadata["note"] != want.Metadata["note"] {
			t.Errorf("%s has the ID %v and the metadata %v", path, c.ID, c.Metadata)
		}
		g := c.Graph
		var feeds []graph.Arg
		for _, input := range g.Inputs() {
			feeds = append(feeds, input.From(want.Tensors["feed "+input.Name()]))
		}
		rt := start(t, g)
		step, err := rt.Compile(c.Funcs["step"])
		must(t, err)
		for _, stage := range []string{"value", "gradient", "updated"} {
			if stage == "updated" {
				must(t, step.Run(t.Context(), feeds...))
			}
			checked := 0
			for key, result := range want.Tensors {
				name, found := strings.CutPrefix(key, stage+" ")
				if !found {
					continue
				}
				n := g.Lookup(name)
				if stage == "gradient" {
					n = graph.Grad(n.Square().Sum(), g.Lookup("x"))[0]
				}
				got, err := rt.Eval(t.Context(), n, feeds...)
				must(t, err)
				if !near(got, result) {
					t.Errorf("%s: %s is\n%v\nwant\n%v", path, key, got, result)
				}
				checked++
			}
			if checked == 0 {
				t.Errorf("%s has no result of the kind %q", path, stage)
			}
		}
	}
}

// near allows Float32 the rounding by which devices differ.
func near(got, want *tensor.Tensor) bool {
	a, errA := tensor.Data[float32](got)
	b, errB := tensor.Data[float32](want)
	if errA != nil || errB != nil {
		return bitsOf(got) == bitsOf(want)
	}
	return slices.Equal(got.Shape(), want.Shape()) && slices.EqualFunc(a, b, func(a, b float32) bool {
		return math.Abs(float64(a-b)) <= 1e-5*(1+math.Abs(float64(b)))
	})
}

func TestKeptFilesUseEveryOpAndDType(t *testing.T) {
	used := map[string]bool{ir.Host.String(): true}
	for _, path := range keptFiles(t) {
		for _, n := range graphir.Graph(load(t, path).Graph).Nodes() {
			used[n.Op.String()], used[n.Type.String()] = true, true
		}
	}
	for op := range ir.NumOps {
		if !used[op.String()] {
			t.Errorf("no kept file has a %v: give it its attributes in encode.go and decode.go, and add a file", op)
		}
	}
	for _, dtype := range sample.AllDTypes() {
		if !used[dtype.String()] {
			t.Errorf("no kept file has a %v", dtype)
		}
	}
}

func TestTheManualGivesTheWholeFormat(t *testing.T) {
	_, manual, _ := strings.Cut(string(contents(t, "../docs/checkpoints.md")), "### Graph")
	_, example, _ := strings.Cut(manual, "```json")
	example, _, _ = strings.Cut(example, "```")
	_, _, err := decodeGraph([]byte(example), tensors{"total": tensor.Of(make([]float32, 4))})
	must(t, err)

	for _, path := range keptFiles(t) {
		funcs := load(t, path).Funcs
		// Every member's name, op and gradient rule.
		words := regexp.MustCompile(`"(\w+)":(?:"(\w+)")?`).FindAllStringSubmatch(read(t, path).Metadata[graphKey], -1)
		for _, match := range words {
			word := match[1]
			if word == "op" || word == "rule" {
				word = match[2]
			}
			if _, isFunc := funcs[word]; !isFunc && !strings.Contains(manual, "`"+word+"`") && !strings.Contains(manual, `"`+word+`"`) {
				t.Fatalf("docs/checkpoints.md lacks %q, which %s uses", word, path)
			}
		}
	}
}

func TestTheFormatKnowsEveryFieldOfANode(t *testing.T) {
	var fields []string
	for _, record := range []reflect.Type{reflect.TypeFor[ir.Node](), reflect.TypeFor[ir.Gradient](), reflect.TypeFor[graph.Func]()} {
		for field := range record.Fields() {
			if field.IsExported() {
				fields = append(fields, field.Name)
			}
		}
	}
	const known = "ID Graph Op Type Shape Args Axes Dims Step Value Call Window Combine Control Picks Gradient Composite Untyped Err Rule Of Axes Custom Outputs Updates"
	if got := strings.Join(fields, " "); got != known {
		t.Errorf("the fields are %s.\nStore any new one that bears on results, then list it here.", got)
	}
}

// Until the format gains a version, what is loaded is saved as it was stored.
func TestKeptFilesAreWrittenTheSameToday(t *testing.T) {
	for _, path := range keptFiles(t) {
		c := load(t, path)
		old, again := read(t, path), read(t, save(t, start(t, c.Graph), c.Funcs))
		if old.Metadata[graphKey] != again.Metadata[graphKey] {
			t.Errorf("%s: the graph is now written as\n%s", path, again.Metadata[graphKey])
		}
		if !maps.EqualFunc(old.Tensors, again.Tensors, func(a, b *tensor.Tensor) bool { return bitsOf(a) == bitsOf(b) }) {
			t.Errorf("%s: the tensors differ", path)
		}
		if old.Metadata[idKey] == again.Metadata[idKey] {
			t.Errorf("%s: two saves share an ID", path)
		}
	}
}

// listing returns all that the later stages can learn of the nodes that f needs.
func listing(f graph.Func) string {
	record := graphir.Func(f)
	position := map[*ir.Node]int{}
	var text strings.Builder
	for i, n := range ir.Needed(record) {
		position[n] = i
		fmt.Fprintln(&text, i, n.Op, n.Name(), n.Describe(), n.Axes, n.Dims, n.Step, n.Combine, n.Site())
		if n.Op == ir.Var {
			continue
		}
		for _, arg := range n.Args {
			fmt.Fprintln(&text, "\toperand", position[arg])
		}
		if n.Value != nil {
			fmt.Fprintln(&text, "\tvalue", bitsOf(n.Value))
		}
		if n.Window != nil {
			fmt.Fprintln(&text, "\twindow", *n.Window)
		}
		if c := n.Composite; c != nil {
			fmt.Fprintln(&text, "\tcomposite", c.Name, len(c.Operands), position[c.Operands[0]], c.Axes, c.Epsilon, c.Window,
				c.Before, c.After, c.CeilMode, c.CountPads, c.Lengths, c.Resampling)
		}
		if n.Gradient != nil {
			fmt.Fprintln(&text, "\tgradient", n.Gradient.Rule, len(n.Gradient.Of), n.Gradient.Axes)
		}
	}
	for _, output := range record.Outputs {
		fmt.Fprintln(&text, "output", position[output])
	}
	for _, update := range record.Updates {
		fmt.Fprintln(&text, "update", position[update.Var], position[update.Value])
	}
	return text.String()
}

func TestRandomGraphsComeBackTheSame(t *testing.T) {
	suite.Configure(t, 300, 0)
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.OneOf(sample.DAG(100), sample.Op(100), sample.Windows()).Draw(t, "case")
		f := c.Func()
		e, err := encodeGraph(graphir.Graph(c.Graph), funcs{"f": f})
		if err != nil {
			t.Fatal(err)
		}
		for _, v := range e.vars {
			shape, _ := ir.StaticShape(v.Shape)
			e.constants[v.Name()] = naive.New(v.Type, shape).Tensor()
		}
		_, loaded, err := decodeGraph(e.text, e.constants)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := listing(loaded["f"]), listing(f); got != want {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
	})
}

func TestRandomDimsComeBackTheSame(t *testing.T) {
	suite.Configure(t, 2000, 0)
	names := []string{"n", "min", "func", "_", "nil", "batch size", "a\"+`b", "层", "\xff", "7", "\ufeff"}
	numbers := []int{0, 1, -1, 2, -3, 64, math.MaxInt, math.MinInt, math.MinInt + 1}
	operations := []func(a, b ir.Dim) ir.Dim{ir.Dim.Add, ir.Dim.Sub, ir.Dim.Mul, ir.Dim.Div, ir.Dim.Min, ir.Dim.Max}
	rapid.Check(t, func(t *rapid.T) {
		d := &decoder{graph: ir.NewGraph(), dims: map[string]ir.Dim{}}
		var dims []ir.Dim
		for range 2 {
			dims = append(dims, d.graph.Dim(rapid.SampledFrom(names).Draw(t, "name")), ir.Fixed(rapid.SampledFrom(numbers).Draw(t, "number")))
		}
		for range 8 {
			operand := rapid.SampledFrom(dims)
			dim := rapid.SampledFrom(operations).Draw(t, "operation")(operand.Draw(t, "a"), operand.Draw(t, "b"))
			if dim.Err() != nil {
				continue
			}
			dims = append(dims, dim)
			stored, _ := json.Marshal(encodeDim(dim))
			o := new(object)
			if got := d.dim(o, stored); o.err != nil || !got.Equal(dim) {
				t.Fatalf("%s came back as %v: %v", stored, got, errors.Join(o.err, got.Err()))
			}
		}
	})
}

// The script works the checksum out as docs/checkpoints.md describes it, and saves the file again in its own way.
func TestPythonReadsACheckpoint(t *testing.T) {
	c := load(t, "testdata/v1.checkpoint")
	path, copied := save(t, start(t, c.Graph), c.Funcs), tempPath(t)
	var got struct {
		Checksum string
		Tensors  map[string]string
	}
	must(t, json.Unmarshal(python.Run(t, "testdata/read.py", path, copied), &got))
	want := read(t, path)
	if got.Checksum != want.Metadata[checksumKey] {
		t.Errorf("Python's checksum is %s, and ours %s", got.Checksum, want.Metadata[checksumKey])
	}
	for _, v := range c.Graph.Vars() {
		if want := bitsOf(want.Tensors[v.Name()]); got.Tensors[v.Name()] != want {
			t.Errorf("Python reads %q as %s, want %s", v.Name(), got.Tensors[v.Name()], want)
		}
	}
	if load(t, copied).ID != load(t, path).ID {
		t.Error("Python's copy has another ID")
	}
}

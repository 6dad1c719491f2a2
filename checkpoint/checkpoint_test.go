package checkpoint

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

func expectError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want %v, with %q", err, kind, text)
	}
}

func TestRestoreResumesBitForBit(t *testing.T) {
	g, step := trainer(1)
	unbroken := start(t, g)
	run(t, unbroken, step, 15)
	path, metadata := tempPath(t), map[string]string{"epoch": "3"}
	must(t, Save(t.Context(), path, unbroken, &SaveOptions{Metadata: metadata}))
	run(t, unbroken, step, 15)

	other, otherStep := trainer(2)
	resumed := start(t, other)
	run(t, resumed, otherStep, 3)
	report, err := Restore(t.Context(), path, resumed, nil)
	must(t, err)
	run(t, resumed, otherStep, 15)
	if state(t, other, resumed) != state(t, g, unbroken) {
		t.Error("the runs differ")
	}
	if len(report.Matched) != len(g.Vars()) || report.ID != load(t, path).ID || !maps.Equal(report.Metadata, metadata) {
		t.Errorf("the report is %#v", report)
	}
}

func TestRestoreReportsEveryDifference(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weights.npz")
	must(t, tensorio.Write(path, &tensorio.File{Tensors: tensors{
		"same": tensor.Of([]float32{1, 2}), "longer": tensor.Of([]float32{1, 2}), "wider": tensor.Of([]float32{1, 2}),
		"input": tensor.Scalar(1),
	}}))
	g := graph.New()
	g.Input("input", tensor.Int64)
	same := g.Var("same", g.Zeros(tensor.Float32, 2))
	g.Var("longer", g.Zeros(tensor.Float32, 3))
	g.Var("wider", g.Zeros(tensor.Float64, 2))
	g.Var("new", g.Zeros(tensor.Float32))
	rt := start(t, g)
	before := state(t, g, rt)
	want := &Report{
		ID: uuid.Nil, Metadata: map[string]string{}, Matched: []string{"same"}, Missing: []string{"new"}, Unused: []string{"input"},
		Mismatched: []Mismatch{
			{"longer", tensor.Float32, tensor.Float32, []int{3}, []int{2}},
			{"wider", tensor.Float64, tensor.Float32, []int{2}, []int{2}},
		},
	}
	for text, o := range map[string]*RestoreOptions{
		`graph: 1 missing from the file: "new"; 1 unused`:                                nil,
		`graph: 1 missing from the file: "new"`:                                          {AllowUnused: true, AllowMismatched: true},
		`graph: 1 unused by the graph: "input"`:                                          {AllowMissing: true, AllowMismatched: true},
		`graph: 2 mismatched: "longer" is float32[3] in the graph and float32[2] in the`: {AllowMissing: true, AllowUnused: true},
	} {
		report, err := Restore(t.Context(), path, rt, o)
		expectError(t, err, ErrMismatch, text)
		if !reflect.DeepEqual(report, want) || state(t, g, rt) != before {
			t.Errorf("%+v: a variable changed, or the report is %#v", o, report)
		}
	}
	report, err := Restore(t.Context(), path, rt, &RestoreOptions{AllowMissing: true, AllowUnused: true, AllowMismatched: true})
	must(t, err)
	value, err := rt.Get(same)
	must(t, err)
	if !reflect.DeepEqual(report, want) || bitsOf(value) != bitsOf(tensor.Of([]float32{1, 2})) {
		t.Errorf("the variable is %v, and the report %#v", value, report)
	}
	_, err = Load(path)
	expectError(t, err, ErrNotCheckpoint, "no graph")
}

func TestRestoreLeavesUnusedTensorsUnread(t *testing.T) {
	const header = `{"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]},"eight bits":{"dtype":"F8_E4M3","shape":[],"data_offsets":[1,2]}}`
	path := tempPath(t)
	must(t, os.WriteFile(path, append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+"\x07\x00"...), 0o600))
	g := graph.New()
	g.Var("a", g.Zeros(tensor.Uint8))
	rt := start(t, g)
	report, err := Restore(t.Context(), path, rt, &RestoreOptions{AllowUnused: true})
	must(t, err)
	if got := state(t, g, rt) + report.String(); got != "a uint8[] 07\n"+`1 matched; 1 unused by the graph: "eight bits"` {
		t.Error(got)
	}

	g.Var("eight bits", g.Zeros(tensor.Uint8))
	_, err = Restore(t.Context(), path, rt, nil)
	expectError(t, err, tensorio.ErrUnsupported, "F8_E4M3")
}

func TestADamagedFileChangesNoVariable(t *testing.T) {
	g, count := counters(2)
	g.Const(tensor.Of(make([]float32, 20))).Named("table")
	rt := start(t, g)
	path := save(t, rt, funcs{"count": count})
	whole := contents(t, path)
	run(t, rt, count, 1)
	before := state(t, g, rt)
	lenient := &RestoreOptions{AllowMissing: true, AllowUnused: true, AllowMismatched: true}
	versionDigit := bytes.Index(whole, []byte(versionKey)) + len(versionKey+`":"`)
	refuse := func(data []byte, what string, at int) {
		t.Helper()
		must(t, os.WriteFile(path, data, 0o600))
		_, loading := Load(path)
		_, restoring := Restore(t.Context(), path, rt, lenient)
		_, decoding := decode(data)
		for _, err := range []error{loading, restoring, decoding} {
			if !errors.Is(err, ErrCorrupt) && (at != versionDigit || !errors.Is(err, ErrVersion)) {
				t.Fatalf("%s at byte %d: %v", what, at, err)
			}
		}
	}
	for at := range whole {
		refuse(whole[:at], "cut", at)
		for bit := range 8 {
			if (at+bit)%4 == 0 && !testing.Short() || bit == at%8 {
				whole[at] ^= 1 << bit
				refuse(whole, "flipped", at)
				whole[at] ^= 1 << bit
			}
		}
	}
	refuse(append(whole, 0), "lengthened", len(whole))
	if state(t, g, rt) != before {
		t.Error("a variable changed")
	}
}

// The first eight bytes are the header's length, which can spell another format's magic number or pass a limit.
func TestDamageThatLooksLikeAnotherFileIsCorrupt(t *testing.T) {
	const size = 1 << 28
	for _, start := range []string{"\x80\x02\x00\x00\x00\x00\x00\x00z", "\x80\x02\x00\x08\x00\x00\x00\x00{"} {
		if _, err := Decode(strings.NewReader(start), size); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%q: %v", start, err)
		}
	}
}

func TestALaterVersionMayHaveANewDType(t *testing.T) {
	g, _ := counters(2)
	data := bytes.ReplaceAll(contents(t, save(t, start(t, g), nil)), []byte(`"I32"`), []byte(`"C32"`))
	if _, err := decode(data); !errors.Is(err, ErrCorrupt) {
		t.Errorf("in version 1: %v", err)
	}
	if _, err := decode(bytes.Replace(data, []byte(versionKey+`":"1`), []byte(versionKey+`":"2`), 1)); !errors.Is(err, ErrVersion) {
		t.Errorf("in version 2: %v", err)
	}
}

func TestANewerVersionChangesNoVariable(t *testing.T) {
	g, count := counters(2)
	rt := start(t, g)
	path := save(t, rt, nil)
	run(t, rt, count, 1)
	before := state(t, g, rt)
	f := read(t, path)
	f.Metadata[versionKey], f.Metadata[checksumKey] = "2", "of another kind"
	must(t, tensorio.Write(path, f))
	_, err := Load(path)
	expectError(t, err, ErrVersion, "version 2, and this release reads up to 1")
	_, err = Restore(t.Context(), path, rt, nil)
	expectError(t, err, ErrVersion, "version 2")
	if state(t, g, rt) != before {
		t.Error("a variable changed")
	}
}

func TestSavesAndRestoresSeeWholeSteps(t *testing.T) {
	g, count := counters(1 << 12)
	rt := start(t, g)
	first, path := save(t, rt, nil), tempPath(t)
	program, err := rt.Compile(count)
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	repeat := func(work func() error) {
		others.Go(func() {
			for ctx.Err() == nil {
				if err := work(); err != nil && ctx.Err() == nil {
					t.Error(err)
					return
				}
			}
		})
	}
	repeat(func() error { return program.Run(ctx) })
	repeat(func() error { _, err := Restore(ctx, first, rt, nil); return err })
	for range 30 {
		must(t, Save(ctx, path, rt, nil))
		countIn(t, path)
	}
}

func TestALoadedGraphGrowsAndNamesItsSource(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n")
	g.Scope("layer", func() { x.Mul(g.Var("w", g.Ones(tensor.Float32, 2))).Named("y") })
	x.Round().WithGradient(func(_, dy *graph.Node) []*graph.Node { return []*graph.Node{dy} }, x).Named("rounded")
	source := graphir.Node(g.Lookup("layer/y")).Source()

	g = load(t, save(t, start(t, g), nil)).Graph
	x, y, rt := g.Lookup("x"), g.Lookup("layer/y"), start(t, g)
	got, err := rt.Eval(t.Context(), graph.Grad(y.Square().Sum(), g.Lookup("layer/w"))[0], x.From(tensor.Of([]float32{1, 3})))
	must(t, err)
	if bitsOf(got) != bitsOf(tensor.Of([]float32{2, 18})) {
		t.Errorf("the gradient is %v", got)
	}
	_, err = rt.Eval(t.Context(), y, x.From(tensor.Of([]float32{1, 2, 3})))
	expectError(t, err, graph.ErrShape, source)
	expectError(t, graph.Grad(g.Lookup("rounded").Sum(), x)[0].Err(), graph.ErrGradient, "not saved")
	if fresh := graphir.Node(x.Neg()).Source(); fresh == source || !strings.HasPrefix(fresh, "checkpoint_test.go:") {
		t.Errorf("a new node is from %q", fresh)
	}
}

func TestAValueIsStoredOnce(t *testing.T) {
	g := graph.New()
	g.Var("w", g.Const(tensor.Of(make([]float32, 1000))))
	g.Const(tensor.Of(make([]float32, 1000))) // nothing leads to it
	path := save(t, start(t, g), nil)
	for _, path := range []string{path, save(t, start(t, load(t, path).Graph), nil)} {
		if f := read(t, path); len(f.Tensors) != 1 || f.Tensors["w"] == nil {
			t.Errorf("the file holds %v", f.Tensors)
		}
	}
}

func TestHostCallsStayOutOfTheFile(t *testing.T) {
	g := graph.New()
	call := &ir.HostCall{Name: "AllReduce", Run: func(context.Context, *tensor.Tensor, []*tensor.Tensor) error { return nil }}
	called := (*graph.Node)(box.Around(graphir.Graph(g).Add(&ir.Node{Op: ir.Host, Type: tensor.Float32, Call: call})))
	w := g.Var("w", g.Zeros(tensor.Float32))
	next := w.Add(called).Named("next")
	rt := start(t, g)
	err := Save(t.Context(), tempPath(t), rt, &SaveOptions{Funcs: funcs{"step": {Updates: []graph.Update{graph.Assign(w, next)}}}})
	expectError(t, err, tensorio.ErrUnsupported, "AllReduce is Go code")
	if loaded := load(t, save(t, rt, nil)).Graph; loaded.Lookup("w").Err() != nil || loaded.Lookup("next").Err() == nil {
		t.Errorf("the loaded graph is\n%v", loaded)
	}
}

func TestARefusedSaveWritesNothing(t *testing.T) {
	withVar := func(name string) *scheduler.Runtime {
		g := graph.New()
		g.Var(name, g.Zeros(tensor.Float32))
		return start(t, g)
	}
	rt, closed := withVar("w"), withVar("w")
	must(t, closed.Close())
	foreign := graph.New().Zeros(tensor.Float32)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	folder := t.TempDir()
	path := filepath.Join(folder, "model")
	for _, c := range []struct {
		rt   *scheduler.Runtime
		o    SaveOptions
		kind error
		text string
	}{
		{nil, SaveOptions{}, nil, "runtime is nil"},
		{new(scheduler.Runtime), SaveOptions{}, nil, "scheduler.New"},
		{start(t, nil), SaveOptions{}, graph.ErrNode, "graph is nil"},
		{closed, SaveOptions{}, scheduler.ErrClosed, path},
		{withVar("tadpole.const.0"), SaveOptions{}, graph.ErrName, "reserved"},
		{withVar("__metadata__"), SaveOptions{}, tensorio.ErrUnsupported, "reserves"},
		{withVar("\xff"), SaveOptions{}, graph.ErrName, "UTF-8"},
		{rt, SaveOptions{Metadata: map[string]string{versionKey: "9"}}, graph.ErrName, "reserved"},
		{rt, SaveOptions{Funcs: funcs{"\xff": {}}}, graph.ErrName, "UTF-8"},
		{rt, SaveOptions{Funcs: funcs{"f": {Outputs: []*graph.Node{nil}}}}, graph.ErrNode, `func "f"`},
		{rt, SaveOptions{Funcs: funcs{"f": {Outputs: []*graph.Node{foreign}}}}, graph.ErrNode, "another graph"},
		{rt, SaveOptions{Funcs: funcs{"f": {Outputs: []*graph.Node{foreign.Sum(3)}}}}, graph.ErrAxis, "axis 3"},
		{rt, SaveOptions{Funcs: funcs{"f": {Updates: []graph.Update{{}}}}}, graph.ErrNode, "update 0"},
	} {
		expectError(t, Save(t.Context(), path, c.rt, &c.o), c.kind, c.text)
	}
	expectError(t, Save(cancelled, path, rt, nil), context.Canceled, path)
	expectError(t, Save(t.Context(), filepath.Join(path, "inside"), rt, nil), fs.ErrNotExist, "inside")
	_, err := Load(path)
	expectError(t, err, fs.ErrNotExist, path)
	if files, _ := os.ReadDir(folder); len(files) > 0 {
		t.Errorf("it left %v", files)
	}
}

func BenchmarkCheckpoint(b *testing.B) {
	const length = 16 << 20
	g, count := counters(length)
	rt := start(b, g)
	path := save(b, rt, funcs{"count": count})
	for name, work := range map[string]func() error{
		"Save":    func() error { return Save(b.Context(), path, rt, nil) },
		"Load":    func() error { _, err := Load(path); return err },
		"Restore": func() error { _, err := Restore(b.Context(), path, rt, nil); return err },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(3 * 4 * length)
			for b.Loop() {
				must(b, work())
			}
		})
	}
}

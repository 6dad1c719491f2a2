package stress

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// footprint is the bytes that the process holds.
type footprint struct{ heap, code int64 }

// measureFootprint looks at the code first, since a collection would free what was only forgotten.
func measureFootprint(t *testing.T) footprint {
	f := footprint{code: mappedCode(t)}
	runtime.GC()
	runtime.GC() // which empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	f.heap = int64(stats.HeapAlloc)
	return f
}

// mappedCode returns the executable bytes that belong to no file. Only Linux tells.
func mappedCode(t *testing.T) (total int64) {
	if runtime.GOOS != "linux" {
		return 0
	}
	maps, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	for line := range strings.Lines(string(maps)) {
		if fields := strings.Fields(line); len(fields) == 5 && fields[1] == "r-xp" {
			var start, end uint64
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			must(t, err)
			total += int64(end - start)
		}
	}
	return total
}

func (before footprint) mayGrowBy(t *testing.T, most footprint) {
	t.Helper()
	now := measureFootprint(t)
	grown := footprint{now.heap - before.heap, now.code - before.code}
	if t.Logf("grown by %+v bytes", grown); grown.heap > most.heap || grown.code > most.code {
		t.Errorf("the most allowed is %+v", most)
	}
}

// settledGoroutines is for a test's start, when those of the test before may still be on their way out.
func settledGoroutines() int {
	time.Sleep(10 * time.Millisecond)
	return runtime.NumGoroutine()
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for tries := 0; !holds(); tries++ {
		if time.Sleep(time.Millisecond); tries == 30_000 {
			t.Fatalf("still waiting for %s:\n%s", what, stacks())
		}
	}
}

func stacks() []byte {
	all := make([]byte, 1<<20)
	return all[:runtime.Stack(all, true)]
}

func waitForGoroutines(t *testing.T, most int) {
	t.Helper()
	eventually(t, fmt.Sprint("at most ", most, " goroutines"), func() bool { return runtime.NumGoroutine() <= most })
}

func many() int {
	if testing.Short() {
		return 1000
	}
	return 10_000
}

// model is large enough that workers share its runs, and needs temporaries.
func model() (g *graph.Graph, x, y *graph.Node) {
	g = graph.New()
	x = g.Input("x", tensor.Float32, "n", 16)
	hidden := x.Exp()
	return g, x, hidden.Div(hidden.Sum(0)).ArgMax(1)
}

func onFourWorkers() *scheduler.Options {
	return &scheduler.Options{Device: cpu.New(&cpu.Options{Workers: 4})}
}

func TestShortLivedCallersLeaveLittle(t *testing.T) {
	goroutines, before := settledGoroutines(), measureFootprint(t)
	g, x, y := model()
	rt := open(t, g, onFourWorkers())
	p, feed := compile(t, rt, y), x.From(zeros(4096, 16))
	var callers errgroup.Group
	for range 1000 {
		callers.Go(func() error { return p.Run(t.Context(), feed, y.Into(new(tensor.Tensor))) })
	}
	must(t, callers.Wait())
	waitForGoroutines(t, goroutines+3)
	before.mayGrowBy(t, footprint{heap: 8 << 20, code: 1 << 20})
	must(t, rt.Close())
	waitForGoroutines(t, goroutines)
	before.mayGrowBy(t, footprint{heap: 2 << 20})
}

func TestManyBatchSizesLeaveLittle(t *testing.T) {
	const cacheIsFull = 600
	goroutines, before := settledGoroutines(), measureFootprint(t)
	g := graph.New()
	x := g.Input("x", tensor.Float32, "n")
	y := x.Neg()
	rt := open(t, g, onFourWorkers())
	p, data := compile(t, rt, y), zeros(many())
	var whenFull footprint
	var out tensor.Tensor
	for rows := range many() {
		must(t, p.Run(t.Context(), x.From(data.Slice(0, 0, rows)), y.Into(&out)))
		if rows == cacheIsFull {
			whenFull = measureFootprint(t)
		}
	}
	// A larger batch may have a ragged last chunk, which has code of its own.
	whenFull.mayGrowBy(t, footprint{heap: 4 << 20, code: 2 * (whenFull.code - before.code)})
	must(t, rt.Close())
	waitForGoroutines(t, goroutines)
	before.mayGrowBy(t, footprint{heap: 1 << 20})
}

func TestServingManyLengthsLeavesLittle(t *testing.T) {
	const callers, width = 8, 64
	g := graph.New()
	x := g.Input("x", tensor.Float32, 1, 2, "length", width)
	y := x
	for i := range 4 {
		weights := g.Key(1).Split(fmt.Sprint(i)).Normal(tensor.Float32, width, width)
		y = graph.Attention(y.MatMul(weights), y, y, nil).Add(y).LayerNorm(1e-5, -1)
	}
	p, data := compile(t, open(t, g, onFourWorkers()), y), zeros(1, 2, 128, width)
	serve := func(lengths []int) {
		var group errgroup.Group
		group.SetLimit(callers)
		for _, length := range lengths {
			group.Go(func() error {
				return p.Run(t.Context(), x.From(data.Slice(2, 0, 1+length%128)), y.Into(new(tensor.Tensor)))
			})
		}
		must(t, group.Wait())
	}
	lengths := rand.New(rand.NewPCG(1, 2)).Perm(1000)
	serve(lengths)
	warm := measureFootprint(t)
	serve(lengths)
	warm.mayGrowBy(t, footprint{heap: 4 << 20})
}

func TestManyEvalsLeaveNothing(t *testing.T) {
	goroutines, before := settledGoroutines(), measureFootprint(t)
	small, large := zeros(8), zeros(1<<20)
	for i := range many() {
		x, feed := graph.New().Input("x", tensor.Float32, "n"), small
		if i%100 == 0 { // which starts the workers
			feed = large
		}
		_, err := scheduler.Eval(t.Context(), x.Exp(), x.From(feed))
		must(t, err)
	}
	waitForGoroutines(t, goroutines)
	before.mayGrowBy(t, footprint{heap: 1 << 20})
}

func TestIdleWorkersSleep(t *testing.T) {
	g, x, y := model()
	_, err := open(t, g, onFourWorkers()).Eval(t.Context(), y, x.From(zeros(1<<16, 16)))
	must(t, err)
	eventually(t, "three workers to block", func() bool {
		blocked := 0
		for stack := range bytes.SplitSeq(stacks(), []byte("\n\n")) {
			if bytes.Contains(stack, []byte("backends/cpu.")) && bytes.Contains(stack, []byte("[chan receive")) {
				blocked++
			}
		}
		return blocked == 3
	})
}

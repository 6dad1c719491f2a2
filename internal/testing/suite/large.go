package suite

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func evaluate[T tensor.Elem](t *testing.T, runtime *scheduler.Runtime, n *graph.Node, args ...graph.Arg) []T {
	t.Helper()
	result, err := runtime.Eval(t.Context(), n, args...)
	if err != nil {
		t.Fatal(err)
	}
	data, err := tensor.Data[T](result)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func open(t *testing.T, device *backends.Device) (*graph.Graph, *scheduler.Runtime) {
	g := graph.New()
	runtime := scheduler.New(g, &scheduler.Options{Device: device})
	t.Cleanup(func() {
		if err := runtime.Close(); err != nil {
			t.Error(err)
		}
	})
	return g, runtime
}

// runLongSum adds up 10^8 positive values, where one float32 accumulator would stop growing after 2^24 or so.
func runLongSum(t *testing.T, device *backends.Device) {
	const rows, columns = 1000, 100_000
	r := rand.New(rand.NewPCG(1, 2))
	row, scales := make([]float32, columns), make([]float32, rows)
	var rowSum, scaleSum float64
	for i := range row {
		row[i] = r.Float32()
		rowSum += float64(row[i])
	}
	for i := range scales {
		scales[i] = float32(int(1) << r.IntN(3)) // so that no product rounds
		scaleSum += float64(scales[i])
	}
	g, runtime := open(t, device)
	x, scale := g.Input("x", tensor.Float32, columns), g.Input("scale", tensor.Float32, rows, 1)
	got := evaluate[float32](t, runtime, x.Mul(scale).Sum(), x.From(tensor.Of(row)), scale.From(tensor.Of(scales, rows, 1)))
	if want := rowSum * scaleSum; !(math.Abs(float64(got[0])-want) <= 1e-6*want) {
		t.Errorf("got %v, want %v", got[0], want)
	}
}

// runHuge checks that positions and offsets do not wrap at 32 bits.
func runHuge(t *testing.T, device *backends.Device) {
	if os.Getenv("TADPOLE_HUGE") == "" || strconv.IntSize < 64 {
		t.Skip("set TADPOLE_HUGE=1 to test more than 2^31 elements, in about 5 GB of memory")
	}
	rows, columns := 1<<15+3, 1<<16
	data := make([]uint8, rows*columns)
	marked := func(row int) int { return row*columns + row }
	for row := range rows {
		data[marked(row)] = uint8(1 + row%200)
	}
	data[marked(rows-2)] = 255
	g, runtime := open(t, device)
	x := g.Input("x", tensor.Uint8, rows, columns)
	feed := x.From(tensor.Of(data, rows, columns))

	if got := evaluate[int](t, runtime, x.ArgMax(), feed); got[0] != marked(rows-2) {
		t.Errorf("ArgMax of everything is %d, want %d", got[0], marked(rows-2))
	}
	for row, got := range evaluate[int](t, runtime, x.ArgMax(1), feed) {
		if got != row {
			t.Fatalf("ArgMax of row %d is %d", row, got)
		}
	}
	order := rand.New(rand.NewPCG(1, 2)).Perm(rows)
	shuffled := evaluate[uint8](t, runtime, x.Shuffle(g.Const(tensor.Of(order))), feed)
	for row, from := range order {
		if !slices.Equal(shuffled[row*columns:][:columns], data[from*columns:][:columns]) {
			t.Fatalf("row %d of the shuffle is not row %d", row, from)
		}
	}
}

package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/mpitest"
	"github.com/tadpole/tadpole/mpi"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A rank is one process's part in a test.
type rank struct {
	*testing.T
	*mpi.World
	g  *graph.Graph
	rt *scheduler.Runtime
}

const passed = "this rank passed"

// onRanks runs the test on each rank, once for each role. The roles name a library beside the launcher, or "default".
func onRanks(t *testing.T, size int, test func(rank), roles ...string) {
	if mpitest.Role() == "" {
		for _, role := range append(roles, "default") {
			// A job's status is not enough, since some launchers report success when a rank leaves early.
			if output, err := mpitest.Launch(t, size, role); err != nil || strings.Count(output, passed) != size {
				t.Errorf("with the %s library: %v\n%s", role, err, output)
			}
		}
		return
	}
	o := &mpi.Options{Size: size, Timeout: time.Minute}
	if library := filepath.Join(must(exec.LookPath("mpiexec")), "../../lib", mpitest.Role()); exists(library) {
		o.Library = library
	}
	r := rank{T: t, World: must(mpi.Open(o)), g: graph.New()}
	r.rt = scheduler.New(r.g, nil)
	test(r)
	if err := errors.Join(r.rt.Close(), r.Close()); err != nil {
		t.Error(err)
	} else if !t.Failed() {
		fmt.Println(passed)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (r rank) expect(what string, n *graph.Node, want []float64, args ...graph.Arg) {
	r.Helper()
	result, err := r.rt.Eval(r.Context(), n.Cast(tensor.Float64), args...)
	if err != nil {
		r.Fatalf("%s: %v", what, err)
	}
	got := must(tensor.Data[float64](result))
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-6*math.Abs(b) }) {
		r.Errorf("%s on rank %d: got %v, want %v", what, r.Rank(), got, want)
	}
}

func (r rank) fails(err, want error, words ...string) {
	r.Helper()
	if !errors.Is(err, want) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		r.Errorf("rank %d got %v, want %v with %q", r.Rank(), err, want, words)
	}
}

func TestCollectives(t *testing.T) {
	onRanks(t, 3, func(r rank) {
		mine := r.g.Const(tensor.Of([]int{r.Rank() + 1, 10, 0, 2}, 2, 2)).Transpose()
		for dtype := tensor.Bool; dtype <= tensor.Float64; dtype++ {
			if x := mine.Cast(dtype); dtype == tensor.Bool {
				r.expect("Broadcast of Bool", r.Broadcast(mine.Equal(r.g.Int(2)), 1), []float64{1, 0, 0, 1})
			} else {
				r.expect("AllReduce of "+dtype.String(), r.AllReduce(x), []float64{6, 0, 30, 6})
				r.expect("Broadcast of "+dtype.String(), r.Broadcast(x, 2), []float64{3, 0, 10, 2})
			}
		}
		r.expect("wrapping", r.AllReduce(r.g.Const(tensor.Of([]int8{100, -100, -1}))), []float64{44, -44, -3})

		x := r.g.Input("x", tensor.Float32, "n")
		sum := r.AllReduce(x)
		for _, n := range []int{3, 0, 300_000, 1} {
			r.expect("a named length", sum, slices.Repeat([]float64{3}, n), x.From(tensor.Of(slices.Repeat([]float32{float32(r.Rank())}, n))))
		}

		// The library must have left Go its signals.
		defer func() {
			if recover() == nil {
				r.Error("a nil pointer did not panic")
			}
		}()
		var nothing *rank
		r.Log(nothing.g)
	}, "libmpi.so.12")
}

func TestAverageWeighsRanksByTheirRows(t *testing.T) {
	onRanks(t, 3, func(r rank) {
		x := r.g.Input("x", tensor.Float64, "n")
		mine := r.Share(x)
		mean, wide := mine.Mean(), 40_000
		means := r.Average(mine.Dim(0), mean.Cast(tensor.Float32).BroadcastTo(wide), mean, mean.Cast(tensor.Float32).BroadcastTo(2, 3))
		for _, values := range [][]float64{{1, 2, 3, 4, 5, 6}, {1, 2, 3, 4, 10, 10, 12}, {1, 5}, {7}} {
			var want float64
			for _, v := range values {
				want += v / float64(len(values))
			}
			for i, count := range []int{wide, 1, 6} {
				r.expect(fmt.Sprint("the mean of ", values), means[i], slices.Repeat([]float64{want}, count), x.From(tensor.Of(values)))
			}
		}

		program := must(r.rt.Compile(graph.Func{Outputs: means}))
		args := []graph.Arg{x.From(tensor.Of([]float64{1}))}
		for _, n := range means {
			args = append(args, n.Into(new(tensor.Tensor)))
		}
		plan := must(program.Plan(args...)).String()
		if strings.Count(plan, "AllReduce start") != 3 || strings.LastIndex(plan, "AllReduce start") > strings.Index(plan, "AllReduce wait") {
			r.Errorf("want three buckets, all started before the first wait:\n%s", plan)
		}
	})
}

func TestSyncCopiesRankZero(t *testing.T) {
	onRanks(t, 2, func(r rank) {
		steps := r.g.Var("steps", r.g.Int(int64(7+r.Rank())).Cast(tensor.Int64))
		weights := r.g.Var("weights", r.g.Const(tensor.Of([]float32{1, float32(r.Rank())})))
		must(0, r.Sync(r.Context(), r.rt))
		r.expect("steps", steps, []float64{7})
		r.expect("weights", weights, []float64{1, 0})

		r.g.Var(fmt.Sprint("extra", r.Rank()), weights)
		r.fails(r.Sync(r.Context(), r.rt), mpi.ErrMismatch, "extra")
	})
}

func TestPlansThatDisagreeAreAnError(t *testing.T) {
	onRanks(t, 2, func(r rank) {
		// The bytes are as many on both ranks, so MPI itself would not notice.
		_, err := r.rt.Eval(r.Context(), r.AllReduce(r.g.Zeros(tensor.Float32, 2+r.Rank(), 3-r.Rank())))
		r.fails(err, mpi.ErrMismatch, "AllReduce of float32", "job_test.go:")
		_, err = r.rt.Eval(r.Context(), r.AllReduce(r.g.Zeros(tensor.Float32)))
		r.fails(err, mpi.ErrMismatch)
	})
}

func TestARankThatLeavesEarlyDoesNotHangTheOthers(t *testing.T) {
	onRanks(t, 2, func(r rank) {
		sum := r.AllReduce(r.g.Zeros(tensor.Float32))
		if r.Rank() == 0 {
			_, err := r.rt.Eval(r.Context(), sum)
			r.fails(err, mpi.ErrMismatch)
			return
		}
		r.fails(r.Close(), mpi.ErrMismatch, "Close")
		_, err := r.rt.Eval(r.Context(), sum)
		r.fails(err, mpi.ErrClosed)
	})
}

func TestACancelledRunCannotBeRepeated(t *testing.T) {
	onRanks(t, 2, func(r rank) {
		sum, after := r.AllReduce(r.g.Ones(tensor.Float32)), filepath.Join(os.TempDir(), fmt.Sprint("tadpole-cancelled-", os.Getppid()))
		if r.Rank() == 1 {
			for !exists(after) {
				time.Sleep(10 * time.Millisecond)
			}
			must(0, os.Remove(after))
			r.expect("the late rank's sum", sum, []float64{2})
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		_, err := r.rt.Eval(ctx, sum)
		r.fails(err, context.DeadlineExceeded)
		must(0, os.WriteFile(after, nil, 0o600))
		if _, err = r.rt.Eval(r.Context(), sum); err == nil || !strings.Contains(err.Error(), "unfinished") {
			r.Errorf("the second run gave %v", err)
		}
	})
}

func TestARankOutlivesTheOthersAfterClose(t *testing.T) {
	onRanks(t, 2, func(r rank) {
		r.expect("a sum", r.AllReduce(r.g.Ones(tensor.Float32)), []float64{2})
		_, err := mpi.Open(nil)
		if err == nil || !strings.Contains(err.Error(), "only once") {
			r.Errorf("a second Open gave %v", err)
		}
		must(0, r.Close())
		if r.Rank() == 0 {
			time.Sleep(500 * time.Millisecond)
			r.expect("work with no MPI", r.g.Iota(1<<22).Cast(tensor.Float64).Max(), []float64{1<<22 - 1})
		}
	}, "libmpi.so.12")
}

func TestAJobOfAnotherSizeIsRefused(t *testing.T) {
	if mpitest.Role() != "" {
		_, err := mpi.Open(&mpi.Options{Size: 3})
		fmt.Println(errors.Is(err, mpi.ErrMismatch), err)
	} else if output, _ := mpitest.Launch(t, 2, "small"); strings.Count(output, "true mpi.Open: the ranks disagree: 3 were expected") != 2 {
		t.Error(output)
	}
}

// The middle rank has the mean of the lengths, and the first has nothing to send.
func TestEveryRankNoticesUnevenLengths(t *testing.T) {
	onRanks(t, 3, func(r rank) {
		sum := r.AllReduce(r.g.Zeros(tensor.Float64, r.Rank()))
		for range 2 {
			_, err := r.rt.Eval(r.Context(), sum)
			r.fails(err, mpi.ErrMismatch, fmt.Sprintf("float64[%d]", r.Rank()))
		}
	})
}

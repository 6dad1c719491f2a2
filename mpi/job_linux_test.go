package mpi_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/mpitest"
	"github.com/tadpole/tadpole/mpi"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// Slurm suspends a job to let another run, and a shell does on Ctrl-Z.
func TestTimeSpentSuspendedIsNoStall(t *testing.T) {
	if mpitest.Role() == "" {
		if output, err := mpitest.Launch(t, 2, "default"); err != nil || strings.Count(output, passed) != 2 {
			t.Errorf("%v\n%s", err, output)
		}
		return
	}
	const timeout = 4 * time.Second
	world, g := must(mpi.Open(&mpi.Options{Timeout: timeout})), graph.New()
	rt := scheduler.New(g, nil)
	pid := world.Broadcast(g.Const(tensor.Scalar(os.Getpid())), 0)
	first := must(tensor.Data[int](must(rt.Eval(t.Context(), pid))))[0]
	if world.Rank() == 1 {
		const settle = 200 * time.Millisecond
		time.Sleep(settle)
		must(0, syscall.Kill(first, syscall.SIGSTOP))
		time.Sleep(timeout)
		must(0, syscall.Kill(first, syscall.SIGCONT))
		time.Sleep(settle)
	}
	must(rt.Eval(t.Context(), pid))
	must(0, world.Close())
	fmt.Println(passed)
}

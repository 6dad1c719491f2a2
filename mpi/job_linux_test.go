package mpi_test

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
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

// Slurm warns of the end of a job's time with a signal, often SIGUSR1, so that it can save a checkpoint.
func TestSignalsReachGo(t *testing.T) {
	if mpitest.Role() == "" {
		if output, err := mpitest.Launch(t, 2, "default"); err != nil || strings.Count(output, passed) != 2 {
			t.Errorf("%v\n%s", err, output)
		}
		return
	}
	signals, received := []os.Signal{syscall.SIGUSR1, syscall.SIGINT, syscall.SIGTERM}, make(chan os.Signal, 1)
	signal.Notify(received, signals...)
	raiseEach := func(when string) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for _, sent := range signals {
			// Sent to this thread, the signal interrupts a goroutine, whose stack no C handler may use.
			must(0, syscall.Tgkill(os.Getpid(), syscall.Gettid(), sent.(syscall.Signal)))
			select {
			case got := <-received:
				if got != sent {
					t.Fatalf("%s, %v came as %v", when, sent, got)
				}
			case <-time.After(time.Minute):
				t.Fatalf("%s, %v never came", when, sent)
			}
		}
	}
	world := must(mpi.Open(nil))
	raiseEach("after Open")
	must(0, world.Close())
	raiseEach("after Close")
	fmt.Println(passed)
}

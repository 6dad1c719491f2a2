package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tadpole/tadpole/internal/testing/mpitest"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

const fileVariable = "CHECKPOINT"

// trainAndSave trains, calling after for each step, and then saves whatever the rank.
func trainAndSave(ctx context.Context, o options, path string, after func(*trainer)) {
	o.device = "cpu"
	t := must(newTrainer(o))
	must(0, t.resume(ctx))
	if err := t.fit(ctx, func(float64) { after(t) }); !errors.Is(err, context.Canceled) {
		must(0, err)
	}
	t.checkpoint = fmt.Sprint(path, t.world.Rank(), ".safetensors")
	must(0, errors.Join(t.save(context.WithoutCancel(ctx)), t.rt.Close(), t.world.Close()))
}

func launch(t *testing.T, role, path string) (string, error) {
	return mpitest.Launch(t, 2, role, fileVariable+"="+path)
}

func mustLaunch(t *testing.T, role, path string) string {
	output, err := launch(t, role, path)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return output
}

func TestTwoRanksMatchOneProcessWithTheDoubledBatch(t *testing.T) {
	twentySteps := func(o options, path string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		trainAndSave(ctx, o, path, func(t *trainer) {
			if t.done == 20 {
				cancel()
			}
		})
	}
	// Both sizes leave a short last batch.
	for _, batch := range []uint{64, 749} {
		if role := mpitest.Role(); role == fmt.Sprint(batch) {
			twentySteps(options{mpi: true, batch: batch}, os.Getenv(fileVariable))
		} else if role == "" {
			two, one := filepath.Join(t.TempDir(), "two"), filepath.Join(t.TempDir(), "one")
			mustLaunch(t, fmt.Sprint(batch), two)
			twentySteps(options{batch: 2 * batch}, one)
			if !maps.Equal(saved(t, two+"0.safetensors"), saved(t, two+"1.safetensors")) {
				t.Error("the ranks' variables differ")
			}
			expectClose(t, two+"0.safetensors", one+"0.safetensors")
		}
	}
}

func expectClose(t *testing.T, path, reference string) {
	got, worst := must(tensorio.Read(path, nil)).Tensors, 0.0
	for name, value := range must(tensorio.Read(reference, nil)).Tensors {
		if value.DType() != tensor.Float32 {
			continue
		}
		want := must(tensor.Data[float32](value))
		for i, x := range must(tensor.Data[float32](got[name])) {
			worst = max(worst, math.Abs(float64(x-want[i])))
		}
	}
	if t.Log("the greatest difference is", worst); !(worst <= 1e-5) {
		t.Fail()
	}
}

func TestTwoRanksReachTheSameAccuracy(t *testing.T) {
	if mpitest.Role() != "" {
		fmt.Print(output(t, options{mpi: true, batch: 32}))
		return
	}
	two, one := mustLaunch(t, "train", ""), output(t, options{})
	scoresAtLeast(t, two, 263, "297")
	if _, score, _ := strings.Cut(one, "test images"); strings.Count(two, score) != 1 {
		t.Errorf("want once %q in:\n%s", score, two)
	}
}

func TestRankZeroSavesWhenAnotherIsInterruptedFirst(t *testing.T) {
	o := options{mpi: true, device: "cpu", checkpoint: os.Getenv(fileVariable)}
	switch {
	case mpitest.Role() == "":
		path := filepath.Join(t.TempDir(), "run")
		if output, _ := launch(t, "train", path); !strings.Contains(output, "stopped after step 5") || saved(t, path)["steps"][0] != 5 {
			t.Errorf("want a checkpoint of step 5:\n%s", output)
		}
	case cmp.Or(os.Getenv("PMI_RANK"), os.Getenv("OMPI_COMM_WORLD_RANK")) == "0":
		fmt.Println(run(t.Context(), o, io.Discard))
	default:
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		other := must(newTrainer(o))
		must(0, other.resume(ctx))
		err := other.fit(ctx, func(float64) {
			if other.done == 5 {
				cancel()
			}
		})
		fmt.Println(errors.Join(err, other.world.Close()))
	}
}

func TestAJobThatLosesARankEndsAndResumes(t *testing.T) {
	if role := mpitest.Role(); role != "" {
		o := options{mpi: true, epochs: 4, checkpoint: os.Getenv(fileVariable)}
		if role == "stall" {
			o.timeout = 3 * time.Second
		}
		trainAndSave(t.Context(), o, o.checkpoint, func(t *trainer) {
			signal := map[string]syscall.Signal{"kill": syscall.SIGKILL, "stall": syscall.SIGSTOP}[role]
			if signal != 0 && t.done == 30 && t.world.Rank() == 1 {
				must(0, syscall.Kill(os.Getpid(), signal))
			}
		})
		return
	}
	unbroken := filepath.Join(t.TempDir(), "unbroken")
	mustLaunch(t, "train", unbroken)
	for role, message := range map[string]string{"kill": "", "stall": "waited 3s for the other ranks in collective"} {
		path := filepath.Join(t.TempDir(), role)
		if output, err := launch(t, role, path); err == nil || !strings.Contains(output, message) {
			t.Fatalf("after a %s the job ended with %v:\n%s", role, err, output)
		}
		if steps := saved(t, path)["steps"]; steps[0] != 24 {
			t.Errorf("the checkpoint is of step %d, not of the second epoch", steps[0])
		}
		mustLaunch(t, "train", path)
		for _, rank := range []string{"0.safetensors", "1.safetensors"} {
			if !maps.Equal(saved(t, path+rank), saved(t, unbroken+"0.safetensors")) {
				t.Errorf("after a %s, %s differs from an unbroken run's", role, rank)
			}
		}
	}
}

// Serve runs the zoo's models as a server would: from many goroutines, on changing shapes, with some calls cancelled.
// It fails unless every finished call gives exactly what it gives alone, and prints the memory in use as it goes.
//
//	go run ./bench/zoo/serve [-time 3s] MODEL_DIR...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/x448/float16"
	"golang.org/x/sync/errgroup"

	"github.com/tadpole/tadpole/onnx"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

const callers, rounds = 16, 3

type tensors = map[string]*tensor.Tensor

// A request is one set of feeds, with what it gives and how long it takes alone.
type request struct {
	feeds, results tensors
	took           time.Duration
}

func main() {
	span := flag.Duration("time", 3*time.Second, "the length of each of three rounds")
	flag.Parse()
	for _, folder := range flag.Args() {
		fmt.Printf("%-18s", filepath.Base(folder))
		if err := serve(folder, *span); err != nil {
			log.Fatal(err)
		}
	}
}

func serve(folder string, span time.Duration) (err error) {
	model, err := onnx.Load(filepath.Join(folder, "model.onnx"))
	if err != nil {
		return err
	}
	requests, err := runAlone(model, folder)
	if err != nil {
		return err
	}
	runner, err := onnx.NewRunner(model, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()

	var finished, cancelled atomic.Int64
	for range rounds {
		var group errgroup.Group
		end := time.Now().Add(span)
		for range callers {
			group.Go(func() error {
				for time.Now().Before(end) {
					switch err := call(runner, requests[rand.N(len(requests))]); {
					case err == nil:
						finished.Add(1)
					case errors.Is(err, context.DeadlineExceeded):
						cancelled.Add(1)
					default:
						return err
					}
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		fmt.Printf("%6d MB", memory.HeapAlloc/1e6)
	}
	fmt.Printf("  %d sets of feeds, %d calls right, %d cancelled\n", len(requests), finished.Load(), cancelled.Load())
	return nil
}

// runAlone has a runner of its own, so that the shared one makes its plans under load.
func runAlone(model *onnx.Model, folder string) (requests []request, err error) {
	paths, err := filepath.Glob(filepath.Join(folder, "inputs_*.npz"))
	if err != nil || len(paths) == 0 {
		return nil, errors.Join(err, fmt.Errorf("%s has no inputs_N.npz", folder))
	}
	runner, err := onnx.NewRunner(model, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()
	for _, path := range paths {
		file, err := tensorio.Read(path, nil)
		if err != nil {
			return nil, err
		}
		start := time.Now()
		results, err := runner.Run(context.Background(), file.Tensors)
		if err != nil {
			return nil, err
		}
		requests = append(requests, request{file.Tensors, results, time.Since(start)})
	}
	return requests, nil
}

// call gives every third call a deadline that it may well miss.
func call(runner *onnx.Runner, r request) error {
	ctx, cancel := context.Background(), func() {}
	if rand.N(3) == 0 {
		ctx, cancel = context.WithTimeout(ctx, rand.N(1+r.took))
	}
	defer cancel()
	results, err := runner.Run(ctx, r.feeds)
	if err == nil && !maps.EqualFunc(results, r.results, sameResult) {
		return errors.New("a result differs from the one that it gives alone")
	}
	return err
}

// sameResult covers the dtypes that the zoo's models give.
func sameResult(a, b *tensor.Tensor) bool {
	return slices.Equal(a.Shape(), b.Shape()) && (same[float32](a, b) || same[float16.Float16](a, b) || same[int64](a, b))
}

func same[T tensor.Elem](a, b *tensor.Tensor) bool {
	x, errA := tensor.Data[T](a)
	y, errB := tensor.Data[T](b)
	return errA == nil && errB == nil && slices.Equal(x, y)
}

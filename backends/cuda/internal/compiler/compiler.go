// Package compiler turns kernels into cubins with NVRTC, in parallel batches and through a cache on disk.
package compiler

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
)

// Kernel is the source of one function. Its name is a digest of its code and of the prelude.
type Kernel struct{ Name, Source string }

// Binary is a cubin and the names of its kernels.
type Binary struct {
	Names []string
	Cubin []byte
}

// Compiler compiles for one architecture. Any goroutines may use it at once.
type Compiler struct {
	nvrtc   *driver.NVRTC
	options []string
	cache   *cache
}

// Options returns NVRTC's options for an architecture, such as 90.
func Options(arch int) []string {
	// By default a*b+c would be fused, and differ from the CPU's result.
	return []string{fmt.Sprintf("--gpu-architecture=sm_%d", arch), "--fmad=false", "--std=c++17"}
}

// New returns a compiler that keeps its cache in a directory, or keeps none if that is "".
func New(nvrtc *driver.NVRTC, arch int, directory string) *Compiler {
	options := Options(arch)
	setting := fmt.Sprint(nvrtc.Major, nvrtc.Minor, options)
	return &Compiler{nvrtc, options, &cache{directory: directory, setting: setting, limit: cacheLimit}}
}

// Starting NVRTC and parsing the prelude cost as much as a few kernels, which favours large batches.
// But a whole batch stays loaded for as long as any of its kernels is in use.
const (
	minBatch = 2
	maxBatch = 32
)

// Build returns binaries that together hold all the kernels, and perhaps others.
// Once the context ends it starts no more batches; NVRTC cannot be stopped within one.
func (c *Compiler) Build(ctx context.Context, prelude string, kernels []Kernel) ([]Binary, error) {
	var binaries []Binary
	var missing []Kernel
	have := map[string]bool{}
	for _, kernel := range kernels {
		if have[kernel.Name] {
			continue
		}
		have[kernel.Name] = true
		binary, ok := c.cache.get(kernel.Name)
		if !ok {
			missing = append(missing, kernel)
			continue
		}
		binaries = append(binaries, binary)
		for _, name := range binary.Names {
			have[name] = true
		}
	}
	compiled, err := c.compileAll(ctx, prelude, missing)
	return append(binaries, compiled...), err
}

func (c *Compiler) compileAll(ctx context.Context, prelude string, kernels []Kernel) ([]Binary, error) {
	workers := runtime.GOMAXPROCS(0)
	size := min(max((len(kernels)+workers-1)/workers, minBatch), maxBatch)
	batches := slices.Collect(slices.Chunk(kernels, size))
	binaries := make([]Binary, len(batches))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, batch := range batches {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				binaries[i], err = c.compile(prelude, batch)
			}
			return err
		})
	}
	return binaries, group.Wait()
}

func (c *Compiler) compile(prelude string, batch []Kernel) (binary Binary, err error) {
	texts := []string{prelude}
	for _, kernel := range batch {
		binary.Names = append(binary.Names, kernel.Name)
		texts = append(texts, kernel.Source)
	}
	if binary.Cubin, _, err = c.nvrtc.Compile(strings.Join(texts, "\n"), c.options); err != nil {
		return Binary{}, fmt.Errorf("compiling with NVRTC %d.%d: %w", c.nvrtc.Major, c.nvrtc.Minor, err)
	}
	c.cache.put(binary)
	return binary, nil
}

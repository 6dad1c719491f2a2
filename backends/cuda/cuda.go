// Package cuda runs programs on an NVIDIA GPU.
//
// Open returns a Device for scheduler.Options, and nothing else in a program changes. Kernels are generated
// as CUDA C, compiled by NVRTC and kept in a cache on disk. Variables and constants stay on the GPU; feeds
// and results are copied on every run.
//
// The package needs no cgo: it loads NVIDIA's libraries when Open is called, on Linux for amd64 and arm64.
// A program that imports it is dynamically linked there. On other platforms it builds, and Open fails.
package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cuda/internal/compiler"
	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
)

// Options chooses a GPU and the libraries that drive it. The zero value suits a standard installation.
// An empty string takes the value of the environment variable that its comment names.
type Options struct {
	// Index chooses among the GPUs that the driver shows, counting from 0.
	Index int

	// Driver is the path of libcuda.so.1 (TADPOLE_CUDA_DRIVER). By default the system's loader finds it.
	Driver string
	// NVRTC is the path of the compiler's library (TADPOLE_CUDA_NVRTC). By default it is looked for by the
	// loader, then under $CUDA_HOME, $CUDA_PATH, $CONDA_PREFIX and /usr/local/cuda, and then among the packages that
	// pip has put in $VIRTUAL_ENV or $CONDA_PREFIX. One that cannot compile for the GPU is passed over.
	NVRTC string
	// CUBLAS is the path of cuBLAS (TADPOLE_CUDA_CUBLAS), or "off". By default it is looked for as NVRTC is.
	// Without it, generated kernels compute matrix products.
	CUBLAS string

	// Cache is the directory of compiled kernels (TADPOLE_CUDA_CACHE), or "off". By default it is tadpole/cuda
	// in os.UserCacheDir. Processes may share it, and it may be deleted at any time.
	Cache string
}

const off = "off"

// Open returns a GPU, or an error that says what is missing. Nil options stand for the zero value.
//
// The device holds GPU memory only while a runtime that uses it is open. Runtimes that share one Device also
// share its kernels, constants and working memory.
func Open(o *Options) (*backends.Device, error) {
	g, err := open(withEnvironment(o))
	if err != nil {
		return nil, fmt.Errorf("cuda: %w", err)
	}
	return (*backends.Device)(box.New[device.Device](g)), nil
}

func withEnvironment(given *Options) Options {
	o := *cmp.Or(given, &Options{})
	o.Driver = cmp.Or(o.Driver, os.Getenv("TADPOLE_CUDA_DRIVER"), "libcuda.so.1")
	o.NVRTC = cmp.Or(o.NVRTC, os.Getenv("TADPOLE_CUDA_NVRTC"))
	o.CUBLAS = cmp.Or(o.CUBLAS, os.Getenv("TADPOLE_CUDA_CUBLAS"))
	o.Cache = cmp.Or(o.Cache, os.Getenv("TADPOLE_CUDA_CACHE"))
	return o
}

func open(o Options) (*gpu, error) {
	if !driver.Supported {
		return nil, fmt.Errorf("GPUs are supported on linux/amd64 and linux/arm64, not on %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	context, major, err := openContext(o)
	if err != nil {
		return nil, err
	}
	nvrtc, arch, err := findNVRTC(o.NVRTC, context, major)
	if err != nil {
		return nil, err
	}

	// cuBLAS takes long to load, so the first matrix product looks for it.
	blas := sync.OnceValues(func() (*driver.CUBLAS, error) {
		if o.CUBLAS == off {
			return nil, errors.New("cuBLAS is turned off")
		}
		return find(o.CUBLAS, "libcublas", major, driver.LoadCUBLAS)
	})
	if o.CUBLAS != "" && o.CUBLAS != off {
		if _, err := blas(); err != nil {
			return nil, fmt.Errorf("cannot load the cuBLAS that was named: %w", err)
		}
	}
	return newGPU(context, compiler.New(nvrtc, arch, cacheDirectory(o.Cache)), blas), nil
}

// The oldest CUDA whose driver has all the calls that are bound, and the oldest GPU that CUDA 13 compiles for.
const (
	oldestCUDA     = 12
	oldestArchOf13 = 75
)

// openContext returns the GPU's context, and the major version of the newest CUDA whose code it can run.
func openContext(o Options) (*driver.Context, int, error) {
	cuda, err := driver.LoadCUDA(o.Driver)
	if err != nil {
		return nil, 0, fmt.Errorf("the NVIDIA driver is missing: install version 525 or later, start a container "+
			"with --gpus, or set TADPOLE_CUDA_DRIVER to the path of libcuda.so.1 (%w)", err)
	}
	const noDevice = "the driver finds no GPU: see whether nvidia-smi lists one, and whether CUDA_VISIBLE_DEVICES hides it"
	if err := cuda.Init(); err != nil {
		if failure, ok := errors.AsType[*driver.Error](err); ok && failure.Code == driver.NoDevice {
			return nil, 0, fmt.Errorf("%s (%w)", noDevice, err)
		}
		return nil, 0, fmt.Errorf("the NVIDIA driver does not start: see whether nvidia-smi works (%w)", err)
	}
	version, err := cuda.Version()
	if err != nil {
		return nil, 0, err
	}
	major := version / 1000
	if major < oldestCUDA {
		return nil, 0, fmt.Errorf("the NVIDIA driver is for CUDA %d: install version 525 or later", major)
	}
	switch count, err := cuda.Count(); {
	case err != nil:
		return nil, 0, err
	case count == 0:
		return nil, 0, errors.New(noDevice)
	case o.Index < 0 || o.Index >= count:
		return nil, 0, fmt.Errorf("there is no GPU of index %d: the driver shows %d", o.Index, count)
	}
	context, err := cuda.Open(o.Index)
	if err != nil {
		return nil, 0, err
	}
	if context.Arch < oldestArchOf13 {
		major = oldestCUDA
	}
	return context, major, nil
}

// cacheDirectory returns "" for no cache.
func cacheDirectory(given string) string {
	if given == off {
		return ""
	}
	if root, err := os.UserCacheDir(); given == "" && err == nil {
		return filepath.Join(root, "tadpole", "cuda")
	}
	return given
}

package cuda

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/backends/cuda/internal/standin"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func wantRefusal(t *testing.T, o *Options, words ...string) {
	t.Helper()
	opened, err := Open(o)
	if err == nil || opened != nil {
		t.Fatalf("Open gave %v and %v", opened, err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error lacks %q: %v", word, err)
		}
	}
}

func TestOpenWithoutADriver(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent.so")
	if !driver.Supported {
		wantRefusal(t, nil, "linux/amd64")
		return
	}
	wantRefusal(t, &Options{Driver: absent}, "driver is missing", "TADPOLE_CUDA_DRIVER", absent)
	t.Setenv("TADPOLE_CUDA_DRIVER", absent)
	wantRefusal(t, nil, "driver is missing", absent)
}

func TestOpenSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(d *standin.Driver, o *Options, toolkit string)
		words []string
	}{
		"NVRTC": {
			func(_ *standin.Driver, o *Options, _ string) { o.NVRTC += ".absent" },
			[]string{"NVRTC", "is missing", "conda-forge", "libnvrtc.so.13", ".absent"},
		},
		"cuBLAS": {
			func(_ *standin.Driver, o *Options, _ string) { o.CUBLAS += ".absent" },
			[]string{"cuBLAS", ".absent"},
		},
		"GPU": {
			func(d *standin.Driver, _ *Options, _ string) { d.RemoveDevice() },
			[]string{"no GPU", "nvidia-smi", "CUDA_ERROR_NO_DEVICE"},
		},
		"second GPU": {
			func(_ *standin.Driver, o *Options, _ string) { o.Index = 1 },
			[]string{"no GPU of index 1", "shows 1"},
		},
		"another library as the driver": {
			func(_ *standin.Driver, o *Options, toolkit string) { o.Driver = toolkit + "/lib/libnvrtc.so.13" },
			[]string{"has no function cuInit"},
		},
		"a stub as the driver": {
			func(_ *standin.Driver, o *Options, toolkit string) {
				o.Driver = toolkit + "/targets/x86_64-linux/lib/stubs/libcuda.so"
			},
			[]string{"does not start", "(34)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d, o := newStandin(t)
			c.spoil(d, &o, standin.Toolkit(t))
			wantRefusal(t, &o, c.words...)
		})
	}
}

func TestLibrariesAreFoundUnderAToolkit(t *testing.T) {
	if !driver.Supported {
		t.Skip("no library is loaded on this platform")
	}
	t.Setenv("CUDA_HOME", "/toolkit")
	installed := func(path string) (*string, error) {
		if filepath.Dir(path) != "/toolkit/lib64" {
			return nil, os.ErrNotExist
		}
		return &path, nil
	}
	for major, want := range map[int]string{12: "/toolkit/lib64/libnvrtc.so.12", 13: "/toolkit/lib64/libnvrtc.so.13"} {
		if got, err := find("", "libnvrtc", major, installed); err != nil || *got != want {
			t.Errorf("for CUDA %d, %s was not found: %v", major, want, err)
		}
	}
}

func TestLibrariesAreFoundInAVirtualEnvironment(t *testing.T) {
	if !driver.Supported {
		t.Skip("no library is loaded on this platform")
	}
	root := filepath.Join(t.TempDir(), "env[1]")
	t.Setenv("VIRTUAL_ENV", root)
	for _, c := range []struct {
		folder, stem string
		major        int
	}{{"cuda_nvrtc", "libnvrtc", 12}, {"cublas", "libcublas", 12}, {"cu13", "libnvrtc", 13}, {"cu13", "libcublas", 13}} {
		directory := filepath.Join(root, "lib", "python3.12", "site-packages", "nvidia", c.folder, "lib")
		check(t, os.MkdirAll(directory, 0o700))
		want := filepath.Join(directory, fmt.Sprint(c.stem, ".so.", c.major))
		_, err := find("", c.stem, 13, func(path string) (*string, error) {
			if path != want {
				return nil, os.ErrNotExist
			}
			return &path, nil
		})
		if err != nil {
			t.Errorf("%s was not found", want)
		}
	}
}

func TestNVRTCMustKnowTheGPU(t *testing.T) {
	path := filepath.Join(standin.Toolkit(t), "lib", "libnvrtc.so.13")
	for gpu, want := range map[int]string{90: "sm_90", 129: "sm_121", 200: "too old for Z, which is sm_200", 61: "too new for Z"} {
		_, arch, err := findNVRTC(path, &driver.Context{Name: "Z", Arch: gpu}, 13)
		got := fmt.Sprint("sm_", arch)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || (err == nil) != strings.HasPrefix(want, "sm_") {
			t.Errorf("for sm_%d got %q, want %q", gpu, got, want)
		}
	}
}

func TestKernelsComeFromTheDiskCache(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	g := graph.New()
	x := g.Input("x", tensor.Float32, 5)
	y := x.Mul(g.Scalar(3))
	// Each driver shares only the directory with the others, as another process would.
	compilations := func(cache string) int {
		r := openStandin(t, setup{cache: cache})
		got, err := r.runtime(t, g).Eval(t.Context(), y, x.From(tensor.Of([]float32{1, 2, 3, 4, 5})))
		check(t, err)
		wantElements(t, "3x", elements[float32](t, got), []float32{3, 6, 9, 12, 15})
		return r.standin.Calls("nvrtcCompileProgram")
	}
	got := []int{compilations(directory), compilations(directory), compilations(off)}
	batches, _ := filepath.Glob(filepath.Join(directory, "*.batch"))
	for _, path := range batches {
		check(t, os.Truncate(path, 100))
	}
	got = append(got, compilations(directory), compilations(directory))
	wantElements(t, "compilations when cold, warm, off, damaged and mended", got, []int{1, 0, 1, 1, 0})
}

func TestRuntimesShareKernelsAndConstants(t *testing.T) {
	t.Parallel()
	r := openStandin(t, setup{})
	g := graph.New()
	x := g.Input("x", tensor.Float32, 300)
	table := smallNumbers(1, 300)
	y := x.Add(g.Const(tensor.Of(table)))
	use := func(runtime *scheduler.Runtime) {
		got, err := runtime.Eval(t.Context(), y, x.From(tensor.Of(make([]float32, 300))))
		check(t, err)
		wantElements(t, "the constant", elements[float32](t, got), table)
	}
	first, second := r.runtime(t, g), r.runtime(t, g)
	programs := []*scheduler.Program{compile(t, first, outputs(y)), compile(t, second, outputs(y))}
	for _, program := range programs {
		planOf(t, program, x.From(tensor.Of(table)))
	}
	if transfers, uploads := r.standin.Calls("cuModuleLoadData"), r.standin.Calls("cuMemcpyHtoDAsync"); transfers != 1 || uploads != 1 {
		t.Errorf("two plans took %d modules and %d uploads", transfers, uploads)
	}
	use(first)
	check(t, first.Close())
	use(second)
}

func TestThePoolReusesMemory(t *testing.T) {
	t.Parallel()
	r := openStandin(t, setup{})
	r.runtime(t, graph.New())
	for bytes := 100_000; bytes < 101_000; bytes += 100 {
		m, err := r.gpu.Alloc(t.Context(), bytes)
		check(t, err)
		m.Free()
	}
	if got := r.standin.Calls("cuMemAlloc"); got != 1 {
		t.Errorf("ten blocks of nearly one size took %d allocations", got)
	}
	for bytes := 1; bytes < 1<<30; bytes += 1 + bytes/3 {
		if class := sizeClass(bytes); class < bytes || class > bytes+max(bytes/8, 255) || sizeClass(class) != class {
			t.Errorf("%d bytes become %d", bytes, class)
		}
	}
}

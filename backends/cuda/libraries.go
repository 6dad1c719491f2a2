package cuda

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
)

// find loads the toolkit's library from the path given, or else the newest that is no newer than a major version.
func find[L any](given, stem string, major int, load func(path string) (*L, error)) (*L, error) {
	if given != "" {
		return load(given)
	}
	var first error
	for directories := libraryDirectories(); major >= oldestCUDA; major-- {
		for _, directory := range directories {
			library, err := load(filepath.Join(directory, fmt.Sprintf("%s.so.%d", stem, major)))
			if err == nil {
				return library, nil
			}
			first = cmp.Or(first, err)
		}
	}
	return nil, first
}

// libraryDirectories lists where NVRTC and cuBLAS may be. The first is "", for the loader's own search.
func libraryDirectories() []string {
	directories := []string{""}
	for _, root := range []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda"} {
		if root != "" {
			directories = append(directories, filepath.Join(root, "lib64"), filepath.Join(root, "lib"))
		}
	}
	// pip puts CUDA 13 in nvidia/cu13, and CUDA 12 in nvidia/cuda_nvrtc and nvidia/cublas.
	for _, root := range []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")} {
		matches, _ := fs.Glob(os.DirFS(root), "lib/python3*/site-packages/nvidia/cu*/lib") // none if root is ""
		for _, match := range matches {
			directories = append(directories, filepath.Join(root, match))
		}
	}
	return directories
}

// findNVRTC returns the first NVRTC that suits the GPU and its driver, and the architecture to compile for.
func findNVRTC(given string, context *driver.Context, major int) (nvrtc *driver.NVRTC, arch int, err error) {
	var unsuitable error
	nvrtc, err = find(given, "libnvrtc", major, func(path string) (*driver.NVRTC, error) {
		candidate, err := driver.LoadNVRTC(path)
		if err != nil {
			return nil, err
		}
		if arch, err = targetArch(candidate, context, major); err != nil {
			unsuitable = cmp.Or(unsuitable, fmt.Errorf("%w (it is %s; TADPOLE_CUDA_NVRTC names another)", err, path))
		}
		return candidate, err
	})
	if err != nil {
		missing := fmt.Errorf("NVRTC, the run-time compiler, is missing: install the CUDA %[1]d toolkit, or conda-forge's "+
			"cuda-nvrtc with cuda-version=%[1]d, or activate a Python environment that has PyTorch for CUDA, "+
			"or set TADPOLE_CUDA_NVRTC to the path of libnvrtc.so.%[1]d (%[2]w)", major, err)
		return nil, 0, cmp.Or(unsuitable, missing)
	}
	return nvrtc, arch, nil
}

// targetArch returns the newest architecture that nvrtc knows and whose cubins the GPU runs. A GPU runs those of its
// own major version and no later minor one: sm_121 runs sm_120, but not sm_100.
func targetArch(nvrtc *driver.NVRTC, context *driver.Context, major int) (int, error) {
	if int(nvrtc.Major) > major {
		return 0, fmt.Errorf("NVRTC %d.%d is too new for %s with this driver: install the NVRTC of CUDA %d",
			nvrtc.Major, nvrtc.Minor, context.Name, major)
	}
	for _, arch := range slices.Backward(nvrtc.Archs) {
		if int(arch) <= context.Arch && int(arch)/10 == context.Arch/10 {
			return int(arch), nil
		}
	}
	age, remedy := "old", "a later"
	if len(nvrtc.Archs) > 0 && context.Arch < int(nvrtc.Archs[0]) {
		age, remedy = "new", "an earlier"
	}
	return 0, fmt.Errorf("NVRTC %d.%d is too %s for %s, which is sm_%d: it compiles for %v, so install %s one",
		nvrtc.Major, nvrtc.Minor, age, context.Name, context.Arch, nvrtc.Archs, remedy)
}

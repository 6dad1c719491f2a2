package driver

import (
	"fmt"
	"path/filepath"
	"strings"
	"unsafe"
)

// NVRTC is the run-time compiler. It needs no context, and any goroutines may use it at once.
type NVRTC struct {
	library
	Major, Minor int32
	// Archs holds the architectures that it compiles for, ascending, such as 90 for sm_90.
	Archs []int32
}

// LoadNVRTC loads the compiler from a path, or by the loader's search if path is a bare name.
func LoadNVRTC(path string) (*NVRTC, error) {
	n := new(NVRTC)
	if err := n.load(path, nvrtcVersion, nvrtcDestroyProgram); err != nil {
		return nil, err
	}
	result := n.lend(nvrtcVersion, uintptr(unsafe.Pointer(&n.Major)), uintptr(unsafe.Pointer(&n.Minor)))
	if err := n.check(nvrtcVersion, result); err != nil {
		return nil, err
	}
	var count int32
	if err := n.check(nvrtcGetNumSupportedArchs, n.lend(nvrtcGetNumSupportedArchs, uintptr(unsafe.Pointer(&count)))); err != nil {
		return nil, err
	}
	n.Archs = make([]int32, count)
	result = n.lend(nvrtcGetSupportedArchs, uintptr(unsafe.Pointer(unsafe.SliceData(n.Archs))))
	if err := n.check(nvrtcGetSupportedArchs, result); err != nil {
		return nil, err
	}
	// NVRTC opens its other half by a bare name when it first compiles, and not every build of it looks in its
	// own directory. The loader does find a library that is already loaded. If it is elsewhere, NVRTC will say.
	directory, _ := filepath.Split(path)
	_, _ = dlopen(fmt.Sprintf("%slibnvrtc-builtins.so.%d.%d", directory, n.Major, n.Minor))
	return n, nil
}

func (n *NVRTC) check(f function, result uintptr) error {
	code := uintptr(uint32(result))
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", symbols[f], goString((*byte)(foreign(n.call(nvrtcGetErrorString, code)))))
}

// Compile returns the cubin of a source text, and what the compiler printed. The options must name a real
// architecture, as -arch=sm_90 does.
func (n *NVRTC) Compile(source string, options []string) (cubin []byte, log string, err error) {
	var program uintptr
	result := n.lend(nvrtcCreateProgram, uintptr(unsafe.Pointer(&program)),
		uintptr(unsafe.Pointer(cString(source))), uintptr(unsafe.Pointer(cString("tadpole.cu"))), 0, 0, 0)
	if err := n.check(nvrtcCreateProgram, result); err != nil {
		return nil, "", err
	}
	defer func() { n.lend(nvrtcDestroyProgram, uintptr(unsafe.Pointer(&program))) }()

	list := make([]*byte, len(options))
	for i, option := range options {
		list[i] = cString(option)
	}
	result = n.lend(nvrtcCompileProgram, program, uintptr(len(list)), uintptr(unsafe.Pointer(unsafe.SliceData(list))))
	text, err := n.output(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog)
	if err != nil {
		return nil, "", err
	}
	log = strings.TrimRight(string(text), "\x00\n")
	if err := n.check(nvrtcCompileProgram, result); err != nil {
		return nil, log, fmt.Errorf("%w\n%s", err, log)
	}
	cubin, err = n.output(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
	return cubin, log, err
}

// output reads one of a program's products, given the functions that return its size and its bytes.
func (n *NVRTC) output(program uintptr, measure, fetch function) ([]byte, error) {
	var size uintptr
	if err := n.check(measure, n.lend(measure, program, uintptr(unsafe.Pointer(&size)))); err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	return data, n.check(fetch, n.lend(fetch, program, uintptr(unsafe.Pointer(&data[0]))))
}

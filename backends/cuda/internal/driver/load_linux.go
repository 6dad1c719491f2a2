//go:build (amd64 || arm64) && !android

package driver

import (
	"runtime"

	"github.com/ebitengine/purego"
)

// Supported says whether libraries can be loaded on this platform.
const Supported = true

func dlopen(path string) (uintptr, error) {
	// The reason for a failure comes from dlerror, which is a second call and keeps its message by thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func dlsym(library uintptr, name string) (uintptr, error) { return purego.Dlsym(library, name) }

func invoke(address uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(address, args...)
	return result
}

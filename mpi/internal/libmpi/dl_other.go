//go:build !linux || android || !(amd64 || arm64)

package libmpi

import (
	"errors"
	"fmt"
)

func dlopen(string) (uintptr, error) {
	return 0, fmt.Errorf("%w: MPI needs Linux on amd64 or arm64", errors.ErrUnsupported)
}

func (*Library) unload() error { return nil }

func (*Library) symbol(string) uintptr { return 0 }

func call(uintptr, ...uintptr) int32 { panic("libmpi: a call into a library that cannot be loaded") }

func saveSignalHandlers() (restore func()) { return func() {} }

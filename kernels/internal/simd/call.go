//go:build amd64 || arm64

package simd

import "unsafe"

// The trampolines call entry with the arguments and a spill area in their own frames, and return the
// area's first word. Emitted code never moves the stack pointer, and leaves the runtime's registers alone.
// They are not NOSPLIT, because their stack check is where the scheduler preempts a run of calls.

//go:noescape
func callSmall(entry, args unsafe.Pointer) uint64

//go:noescape
func callLarge(entry, args unsafe.Pointer) uint64

//go:noescape
func callHuge(entry, args unsafe.Pointer) uint64

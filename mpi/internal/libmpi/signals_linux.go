//go:build (amd64 || arm64) && !android

package libmpi

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction is the kernel's record of a signal's handler, which is laid out alike on amd64 and arm64.
type sigaction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

// The handlers that are not functions.
const sigDefault, sigIgnore = 0, 1

// saveSignalHandlers returns a function that undoes what C code has since done to Go's signal handlers.
//
// MPICH's MPI_Init, for one, takes SIGUSR1. Its handler runs on the small stack of whichever goroutine it
// interrupts, and calls Go's with the wrong arguments, so the rank crashes.
func saveSignalHandlers() (restore func()) {
	const lastSignal = 64
	saved := map[int]sigaction{}
	for signal := 1; signal <= lastSignal; signal++ {
		// Go has no use for a signal that it left at the default, and the C library needs some of those for threads.
		if action := swapAction(signal, nil); action.handler != sigDefault {
			saved[signal] = action
		}
	}
	return func() {
		for signal, action := range saved {
			// To ignore a signal, as some libraries do with SIGPIPE, is harmless.
			if now := swapAction(signal, nil); now != action && now.handler != sigIgnore {
				swapAction(signal, &action)
			}
		}
	}
}

// swapAction returns a signal's action, and sets a new one unless that is nil. A refusal gives the zero action.
func swapAction(signal int, action *sigaction) (old sigaction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&old)), unsafe.Sizeof(old.mask), 0, 0)
	return old
}

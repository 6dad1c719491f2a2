package host

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32       = windows.NewLazySystemDLL("kernel32.dll")
	queryCounter   = kernel32.NewProc("QueryPerformanceCounter").Addr()
	ticksPerSecond = query(kernel32.NewProc("QueryPerformanceFrequency").Addr())
)

// Now reads a monotonic clock, with an arbitrary origin, that is fine enough to time one step.
// That of time.Now is not: on Windows it moves only at each timer interrupt, every 0.5 to 15.6 ms.
func Now() time.Duration {
	ticks := query(queryCounter)
	// Whole seconds are taken apart, since ticks times 10^9 would overflow within an hour.
	return time.Duration(ticks/ticksPerSecond)*time.Second + time.Duration(ticks%ticksPerSecond*int64(time.Second)/ticksPerSecond)
}

// query calls one of the performance counter's two functions, which never fail.
func query(function uintptr) (value int64) {
	_, _, _ = syscall.SyscallN(function, uintptr(unsafe.Pointer(&value)))
	return value
}

// Package libmpi binds the few MPI functions that package mpi needs, with no cgo.
//
// All calls from Init on must come from one locked thread.
package libmpi

import (
	"fmt"
	"os"
	"unsafe"

	"github.com/tadpole/tadpole/tensor"
)

// Library is a loaded MPI library, which has at most one request in progress.
type Library struct {
	path   string
	handle uintptr
	abi

	initThread, finalize, abort, setErrhandler, errorString uintptr
	commRank, commSize, allocMem, freeMem                   uintptr
	iallreduce, ibcast, test                                uintptr

	// What calls write to, with room for any ABI's version of it.
	request uint64
	status  [8]uint64
	answer  int32
	// testArgs points at those three. It is made once, or every poll would allocate it.
	testArgs []uintptr
}

// noSignalHandlers is the environment that keeps MPI's transports from taking SIGSEGV, SIGINT, SIGTERM and others,
// to print backtraces. That is better than restoring Go's handlers afterwards, since MPI_Init may wait for long.
var noSignalHandlers = map[string]string{
	"UCX_ERROR_SIGNALS": "", "UCX_DEBUG_SIGNO": "0", // UCX
	"IPATH_NO_BACKTRACE": "1", "HFI_NO_BACKTRACE": "1", // PSM and PSM2
}

// Load opens a library, and does not yet start MPI.
func Load(path string) (*Library, error) {
	for name, value := range noSignalHandlers {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	defer saveSignalHandlers()()
	handle, err := dlopen(path)
	if err != nil {
		return nil, err
	}
	l := &Library{path: path, handle: handle}
	l.testArgs = []uintptr{
		uintptr(unsafe.Pointer(&l.request)), uintptr(unsafe.Pointer(&l.answer)), uintptr(unsafe.Pointer(&l.status)),
	}
	if l.abi, err = l.detectABI(); err != nil {
		return nil, err
	}
	for name, function := range map[string]*uintptr{
		"MPI_Init_thread": &l.initThread, "MPI_Finalize": &l.finalize, "MPI_Abort": &l.abort,
		"MPI_Comm_set_errhandler": &l.setErrhandler, "MPI_Error_string": &l.errorString,
		"MPI_Comm_rank": &l.commRank, "MPI_Comm_size": &l.commSize, "MPI_Alloc_mem": &l.allocMem, "MPI_Free_mem": &l.freeMem,
		"MPI_Iallreduce": &l.iallreduce, "MPI_Ibcast": &l.ibcast, "MPI_Test": &l.test,
	} {
		if *function = l.symbol(name); *function == 0 {
			return nil, fmt.Errorf("%s has no %s; MPI 3 or later is needed", path, name)
		}
	}
	return l, nil
}

// String gives the library's path and ABI.
func (l *Library) String() string { return l.path + " with " + l.name }

func (l *Library) check(function string, code int32) error {
	if code == 0 {
		return nil
	}
	const longest = 512 // MPI_MAX_ERROR_STRING, or more
	text, length := new([longest]byte), new(int32)
	call(l.errorString, uintptr(code), uintptr(unsafe.Pointer(text)), uintptr(unsafe.Pointer(length)))
	return fmt.Errorf("%s failed with code %d: %s", function, code, text[:*length])
}

// Init starts MPI, and has it return errors instead of ending the process.
func (l *Library) Init() (rank, size int, err error) {
	defer saveSignalHandlers()()
	if code := call(l.initThread, 0, 0, l.funneled, uintptr(unsafe.Pointer(&l.answer))); code != 0 {
		return 0, 0, fmt.Errorf("MPI_Init_thread failed with code %d", code)
	}
	if err := l.check("MPI_Comm_set_errhandler", call(l.setErrhandler, l.world, l.errorsReturn)); err != nil {
		return 0, 0, err
	}
	if err := l.check("MPI_Comm_rank", call(l.commRank, l.world, uintptr(unsafe.Pointer(&l.answer)))); err != nil {
		return 0, 0, err
	}
	rank = int(l.answer)
	err = l.check("MPI_Comm_size", call(l.commSize, l.world, uintptr(unsafe.Pointer(&l.answer))))
	return rank, int(l.answer), err
}

// Finalize waits for the other ranks to call it, and ends MPI. No call may follow.
func (l *Library) Finalize() error {
	defer saveSignalHandlers()()
	if code := call(l.finalize); code != 0 {
		return fmt.Errorf("MPI_Finalize failed with code %d", code)
	}
	if l.symbol("opal_finalize") != 0 {
		return nil // Open MPI has nothing left to do, and does not survive unloading
	}
	// MPICH takes leave of its launcher in an exit handler, which a Go program never runs but unloading does.
	// The launcher would otherwise take the first rank's exit for a crash, and kill the rest.
	return l.unload()
}

// Abort has the launcher end every rank with a status.
func (l *Library) Abort(status int) { call(l.abort, l.world, uintptr(status)) }

// Alloc returns memory that MPI owns. Go's own will not do: a network card may remember
// where pages lie, and is not told when Go's runtime gives them back to the system.
func (l *Library) Alloc(bytes int) ([]byte, error) {
	start := new(*byte)
	if err := l.check("MPI_Alloc_mem", call(l.allocMem, uintptr(max(bytes, 1)), l.noInfo, uintptr(unsafe.Pointer(start)))); err != nil {
		return nil, err
	}
	return unsafe.Slice(*start, max(bytes, 1))[:bytes], nil
}

// Free takes what Alloc returned.
func (l *Library) Free(memory []byte) error {
	return l.check("MPI_Free_mem", call(l.freeMem, uintptr(unsafe.Pointer(unsafe.SliceData(memory)))))
}

// StartSum starts to add up, in place, fewer than 2^31 elements of Float32, Float64 or Uint64 in memory from Alloc.
func (l *Library) StartSum(data []byte, t tensor.DType) error {
	element := l.uint64s
	switch t {
	case tensor.Float32:
		element = l.float32s
	case tensor.Float64:
		element = l.float64s
	}
	return l.check("MPI_Iallreduce", call(l.iallreduce, l.inPlace, uintptr(unsafe.Pointer(unsafe.SliceData(data))),
		uintptr(len(data)/t.Size()), element, l.sum, l.world, uintptr(unsafe.Pointer(&l.request))))
}

// StartBroadcast starts to copy fewer than 2^31 bytes of memory from Alloc, from one rank to the others.
func (l *Library) StartBroadcast(data []byte, root int) error {
	return l.check("MPI_Ibcast", call(l.ibcast, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)),
		l.rawBytes, uintptr(root), l.world, uintptr(unsafe.Pointer(&l.request))))
}

// Test moves the request on, and reports whether it is done.
func (l *Library) Test() (done bool, err error) {
	code := call(l.test, l.testArgs...)
	return l.answer != 0, l.check("MPI_Test", code)
}

// Package mpi trains one model on many processes, which mpiexec or Slurm starts.
//
// Every rank builds the same graph, takes its share of each batch, and averages its gradients with the others':
//
//	world, err := mpi.Open(nil)
//	defer world.Close()
//	mine := world.Share(rows)
//	loss := lossOn(mine)
//	grads := world.Average(mine.Dim(0), graph.Grad(loss, vars...)...)
//
// A node that involves other ranks is a collective. All ranks must build the same collectives in the same order, and
// run the same ones, from one goroutine at a time. They check this, and get [ErrMismatch] otherwise.
// Collectives have no gradients, and cannot be saved in a checkpoint.
//
// If a run with collectives fails on one rank, the others may have finished it. Do not go on: close the World,
// and restart the job from a checkpoint.
//
// The package loads an MPI library when the program runs, with no cgo, on Linux. Importing it makes a binary dynamic.
package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// The kinds of failure, for [errors.Is].
var (
	// ErrMismatch marks ranks that disagree on what to exchange, or a job of another size than was expected.
	ErrMismatch = errors.New("the ranks disagree")
	// ErrClosed marks a collective that runs after Close.
	ErrClosed = errors.New("the MPI world is closed")
)

// Options configures MPI. The zero value is the default.
type Options struct {
	// Library is the path of the MPI library. The default is $TADPOLE_MPI_LIBRARY, or else the library beside the
	// mpiexec on the PATH, or else the first that the system's loader finds.
	Library string
	// Size is the number of ranks to expect. The default is the number that the launcher says it started.
	// It matters because each process runs alone, as rank 0 of 1, under a launcher that its library does not know.
	Size int
	// Timeout is how long a rank waits for the others, after which it says so on standard error and ends
	// the whole job. It must cover the time that a rank spends alone, as in saving, but not the time for
	// which the whole job is suspended. The default is ten minutes.
	Timeout time.Duration
}

// World is the ranks of a job, as one of them sees it.
//
// A nil *World is a job of one process with no MPI at all, so one program can serve both ways.
// Its methods that build nodes belong to the goroutine that builds the graph; any goroutine may call the others.
type World struct {
	rank, size int
	built      atomic.Uint64 // collectives so far

	// closing is held for reading by whoever uses the communication thread or its memory.
	closing sync.RWMutex
	thread  *commThread // nil once closed
}

var opened atomic.Bool

// Open joins the job, and waits for the other ranks to do so. Nil options mean the defaults. With no launcher
// the job is this process alone. MPI can start only once in a process, so a second Open is an error.
func Open(o *Options) (*World, error) {
	o = cmp.Or(o, &Options{})
	if o.Size < 0 || o.Timeout < 0 {
		return nil, fmt.Errorf("mpi.Open: the size %d or the timeout %v is negative", o.Size, o.Timeout)
	}
	// This comes first, since Close could not unload a library that was loaded twice.
	if opened.Swap(true) {
		return nil, errors.New("mpi.Open: MPI can start only once in a process")
	}
	library, err := findLibrary(o.Library)
	if err != nil {
		opened.Store(false)
		return nil, fmt.Errorf("mpi.Open: %w", err)
	}
	c, err := startThread(library, cmp.Or(o.Timeout, 10*time.Minute))
	if err != nil {
		return nil, fmt.Errorf("mpi.Open: %w", err)
	}
	w := &World{rank: c.rank, size: c.size, thread: c}
	if want := cmp.Or(o.Size, launchedSize(), w.size); want != w.size {
		err := fmt.Errorf("mpi.Open: %w: %d were expected, but %v sees %d; does the launcher belong to that library?",
			ErrMismatch, want, library, w.size)
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Rank returns this process's number, from 0.
func (w *World) Rank() int {
	if w == nil {
		return 0
	}
	return w.rank
}

// Size returns the number of ranks.
func (w *World) Size() int {
	if w == nil {
		return 1
	}
	return w.size
}

// Close leaves the job, and waits for the other ranks to do so. One that is still running collectives
// gets [ErrMismatch], and so does Close. A second Close does nothing.
//
// Call it before every exit with status 0: some launchers end the other ranks, and report success, if you do not.
func (w *World) Close() error {
	if w == nil {
		return nil
	}
	w.closing.Lock()
	defer w.closing.Unlock()
	c := w.thread
	if w.thread = nil; c == nil {
		return nil
	}
	return c.stop()
}

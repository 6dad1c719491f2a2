package mpi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/tadpole/tadpole/mpi/internal/libmpi"
	"github.com/tadpole/tadpole/tensor"
)

// A commThread is the communication thread: the only one that calls MPI, as MPI_THREAD_FUNNELED demands.
// It runs its tasks one at a time, in order, while the goroutines that queued them go on computing.
type commThread struct {
	library    *libmpi.Library
	timeout    time.Duration
	rank, size int
	tasks      chan func()

	// Only the thread uses these.
	header []byte // MPI's memory for the hash of a signature
	// failure ends all exchanges, since the ranks no longer know where the others stand.
	failure error

	buffers bufferPool
}

// maxTasks is how many exchanges may be under way before the next has to wait to start.
const maxTasks = 64

func startThread(library *libmpi.Library, timeout time.Duration) (*commThread, error) {
	c := &commThread{library: library, timeout: timeout, tasks: make(chan func(), maxTasks)}
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread() // a thread that ended would run destructors that are no longer loaded
		for task := range c.tasks {
			task()
		}
	}()
	err := c.do(func() (err error) {
		defer c.exitAfterTimeout("MPI_Init")()
		if c.rank, c.size, err = library.Init(); err == nil {
			c.header, err = library.Alloc(8)
		}
		return err
	})
	if err != nil {
		close(c.tasks)
	}
	return c, err
}

// do runs a task on the thread, and waits for it.
func (c *commThread) do(task func() error) error {
	done := make(chan error)
	c.tasks <- func() { done <- task() }
	return <-done
}

// enqueue does not wait for the exchange. A request keeps its task and channel, so that a warm run allocates nothing.
func (c *commThread) enqueue(r *request) {
	if r.task == nil {
		r.done = make(chan error, 1)
		r.task = func() {
			if c.failure == nil {
				c.failure = c.exchange(r)
			}
			r.done <- c.failure
		}
	}
	c.tasks <- r.task
}

func (c *commThread) stop() error {
	defer close(c.tasks)
	return c.do(func() (err error) {
		if c.failure == nil {
			err = c.checkSignature(&request{signature: []byte("Close")})
		}
		for _, memory := range append(c.buffers.all, c.header) {
			err = errors.Join(err, c.library.Free(memory))
		}
		defer c.exitAfterTimeout("MPI_Finalize")()
		return errors.Join(err, c.library.Finalize())
	})
}

func (c *commThread) exchange(r *request) error {
	if err := c.checkSignature(r); err != nil {
		return err
	}
	const longest = 1 << 30 // MPI counts in 32 bits
	for chunk := range slices.Chunk(r.data, longest) {
		var err error
		if r.sum != 0 {
			err = c.library.StartSum(chunk, r.sum)
		} else {
			err = c.library.StartBroadcast(chunk, r.root)
		}
		if err := c.complete(r, err, false); err != nil {
			return err
		}
	}
	return nil
}

// checkSignature checks that all ranks have the same signature, because MPI itself would hang or mix up their data.
// They add up a hash of the signature, which gives each its own hash times their number only if all are equal.
func (c *commThread) checkSignature(r *request) error {
	hash := fnv.New64a()
	_, _ = hash.Write(r.signature) // it never fails
	binary.NativeEndian.PutUint64(c.header, hash.Sum64())
	if err := c.complete(r, c.library.StartSum(c.header, tensor.Uint64), true); err != nil {
		return err
	}
	if binary.NativeEndian.Uint64(c.header) != hash.Sum64()*uint64(c.size) {
		return fmt.Errorf("%w: rank %d is at %v, and another is not: it has another plan, has failed or has closed",
			ErrMismatch, c.rank, r)
	}
	return nil
}

// complete polls the request that was just started, unless that failed. MPI moves data only during its calls,
// so it may sleep only while it waits for a late rank to arrive.
func (c *commThread) complete(r *request, err error, maySleep bool) error {
	const pollsPerYield, pollsAwake, sleep = 64, 1 << 15, 100 * time.Microsecond
	waited := stopwatch{read: time.Now()}
	for polls := 1; err == nil; polls++ {
		var done bool
		if done, err = c.library.Test(); done && err == nil {
			return nil
		}
		if polls%pollsPerYield != 0 {
			continue
		}
		switch {
		case waited.elapsed() > c.timeout:
			c.reportStall(fmt.Sprintf("%v, on rank %d", r, c.rank))
			c.library.Abort(1)
			os.Exit(1)
		case maySleep && polls > pollsAwake:
			time.Sleep(sleep)
		default:
			runtime.Gosched()
		}
	}
	return fmt.Errorf("%v: %w", r, err)
}

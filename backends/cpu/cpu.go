// Package cpu runs plans on goroutines, with kernels compiled to the processor's vector instructions.
//
// It is the default device: programs import it only to set [Options].
package cpu

import (
	"fmt"
	"runtime"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/device/host"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels"
)

// Options configures the CPU. The zero value is the default.
type Options struct {
	// Workers is the most goroutines that share a run, the caller's included. Zero or less means
	// GOMAXPROCS, which follows a container's CPU limit. Results do not depend on it.
	Workers int
	// Portable runs every kernel as plain Go, and makes no machine code.
	Portable bool
	// DirectConvolutions sums every product of a convolution. By default wide Float32 convolutions of size 3 go
	// through Winograd's transforms, which are quicker, but lose about a digit and spread a NaN over a tile of 4x4.
	DirectConvolutions bool
}

// maxWorkers is more than any machine can use, and keeps a mistaken option from exhausting memory.
const maxWorkers = 1024

// New returns the CPU as a device. Nil options mean the defaults.
// Each runtime that uses the device has workers of its own, which end when it is closed.
func New(o *Options) *backends.Device {
	if o == nil {
		o = &Options{}
	}
	emitter := cpujob.Fastest
	if o.Portable {
		emitter = cpujob.Portable
	}
	return processor{o.Workers, emitter, cpujob.HostTuning(), !o.DirectConvolutions}.device()
}

type processor struct {
	workers  int
	emitter  cpujob.Emitter
	tuning   cpujob.Tuning
	winograd bool
}

func (p processor) device() *backends.Device {
	if p.workers <= 0 {
		p.workers = runtime.GOMAXPROCS(0)
	}
	p.workers = min(p.workers, maxWorkers)
	return (*backends.Device)(box.New[device.Device](p))
}

func (p processor) Name() string {
	if p.emitter == cpujob.Fastest {
		p.emitter = kernels.Emitters()[0]
	}
	if p.workers == 1 {
		return fmt.Sprintf("cpu (%s, 1 worker)", p.emitter)
	}
	return fmt.Sprintf("cpu (%s, %d workers)", p.emitter, p.workers)
}

func (p processor) Target() plan.Target {
	target := kernels.Target(p.emitter)
	target.Winograd = p.winograd
	return target
}

func (processor) Capacity() int64 { return host.Memory() }

func (p processor) Open() (device.Session, error) {
	return &session{processor: p, pool: newPool(p.workers)}, nil
}

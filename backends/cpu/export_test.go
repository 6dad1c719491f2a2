package cpu

import (
	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/plan"
)

// NewDevice lets the suite, which imports this package by way of the scheduler, force an emitter.
func NewDevice(workers int, emitter cpujob.Emitter) *backends.Device {
	return NewTunedDevice(workers, emitter, cpujob.HostTuning())
}

// NewTunedDevice forces the cache sizes too.
func NewTunedDevice(workers int, emitter cpujob.Emitter, tuning cpujob.Tuning) *backends.Device {
	return processor{workers, emitter, tuning, true}.device()
}

// NewDeviceFor is NewDevice with the plans of another target.
func NewDeviceFor(workers int, emitter cpujob.Emitter, target plan.Target) *backends.Device {
	return (*backends.Device)(box.New[device.Device](retargeted{processor{workers, emitter, cpujob.HostTuning(), true}, target}))
}

type retargeted struct {
	processor
	target plan.Target
}

func (r retargeted) Target() plan.Target { return r.target }

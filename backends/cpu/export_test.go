package cpu

import (
	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/internal/device/cpujob"
)

// NewDevice lets the suite, which imports this package by way of the scheduler, force an emitter.
func NewDevice(workers int, emitter cpujob.Emitter) *backends.Device {
	return NewTunedDevice(workers, emitter, cpujob.HostTuning())
}

// NewTunedDevice forces the cache sizes too.
func NewTunedDevice(workers int, emitter cpujob.Emitter, tuning cpujob.Tuning) *backends.Device {
	return processor{workers, emitter, tuning, true}.device()
}

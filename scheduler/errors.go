package scheduler

import (
	"errors"
	"fmt"

	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/variables"
)

// Errors of a Runtime, for errors.Is. Mistakes in a graph or in a run's arguments wrap those of package graph.
var (
	// ErrClosed is the error of every call on a Runtime or its programs after Close.
	ErrClosed = errors.New("the runtime is closed")
	// ErrMemory marks a run or a variable that exceeds Options.MemoryLimit, or that the device has no room for.
	ErrMemory = device.ErrMemory
	// ErrDeviceLost marks a fault after which the variables cannot be trusted.
	// Every later call on the Runtime returns it, and only Close is of use.
	ErrDeviceLost = device.ErrLost
)

var (
	errNoRuntime = variables.ErrNoRuntime
	errNoProgram = errors.New("the program is nil, or did not come from Compile")
	errNoContext = errors.New("the context is nil")
)

// describe names a node within a message, such as `Input "x" (float32[n 64], main.go:12)`.
func describe(n *ir.Node) string {
	what := n.Op.String()
	if name := n.Name(); name != "" {
		what += fmt.Sprintf(" %q", name)
	}
	return fmt.Sprintf("%s (%s, %s)", what, n.Describe(), n.Source())
}

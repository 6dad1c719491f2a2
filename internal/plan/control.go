package plan

import "github.com/tadpole/tadpole/internal/ir"

// Control says how a step runs the bodies of an If, a Scan or a While. A body is a plan whose feeds and results are
// parts of the step's buffers. Each number that names a buffer is a place in the step's list.
type Control struct {
	Op ir.Op
	// Operands counts the buffers that the step reads. It writes the rest.
	Operands int
	// Bodies are an If's two branches, a Scan's body, or a While's body and then its condition.
	Bodies []Body
	States []State
	// Cond is the Bool that chooses an If's branch, or that a While's condition writes.
	Cond int
	// Trips is a Scan's, and Reverse has it go from the last slice to the first.
	Trips   int
	Reverse bool
	// Calls says that a body holds a host call, and Ordered that one such is ordered.
	Calls, Ordered bool
}

// State is the buffers of a loop's state. The first trip reads Initial. Then Final and Spare trade places.
type State struct{ Initial, Final, Spare int }

// Body is a plan with no variables or constants, and the memory of each of its feeds and results, by slot.
type Body struct {
	Plan           *Plan
	Feeds, Results []Port
}

// Port is the memory of one of a body's feeds or results.
type Port struct {
	Kind PortKind
	// Index is a place in Control.States for Current and Next, and otherwise names a buffer.
	Index int
	Bytes int
}

// PortKind says how a port moves from trip to trip.
type PortKind uint8

// The kinds of port.
const (
	Whole   PortKind = iota // all of a buffer
	Slice                   // the trip's slice of a buffer
	Current                 // the state that the trip reads
	Next                    // the state that the trip writes
)

// Control returns how the step runs its bodies, or nil if it has none.
func (s *Step) Control() *Control {
	if s.Routine == nil {
		return nil
	}
	return s.Routine.Control
}

// Bodies returns the bodies that the step runs, if any.
func (s *Step) Bodies() []Body {
	if c := s.Control(); c != nil {
		return c.Bodies
	}
	return nil
}

// Port returns the port of one of the body's buffers, or false for one in the body's own memory.
func (b *Body) Port(buffer *Buffer) (Port, bool) {
	switch buffer.Home {
	case Feed:
		return b.Feeds[buffer.Slot], true
	case Result:
		return b.Results[buffer.Slot], true
	default:
		return Port{}, false
	}
}

// Locate returns the buffer that a port lies in on a trip, and how many bytes into it.
func (c *Control) Locate(p Port, trip int) (buffer, offset int) {
	switch p.Kind {
	case Slice:
		if c.Reverse {
			trip = c.Trips - 1 - trip
		}
		return p.Index, trip * p.Bytes
	case Current:
		return c.stateAfter(p.Index, trip), 0
	case Next:
		return c.stateAfter(p.Index, trip+1), 0
	default:
		return p.Index, 0
	}
}

// stateAfter returns the buffer that holds a state after some trips. A Scan's last trip writes Final.
func (c *Control) stateAfter(state, trips int) int {
	switch s := &c.States[state]; {
	case trips == 0:
		return s.Initial
	case (c.Trips-trips)%2 == 0:
		return s.Final
	default:
		return s.Spare
	}
}

// A Driver is a device at work on one step that has a Control.
type Driver interface {
	// RunBody runs a body with its ports located for a trip. It fails once the run's context has ended.
	RunBody(body, trip int) error
	// IsTrue reads a buffer of one Bool.
	IsTrue(buffer int) (bool, error)
	Copy(to, from int) error
}

// Run has a device run the bodies.
func (c *Control) Run(d Driver) error {
	switch c.Op {
	case ir.If:
		taken, err := d.IsTrue(c.Cond)
		switch {
		case err != nil:
			return err
		case taken:
			return d.RunBody(0, 0)
		}
		return d.RunBody(1, 0)
	case ir.Scan:
		for trip := range c.Trips {
			if err := d.RunBody(0, trip); err != nil {
				return err
			}
		}
		return c.keepStates(d, c.Trips)
	default:
		return c.runWhile(d)
	}
}

func (c *Control) runWhile(d Driver) error {
	// Only the first trip and the parity of the others matter, so the count never overflows.
	for trip := 0; ; trip = trip%2 + 1 {
		if err := d.RunBody(1, trip); err != nil {
			return err
		}
		switch again, err := d.IsTrue(c.Cond); {
		case err != nil:
			return err
		case !again:
			return c.keepStates(d, trip)
		}
		if err := d.RunBody(0, trip); err != nil {
			return err
		}
	}
}

func (c *Control) keepStates(d Driver, trips int) error {
	for i, s := range c.States {
		if last := c.stateAfter(i, trips); last != s.Final {
			if err := d.Copy(s.Final, last); err != nil {
				return err
			}
		}
	}
	return nil
}

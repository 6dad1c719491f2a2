package ir

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
)

// Shapes holds the concrete shapes of nodes for one set of feeds. It is safe for concurrent use.
type Shapes struct {
	lengths map[*symbol]int
	// shapeIndex holds, by node ID, an index into shapes, or 0 for a node that was not inferred.
	shapeIndex []int32
	shapes     [][]int
	top        *Body
}

var errFeedShape = fmt.Errorf("%w: %w", ErrFeed, ErrShape)

// Infer binds the named dims from the FedLayout of each of inputs, and then makes every check of nodes
// that had to wait for them. The nodes are those that Needed returns.
func Infer(nodes, inputs []*Node, feeds []array.Layout) (*Shapes, error) {
	s := &Shapes{lengths: map[*symbol]int{}, shapes: [][]int{nil}}
	if len(nodes) > 0 {
		s.shapeIndex = make([]int32, nodes[len(nodes)-1].ID+1)
	}
	if err := s.bind(inputs, feeds); err != nil {
		return nil, err
	}
	var err error
	if s.top, err = Expand(nodes); err != nil {
		return nil, err
	}
	if err := s.inferBody(s.top); err != nil {
		return nil, err
	}
	return s, nil
}

// Top returns the nodes that were inferred, with the bodies inside them.
func (s *Shapes) Top() *Body { return s.top }

func (s *Shapes) inferBody(b *Body) error {
	for _, n := range b.Nodes {
		if err := s.infer(n); err != nil {
			return err
		}
		if n.Control == nil {
			continue
		}
		for _, inner := range s.MayRun(n, b.Uses[n]) {
			if err := s.inferBody(inner); err != nil {
				return err
			}
		}
	}
	return nil
}

// MayRun returns a control node's bodies, less those that the lengths rule out: that of a Scan of no trips, and the
// branch not taken where the condition is a Dim. Those need not suit the lengths, so an If can guard an empty axis.
func (s *Shapes) MayRun(n *Node, use *Use) []*Body {
	switch cond := n.Args[0]; {
	case n.Op == Scan && s.Eval(n.Trips()) == 0:
		return nil
	case n.Op != If || cond.Op != Cast || cond.Args[0].Op != DimValue:
		return use.Bodies
	case s.Eval(cond.Args[0].Dims[0]) != 0:
		return use.Bodies[:1]
	}
	return use.Bodies[1:]
}

func (s *Shapes) bind(inputs []*Node, feeds []array.Layout) error {
	givenBy := map[*symbol]*Node{}
	for i, input := range inputs {
		fed := feeds[i].Dims
		if len(fed) != len(input.FedDims()) {
			return input.Errorf(errFeedShape, "it takes %v, but was fed %v", input.Shape, fed)
		}
		for axis, d := range input.FedDims() {
			name := d.symbol()
			if name == nil {
				continue
			}
			if first := givenBy[name]; first == nil {
				givenBy[name], s.lengths[name] = input, fed[axis]
			} else if s.lengths[name] != fed[axis] {
				if input.IsLength() || first.IsLength() {
					return input.Errorf(errFeedShape, "its feed makes %v %d, but that of %q makes it %d",
						d, fed[axis], first.Name(), s.lengths[name])
				}
				return input.Errorf(errFeedShape, "it takes %v, but was fed %v, and %v is %d in the feed %v of %q",
					input.Shape, fed, d, s.lengths[name], feeds[slices.Index(inputs, first)].Dims, first.Name())
			}
		}
	}
	for i, input := range inputs {
		for axis, d := range input.FedDims() {
			if length := d.eval(s.lengths); !length.Is(feeds[i].Dims[axis]) {
				return input.Errorf(errFeedShape, "it takes %v, but was fed %v, and axis %d must have length %v",
					input.Shape, feeds[i].Dims, axis, length)
			}
		}
	}
	return nil
}

func (s *Shapes) infer(n *Node) error {
	if n.Err != nil {
		return n.Err
	}
	if n.Op == Measure {
		return n.Errorf(ErrShape, "the length depends on data, which only a run knows")
	}
	for _, c := range n.checks {
		a, b := c.a.eval(s.lengths), c.b.eval(s.lengths)
		if err := cmp.Or(a.Err(), b.Err()); err != nil {
			return s.Errorf(n, ErrShape, "%w", err)
		}
		if !c.holds(a.size, b.size) {
			return s.Errorf(n, c.sentinel, c.format, withValue(c.a, a), withValue(c.b, b))
		}
	}
	for _, d := range n.Dims {
		if err := d.eval(s.lengths).Err(); err != nil {
			return s.Errorf(n, ErrShape, "%w", err)
		}
	}
	if len(n.Args) > 0 && n.Type == n.Args[0].Type && slices.Equal(n.Shape, n.Args[0].Shape) {
		if same := s.indexOf(n.Args[0]); same != 0 && n.ID >= 0 {
			s.shapeIndex[n.ID] = same
			return nil
		}
	}
	shape := make([]Dim, len(n.Shape))
	for axis, d := range n.Shape {
		shape[axis] = d.eval(s.lengths)
	}
	if err := checkSize(shape, n.Type); err != nil {
		return s.Errorf(n, ErrShape, "%w", err)
	}
	if n.ID >= 0 {
		lengths, _ := StaticShape(shape)
		s.shapeIndex[n.ID], s.shapes = int32(len(s.shapes)), append(s.shapes, lengths)
	}
	return nil
}

func (s *Shapes) indexOf(n *Node) int32 {
	if n.ID < 0 || n.ID >= len(s.shapeIndex) {
		return 0
	}
	return s.shapeIndex[n.ID]
}

func withValue(d, value Dim) string {
	if d.expr == nil {
		return d.String()
	}
	return fmt.Sprintf("%v (%v)", value, d)
}

// Of returns the shape of n. Nodes share these slices, so the caller must not change it.
func (s *Shapes) Of(n *Node) []int {
	if i := s.indexOf(n); i != 0 {
		return s.shapes[i]
	}
	shape := make([]int, len(n.Shape))
	for axis, d := range n.Shape {
		shape[axis] = s.Eval(d)
	}
	return shape
}

// Lengths returns the length of each named dim.
func (s *Shapes) Lengths() map[string]int {
	lengths := make(map[string]int, len(s.lengths))
	for dim, length := range s.lengths {
		lengths[dim.name] = length
	}
	return lengths
}

// Eval returns the value of one of the nodes' Dims.
func (s *Shapes) Eval(d Dim) int { return d.eval(s.lengths).size }

// Errorf returns an error that wraps sentinel and names the node's op, the concrete shapes of its
// operands and the user's source line.
func (s *Shapes) Errorf(n *Node, sentinel error, format string, args ...any) error {
	describe := func(operand *Node) string { return operand.describe(s.Of(operand)) }
	return n.errorf(describe, sentinel, format, args)
}

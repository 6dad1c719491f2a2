package ir

import (
	"math"

	"github.com/tadpole/tadpole/internal/array"
)

// IsLength reports whether n is an Input or a Measure whose value is a named dim.
func (n *Node) IsLength() bool { return n.givesDims() && len(n.Dims) > 0 }

// FedDims returns the dims that the feed of an Input gives: its shape, or for a Length its value.
func (n *Node) FedDims() []Dim {
	if n.IsLength() {
		return n.Dims
	}
	return n.Shape
}

// FedLength returns the value that a Length is fed, and false unless that is a scalar in the range of a length.
// The feed has the node's dtype.
func FedLength(feed *array.Array) (int, bool) {
	if len(feed.Dims) != 0 {
		return 0, false
	}
	length := *(*int64)(feed.Data)
	return int(length), length >= 0 && length <= math.MaxInt
}

// FedLayout returns a copy of all that a plan may depend on in an input's feed. That is its layout, or for a Length
// that of a vector so long. A Length's feed has passed FedLength.
func FedLayout(input *Node, feed *array.Array) array.Layout {
	if input.IsLength() {
		length, _ := FedLength(feed)
		return array.RowMajor([]int{length})
	}
	return feed.Clone()
}

func (n *Node) givesDims() bool { return n.Op == Input || n.Op == Measure }

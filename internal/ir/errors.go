package ir

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// The kinds of mistake. Package graph exports and describes them.
var (
	ErrShape     = errors.New("bad shape")
	ErrDType     = errors.New("bad dtype")
	ErrAxis      = errors.New("bad axis")
	ErrIndex     = errors.New("bad index")
	ErrValue     = errors.New("bad value")
	ErrFeed      = errors.New("bad feed")
	ErrNotFinite = errors.New("not finite")
	ErrName      = errors.New("bad name")
	ErrNode      = errors.New("bad node")
	ErrGradient  = errors.New("no gradient")
)

// Describe returns the node's dtype and shape, such as "float32[n 64]".
func (n *Node) Describe() string { return n.describe(n.Shape) }

func (n *Node) describe(shape any) string {
	if n.Type == 0 {
		return fmt.Sprint("untyped", fmt.Sprint(shape))
	}
	return fmt.Sprint(n.Type.String(), fmt.Sprint(shape))
}

// Errorf returns an error that wraps sentinel and names the node's op, operands and source line.
func (n *Node) Errorf(sentinel error, format string, args ...any) error {
	return n.errorf((*Node).Describe, sentinel, format, args)
}

func (n *Node) errorf(describe func(*Node) string, sentinel error, format string, args []any) error {
	op, operands := n.Op.String(), n.Args
	if c := cmp.Or(n.partOf, n.Composite); c != nil {
		op, operands = c.Name, c.Operands
	}
	if n.IsResult() && len(operands) == 1 && operands[0] != nil && operands[0].Control != nil {
		return operands[0].errorf(describe, sentinel, format, args)
	}
	if c := n.Control; c != nil { // the captures are not the user's operands
		operands = operands[:min(len(operands), max(len(c.States)+len(c.Slices), 1))]
	}
	what := op
	if name := n.Name(); name != "" {
		what += fmt.Sprintf(" %q", name)
	}
	what += listOperands(operands, describe)
	if called := n.site.Called; called != "" && called != op {
		what = called + ": " + what
	}
	return n.site.errorf(what, sentinel, format, args)
}

func (s Site) errorf(what string, sentinel error, format string, args []any) error {
	if s.Source != "" {
		what += " at " + s.Source
	}
	return fmt.Errorf("%s: %w: %w%s", what, sentinel, fmt.Errorf(format, args...), s.context())
}

// context returns what tells apart the nodes that one line builds, such as ` (in scope "block3", called from main.go:40)`.
func (s Site) context() string {
	var parts []string
	if s.Scope != "" {
		parts = append(parts, fmt.Sprintf("in scope %q", s.Scope))
	}
	if s.Caller != "" {
		parts = append(parts, "called from "+s.Caller)
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func listOperands(operands []*Node, describe func(*Node) string) string {
	const most = 8
	if len(operands) == 0 {
		return ""
	}
	var parts []string
	for _, operand := range operands[:min(len(operands), most)] {
		if operand == nil || operand.Graph == nil {
			parts = append(parts, "nil")
		} else {
			parts = append(parts, describe(operand))
		}
	}
	if len(operands) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(operands)-most))
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

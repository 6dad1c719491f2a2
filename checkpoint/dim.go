package checkpoint

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"strconv"

	"github.com/tadpole/tadpole/internal/ir"
)

// A stored dim is a JSON number, or a string that holds an expression in Go's syntax, such as "64*batch+1".

const maxDimText = 4096

func encodeDim(d ir.Dim) any {
	if length, static := d.Static(); static {
		return length
	}
	return d.String()
}

func encodeShape(shape []ir.Dim) []any {
	stored := make([]any, len(shape))
	for axis, d := range shape {
		stored[axis] = encodeDim(d)
	}
	return stored
}

func (d *decoder) takeDim(o *object, key string) ir.Dim {
	return d.dim(o, take[json.RawMessage](o, key))
}

func (d *decoder) takeShape(o *object) []ir.Dim { return d.takeDims(o, "shape") }

func (d *decoder) takeDims(o *object, key string) (shape []ir.Dim) {
	stored := take[[]json.RawMessage](o, key)
	if len(stored) > ir.MaxRank {
		o.fail(ErrCorrupt, "rank %d is over the limit of %d", len(stored), ir.MaxRank)
		return nil
	}
	for _, text := range stored {
		shape = append(shape, d.dim(o, text))
	}
	return shape
}

func (d *decoder) dim(o *object, stored json.RawMessage) ir.Dim {
	if length, err := strconv.Atoi(string(stored)); err == nil {
		return ir.Fixed(length)
	}
	var text string
	if err := json.Unmarshal(stored, &text); err != nil || len(text) > maxDimText {
		o.fail(ErrCorrupt, "%.40q is no dim", stored)
		return ir.Dim{}
	}
	dim, known := d.dims[text]
	if !known {
		expression, err := parser.ParseExpr(text)
		if err != nil {
			o.fail(ErrCorrupt, "the dim %.80q: %w", text, err)
			return ir.Dim{}
		}
		dim = d.evaluate(o, expression, 1)
		d.dims[text] = dim
	}
	return dim
}

var dimFunctions = map[string]func(a, b ir.Dim) ir.Dim{"div": ir.Dim.Div, "min": ir.Dim.Min, "max": ir.Dim.Max}

// evaluate returns the expression times sign. The sign goes down to the digits, since the least int has no opposite.
func (d *decoder) evaluate(o *object, expression ast.Expr, sign int) ir.Dim {
	switch e := expression.(type) {
	case *ast.Ident:
		return d.graph.Dim(e.Name).Mul(ir.Fixed(sign))
	case *ast.BasicLit:
		if name, err := strconv.Unquote(e.Value); err == nil && e.Kind == token.STRING {
			return d.graph.Dim(name).Mul(ir.Fixed(sign))
		}
		digits := e.Value
		if sign < 0 {
			digits = "-" + digits
		}
		if n, err := strconv.Atoi(digits); err == nil {
			return ir.Fixed(n)
		}
	case *ast.ParenExpr:
		return d.evaluate(o, e.X, sign)
	case *ast.UnaryExpr:
		if e.Op == token.SUB {
			return d.evaluate(o, e.X, -sign)
		}
	case *ast.BinaryExpr:
		switch e.Op {
		case token.ADD:
			return d.evaluate(o, e.X, sign).Add(d.evaluate(o, e.Y, sign))
		case token.SUB:
			return d.evaluate(o, e.X, sign).Add(d.evaluate(o, e.Y, -sign))
		case token.MUL:
			return d.evaluate(o, e.X, sign).Mul(d.evaluate(o, e.Y, 1))
		default:
		}
	case *ast.CallExpr:
		switch name, _ := e.Fun.(*ast.Ident); {
		case name == nil:
		case dimFunctions[name.Name] == nil:
			o.fail(ErrVersion, "the function %.40q in a dim is unknown", name.Name)
		case len(e.Args) == 2:
			return dimFunctions[name.Name](d.evaluate(o, e.Args[0], 1), d.evaluate(o, e.Args[1], 1)).Mul(ir.Fixed(sign))
		}
	}
	return ir.BadDim(fmt.Errorf("a dim's text makes no sense from byte %d", expression.Pos()-1))
}

package loop

import (
	"fmt"
	"math"
	"strings"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

func (l Level) String() string { return [...]string{"outer", "inner", "deep"}[l] }

// String lists the axes on one line, and then the values. Buffers appear under their numbers in the step.
func (k *Kernel) String() string {
	var text strings.Builder
	text.WriteString("for")
	for i, axis := range k.Axes {
		if axis.Level != Outer && (i == 0 || k.Axes[i-1].Level != axis.Level) {
			fmt.Fprintf(&text, " %v", axis.Level)
		}
		fmt.Fprintf(&text, " i%d<%d", i, axis.Len)
	}
	text.WriteString("\n")
	for _, v := range k.Values {
		fmt.Fprintf(&text, "  %s\n", v.statement())
	}
	return text.String()
}

func (v *Value) statement() string {
	var operands string
	for _, arg := range v.Args {
		operands += fmt.Sprint(" r", arg.ID)
	}
	var definition string
	switch v.Form {
	case Store:
		return fmt.Sprintf("b%d[%v] =%s", v.Buffer, v.At, operands)
	case Check:
		return "fail if" + operands
	case Literal:
		definition = LiteralText(v.Type, v.Bits)
	case Index:
		definition = v.At.String()
	case Load:
		at := v.At.String()
		for i, g := range v.Gathers {
			at += fmt.Sprintf(" + %d*r%d", g.Stride, v.Args[i].ID)
		}
		definition = fmt.Sprintf("b%d[%s]", v.Buffer, at)
	case Apply:
		definition = v.Op.String() + operands
	case Reduce:
		definition = fmt.Sprintf("%v%s over %v", v.Op, operands, v.Over)
	}
	return fmt.Sprintf("r%d = %s", v.ID, definition)
}

func (a Address) String() string {
	var terms []string
	for axis, stride := range a.Strides {
		switch stride {
		case 0:
		case 1:
			terms = append(terms, fmt.Sprintf("i%d", axis))
		default:
			terms = append(terms, fmt.Sprintf("%d*i%d", stride, axis))
		}
	}
	if a.Offset != 0 || len(terms) == 0 {
		terms = append(terms, fmt.Sprint(a.Offset))
	}
	return strings.Join(terms, " + ")
}

// LiteralText returns the number with a bit pattern. A half stays a pattern.
func LiteralText(t tensor.DType, bits uint64) string {
	switch unused := 64 - 8*t.Size(); {
	case t == tensor.Float32:
		return fmt.Sprint(math.Float32frombits(uint32(bits)))
	case t == tensor.Float64:
		return fmt.Sprint(math.Float64frombits(bits))
	case ir.Halves.Has(t):
		return fmt.Sprintf("%#04x", bits)
	case ir.Signed.Has(t):
		return fmt.Sprint(int64(bits<<unused) >> unused)
	default:
		return fmt.Sprint(bits)
	}
}

package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/internal/ir"
)

// Einsum returns the sum of products that spec describes, such as "bij,bjk->bik" for a batch of matrix products.
// As in NumPy, each operand has a letter for each axis, and the letters that do not follow the arrow are summed over.
// A letter that repeats in one operand takes a diagonal. "..." stands for an operand's other axes, which broadcast.
// With no arrow, the result has those axes and then the letters that occur once, in ASCII order.
//
// The operands are multiplied from left to right, so put those that shrink the result first.
func Einsum(spec string, operands ...*Node) *Node {
	if len(operands) == 0 {
		return noParts("Einsum")
	}
	if failed := firstFailure(operands...); failed != nil {
		return failed
	}
	factors, result, err := parseEinsum(spec, operands)
	if err != nil {
		return failOn(operands, ErrShape, "%.80q: %w", spec, err)
	}
	lengths, err := labelLengths(factors)
	if err != nil {
		return failOn(operands, ErrShape, "%.80q: %w", spec, err)
	}
	var product labelled
	for i, factor := range factors {
		needed := slices.Clone(result)
		for _, later := range factors[i+1:] {
			needed = append(needed, later.labels...)
		}
		factor = factor.fitted(lengths).diagonal().summedTo(slices.Concat(needed, product.labels))
		if i > 0 {
			factor = product.times(factor, needed, lengths)
		}
		product = factor
	}
	return product.summedTo(result).arranged(result)
}

// A label names an axis. It is a letter, or -n for the nth axis from the end of those that "..." stands for.
type label rune

func (l label) String() string {
	if l < 0 {
		return fmt.Sprintf("axis %d of the ellipsis", int(l))
	}
	return string(l)
}

// labelled is a node with a label for each axis.
type labelled struct {
	node   *Node
	labels []label
}

func parseEinsum(spec string, operands []*Node) (factors []labelled, result []label, err error) {
	inputs, output, explicit := strings.Cut(strings.ReplaceAll(spec, " ", ""), "->")
	terms := strings.Split(inputs, ",")
	if len(terms) != len(operands) {
		return nil, nil, fmt.Errorf("it describes %d operands, not %d", len(terms), len(operands))
	}
	var all []label
	unnamed := 0 // the most axes that an ellipsis stands for
	for i, term := range terms {
		rest := operands[i].Rank() - len(strings.Replace(term, "...", "", 1))
		labels, err := parseLabels(term, rest)
		switch {
		case err != nil:
			return nil, nil, err
		case len(labels) != operands[i].Rank():
			return nil, nil, fmt.Errorf("operand %d has %d axes, not %d", i, operands[i].Rank(), len(labels))
		}
		factors, all, unnamed = append(factors, labelled{operands[i], labels}), append(all, labels...), max(unnamed, rest)
	}
	if !explicit {
		slices.Sort(all)
		return factors, slices.DeleteFunc(slices.Compact(slices.Clone(all)), func(l label) bool { return l > 0 && repeats(all, l) }), nil
	}
	if result, err = parseLabels(output, unnamed); err != nil {
		return nil, nil, err
	}
	for _, l := range result {
		if !slices.Contains(all, l) || repeats(result, l) {
			return nil, nil, fmt.Errorf("%v must occur in an operand, and only once in the result", l)
		}
	}
	return factors, result, nil
}

func parseLabels(term string, unnamed int) ([]label, error) {
	before, after, hasEllipsis := strings.Cut(term, "...")
	if strings.ContainsFunc(before+after, func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }) {
		return nil, errors.New(`a term is made of the letters a to z and A to Z, and at most one "..."`)
	}
	labels := []label(before)
	for n := unnamed; hasEllipsis && n > 0; n-- {
		labels = append(labels, label(-n))
	}
	return append(labels, []label(after)...), nil
}

// repeats reports whether l, which is among labels, is there more than once.
func repeats(labels []label, l label) bool {
	return slices.Contains(labels[slices.Index(labels, l)+1:], l)
}

// labelLengths returns the length of each label. An axis of length 1 stretches, unless it is part of a diagonal.
func labelLengths(factors []labelled) (map[label]ir.Dim, error) {
	lengths := map[label]ir.Dim{}
	for _, f := range factors {
		for axis, l := range f.labels {
			shape := f.node.shape()
			length, first := shape[axis], shape[slices.Index(f.labels, l)]
			switch known, seen := lengths[l]; {
			case length.Is(1) != first.Is(1):
				return nil, fmt.Errorf("the diagonal %v has the lengths %v and %v", l, first, length)
			case !seen || known.Is(1):
				lengths[l] = length
			case !length.Is(1) && !ir.MayEqual([]ir.Dim{known}, []ir.Dim{length}):
				return nil, fmt.Errorf("%v has the lengths %v and %v", l, known, length)
			}
		}
	}
	return lengths, nil
}

func shapeOf(labels []label, lengths map[label]ir.Dim) []ir.Dim {
	shape := make([]ir.Dim, len(labels))
	for axis, l := range labels {
		shape[axis] = lengths[l]
	}
	return shape
}

// fitted drops the axes that stretch, and has the run check the lengths of the others.
func (x labelled) fitted(lengths map[label]ir.Dim) labelled {
	var kept []label
	var shape []ir.Dim
	for axis, l := range x.labels {
		if length := x.node.shape()[axis]; !length.Is(1) || lengths[l].Is(1) {
			kept, shape = append(kept, l), append(shape, length)
		}
	}
	return labelled{x.node.reshape(shape).withShape(shapeOf(kept, lengths), x.node), kept}
}

// diagonal leaves one axis for each label.
func (x labelled) diagonal() labelled {
	first := slices.IndexFunc(x.labels, func(l label) bool { return repeats(x.labels, l) })
	if first < 0 || x.node.Err() != nil {
		return x
	}
	l := x.labels[first]
	second := first + 1 + slices.Index(x.labels[first+1:], l)
	others := slices.DeleteFunc(upTo(len(x.labels)), func(axis int) bool { return axis == first || axis == second })
	g, n := x.node.Graph(), x.node.Dim(first)
	merged := x.node.Transpose(append(others, first, second)...).reshape(append(x.node.lengths(others), n.Mul(n).record()))
	labels := slices.Concat(x.labels[:first], x.labels[first+1:second], x.labels[second+1:], []label{l})
	return labelled{merged.Take(g.Iota(n).Mul(g.DimValue(n.Add(1))), -1), labels}.diagonal()
}

// among returns those of labels that are in a set, and the others, each in their order.
func among(labels, set []label) (in, out []label) {
	for _, l := range labels {
		if slices.Contains(set, l) {
			in = append(in, l)
		} else {
			out = append(out, l)
		}
	}
	return in, out
}

func (x labelled) axesOf(labels []label) []int {
	axes := make([]int, len(labels))
	for i, l := range labels {
		axes[i] = slices.Index(x.labels, l)
	}
	return axes
}

// summedTo sums over the axes whose labels are not needed.
func (x labelled) summedTo(needed []label) labelled {
	kept, summed := among(x.labels, needed)
	if len(summed) == 0 {
		return x
	}
	return labelled{x.node.Sum(x.axesOf(summed)...), kept}
}

// arranged transposes x, so that its labels come in the given order.
func (x labelled) arranged(order ...[]label) *Node {
	return x.node.Transpose(x.axesOf(slices.Concat(order...))...)
}

// times multiplies x by y, and sums over the labels that they share and that are not needed, as one MatMul.
func (x labelled) times(y labelled, needed []label, lengths map[label]ir.Dim) labelled {
	x = x.summedTo(slices.Concat(needed, y.labels))
	shared, rows := among(x.labels, y.labels)
	_, columns := among(y.labels, shared)
	batch, depth := among(shared, needed)
	matrices := func(operand labelled, first, second []label) *Node {
		shape := append(shapeOf(batch, lengths), ir.Product(shapeOf(first, lengths)), ir.Product(shapeOf(second, lengths)))
		return operand.arranged(batch, first, second).reshape(shape)
	}
	multiply := (*Node).MatMul
	if len(depth) == 0 { // a column times a row, which fuses better as a broadcast
		multiply = (*Node).Mul
	}
	labels := slices.Concat(batch, rows, columns)
	return labelled{multiply(matrices(x, rows, depth), matrices(y, depth, columns)).reshape(shapeOf(labels, lengths)), labels}
}

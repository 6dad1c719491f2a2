package graph_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
)

// byDefinition adds up a product for every choice of a position for each letter. An operand's axis of length 1 stretches.
func byDefinition(terms []string, result string, shapes [][]int, values [][]float64) []float64 {
	lengths := map[rune]int{}
	for i, term := range terms {
		for axis, letter := range term {
			lengths[letter] = max(lengths[letter], shapes[i][axis])
		}
	}
	var resultShape []int
	for _, letter := range result {
		resultShape = append(resultShape, lengths[letter])
	}
	sums, at := make([]float64, count(resultShape)), map[rune]int{}
	offset := func(term string, shape []int) (offset int) {
		for axis, letter := range term {
			offset = offset*shape[axis] + at[letter]%shape[axis]
		}
		return offset
	}
	var visit func(letter rune)
	visit = func(letter rune) {
		if letter <= 'e' {
			for at[letter] = range max(lengths[letter], 1) {
				visit(letter + 1)
			}
			return
		}
		product := 1.0
		for i, term := range terms {
			product *= values[i][offset(term, shapes[i])]
		}
		sums[offset(result, resultShape)] += product
	}
	visit('a')
	return sums
}

func TestEinsumIsTheSumThatItSpells(t *testing.T) {
	for seed := range uint64(200) {
		d := newDraw(seed)
		lengths := []int{d.length(), d.length(), d.length(), d.length(), d.length()}
		terms, shapes := make([]string, 1+d.IntN(4)), [][]int{}
		for i := range terms {
			stretched, shape := d.IntN(10), []int{}
			for range d.IntN(5) {
				letter := d.IntN(5)
				if shape = append(shape, lengths[letter]); letter == stretched {
					shape[len(shape)-1] = 1
				}
				terms[i] += string(rune('a' + letter))
			}
			d.signed(shape...)
			shapes = append(shapes, shape)
		}
		var result string
		for _, letter := range d.Perm(5) {
			if name := string(rune('a' + letter)); d.IntN(2) == 0 && strings.Contains(strings.Join(terms, ""), name) {
				result += name
			}
		}
		spec := strings.Join(terms, ",") + "->" + result
		t.Run(fmt.Sprint(spec, shapes), func(t *testing.T) {
			near(t, floats(t, graph.Einsum(spec, d.inputs...), d.feeds...), byDefinition(terms, result, shapes, d.values), 1e-12)
		})
	}
}

func TestEinsumsShortForms(t *testing.T) {
	g := graph.New()
	m, v := g.Iota(6).Reshape(2, 3), g.Iota(3).Add(g.Int(1))
	prints(t, graph.Einsum("ij, j", m, v), "int64[2] [8 26]")
	prints(t, graph.Einsum("aB", m), "int64[3 2] [[0 3] [1 4] [2 5]]")
	prints(t, graph.Einsum("ii", g.Iota(4).Reshape(2, 2)), "int64[] 3")
	prints(t, graph.Einsum("i...", m), "int64[3 2] [[0 3] [1 4] [2 5]]")
	prints(t, graph.Einsum("...i,...i", m.Unsqueeze(1), m), "int64[2 2] [[5 14] [14 50]]")
	prints(t, graph.Einsum("i...->i", m), "int64[2] [3 12]")
	prints(t, graph.Einsum(",i->...i", g.Int(2), v), "int64[3] [2 4 6]")
	prints(t, graph.Einsum("ij,jk", g.Ones(f32, 2, 0), g.Ones(f32, 0, 1)), "float32[2 1] [[0] [0]]")
}

func TestEinsumContractsByMatMul(t *testing.T) {
	g := graph.New()
	q := g.Input("q", f32, "batch", "time", 4, 8)
	nodes := ir.Needed(graphir.Func(graph.Func{Outputs: []node{graph.Einsum("bqhd,bkhd->bhqk", q, q)}}))
	if slices.ContainsFunc(nodes, func(n *ir.Node) bool { return n.Op == ir.Mul || n.Op == ir.Sum }) {
		t.Errorf("it is spelled out:\n%v", g)
	}
}

func FuzzEinsum(f *testing.F) {
	for _, spec := range []string{"ij,jk->ik", "...ii,...->...", "a...,..b", "é,->->", "ij...,...ji"} {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		g := graph.New()
		if y := graph.Einsum(spec, g.Ones(f32, 2, 2), g.Ones(f32, 2, 1)); y.Err() != nil {
			fails(t, y.Err(), graph.ErrShape, "Einsum")
		} else {
			eval(t, y)
		}
	})
}

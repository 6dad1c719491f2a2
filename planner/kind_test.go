package planner_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels"
)

// gappy returns an operand whose axes cannot merge, because each has a slice cut off.
func gappy(s *sketch, dims ...int) *graph.Node {
	padded := make([]int, len(dims))
	for axis, length := range dims {
		padded[axis] = length + 1
	}
	x := s.floats(padded...)
	for axis, length := range dims {
		x = x.Slice(axis, 0, length)
	}
	return x
}

// checkered returns a product of operands that are broadcast along alternate axes.
func checkered(s *sketch, dims ...int) *graph.Node {
	var shapes [2][]int
	for axis, length := range dims {
		shapes[axis%2], shapes[1-axis%2] = append(shapes[axis%2], length), append(shapes[1-axis%2], 1)
	}
	return s.floats(shapes[0]...).Mul(s.floats(shapes[1]...))
}

// The cases are small enough to be one chunk, and long enough that no loop is unrolled away.
var kinds = []struct {
	kind    loop.Kind
	vectors loop.Vectors
	build   func(s *sketch) *graph.Node
	depth   int    // of the emitted loops
	avx2    string // in the innermost loop of the AVX2 code
	never   string // nor this
}{
	{loop.EWS1, loop.Along, func(s *sketch) *graph.Node { return s.floats(8, 64).Add(s.floats(8, 64)) }, 1, "vaddps ymm", "insr|broadcast"},
	{loop.EWS1, loop.Along, func(s *sketch) *graph.Node { return s.floats(4, 256).Sum(1) }, 2, "vaddps ymm", "insr|broadcast"},
	{loop.EWSNonZero, loop.Along, func(s *sketch) *graph.Node { return s.floats(1536).Step(0, 3).Neg() }, 1, "vpinsrd", "broadcast"},
	{loop.Rank1, loop.Along, func(s *sketch) *graph.Node { return s.floats(512).Step(0, -1).Neg() }, 1, "vperm", "insr"},
	{loop.BroadcastScalarX, loop.Along, func(s *sketch) *graph.Node { return s.floats().Sub(s.floats(512)) }, 1, "vsubps", "broadcast"},
	{loop.BroadcastScalarY, loop.Along, func(s *sketch) *graph.Node { return s.floats(512).Sub(s.floats()) }, 1, "vsubps", "broadcast"},
	{loop.Rank2, loop.Along, func(s *sketch) *graph.Node { return gappy(s, 2, 128).Neg() }, 2, "xor", "insr"},
	{loop.Rank3, loop.Along, func(s *sketch) *graph.Node { return gappy(s, 2, 2, 128).Neg() }, 3, "xor", "insr"},
	{loop.Rank4, loop.Along, func(s *sketch) *graph.Node { return gappy(s, 2, 2, 2, 128).Neg() }, 4, "xor", "insr"},
	{loop.Rank5, loop.Along, func(s *sketch) *graph.Node { return gappy(s, 2, 2, 2, 2, 128).Neg() }, 5, "xor", "insr"},
	{loop.Broadcast2D, loop.Along, func(s *sketch) *graph.Node { return checkered(s, 2, 128) }, 2, "vmulps", "broadcast"},
	{loop.Broadcast3D, loop.Along, func(s *sketch) *graph.Node { return checkered(s, 2, 2, 128) }, 3, "vmulps", "broadcast"},
	{loop.Broadcast4D, loop.Along, func(s *sketch) *graph.Node { return checkered(s, 2, 2, 2, 128) }, 4, "vmulps", "broadcast"},
	{loop.Broadcast5D, loop.Along, func(s *sketch) *graph.Node { return checkered(s, 2, 2, 2, 2, 128) }, 5, "vmulps", "broadcast"},
	{loop.SmallArr2DX, loop.Across, func(s *sketch) *graph.Node { return s.floats(20, 16).ArgMax(0) }, 1, "vcmp", "insr|vperm"},
	{loop.Common, loop.Along, func(s *sketch) *graph.Node { return checkered(s, 2, 2, 2, 2, 2, 128) }, 6, "vmulps", "broadcast"},
	{loop.Common, loop.Along, func(s *sketch) *graph.Node { return s.floats(100).Take(s.indices(128), 0) }, 1, "cmov", "broadcast"},
	{loop.Rank2, loop.Tiles, func(s *sketch) *graph.Node { return s.floats(128, 32).Transpose().Neg() }, 2, "unpck", "vpinsrd"},
	{loop.EWS1, loop.Across, func(s *sketch) *graph.Node { return s.floats(128, 10).ArgMax(1) }, 1, "unpck", "vpinsrd"},
	{loop.MatMul, loop.Across, func(s *sketch) *graph.Node { return s.floats(12, 32).MatMul(s.floats(32, 16)) }, -1, "vfmadd", "rsp|rbp"},
}

// innermost returns the depth of a listing's loops, and the lines of the first that lies that deep.
func innermost(listing string) (depth int, body string) {
	lines := strings.Split(listing, "\n")
	indent := func(line string) int { return (len(line) - len(strings.TrimLeft(line, " "))) / 2 }
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "loop") && indent(line) >= depth {
			depth, body = indent(line)+1, ""
			for _, inside := range lines[i+1:] {
				if indent(inside) < depth {
					break
				}
				body += inside + "\n"
			}
		}
	}
	return depth, body
}

func TestEachKindRunsItsOwnLoop(t *testing.T) {
	reached := map[loop.Kind]bool{}
	for _, c := range kinds {
		reached[c.kind] = true
		t.Run(c.kind.String()+"/"+c.vectors.String(), func(t *testing.T) {
			s := newSketch()
			p, text := s.plan(t, c.build(s))
			step := p.Steps[len(p.Steps)-1]
			if k := step.Kernels[0]; k.Kind != c.kind || k.Vectors != c.vectors {
				t.Fatalf("got %v with vectors %v\n%v", k.Kind, k.Vectors, text)
			}
			for _, emitter := range kernels.Emitters() {
				if emitter == cpujob.Portable {
					continue
				}
				listing := emitted(step, emitter)
				depth, body := innermost(listing)
				if c.depth >= 0 && depth != c.depth {
					t.Errorf("%s: loops are %d deep, want %d\n%s", emitter, depth, c.depth, listing)
				}
				if emitter == "avx2" && (!regexp.MustCompile(c.avx2).MatchString(body) || regexp.MustCompile(c.never).MatchString(body)) {
					t.Errorf("want %q and no %q in\n%s", c.avx2, c.never, body)
				}
			}
		})
	}
	for kind := range loop.Common + 1 {
		if !reached[kind] {
			t.Errorf("no case reaches %v", kind)
		}
	}
}

func emitted(step *plan.Step, emitter cpujob.Emitter) string {
	job := kernels.CPU(step, emitter, cpujob.HostTuning())
	defer job.Free()
	return job.Placement.Source()
}

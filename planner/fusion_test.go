package planner_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/tensor"
)

func nodes(n ...*graph.Node) []*graph.Node { return n }

const mebibyte = 1 << 20

var pinned = []struct {
	name         string
	build        func(s *sketch) []*graph.Node
	steps, arena int
}{
	{"chain through views and casts", func(s *sketch) []*graph.Node {
		x := s.typed(tensor.Uint8, 512, 1024).Cast(tensor.Float32).Div(s.Scalar(255))
		return nodes(x.Transpose().Sub(s.floats(512)).Slice(0, 1, 1001).Tanh().Reshape(-1).Cast(tensor.Float64))
	}, 1, 0},
	{"views that merge into one with other axes than the last of them", func(s *sketch) []*graph.Node {
		return nodes(s.floats(2, 5, 2, 5, 5, 2).Transpose().Reshape(50, 5, 4).Step(0, -1))
	}, 1, 0},
	{"a sort needs no positions", func(s *sketch) []*graph.Node { return nodes(s.floats(100, 1000).Sort(1)) }, 1, 0},
	{"a sort whose positions are wanted gathers by them", func(s *sketch) []*graph.Node {
		return nodes(s.floats(100, 1000).TopK(1000, 1))
	}, 2, 0},
	{"producer into an index reduction", func(s *sketch) []*graph.Node {
		return nodes(s.floats(1024, 1024).Mul(s.floats(1024)).ArgAbsMax(1))
	}, 1, 0},
	{"nearest centroid", func(s *sketch) []*graph.Node {
		return nodes(s.floats(20000, 32).Unsqueeze(1).Sub(s.floats(64, 32)).Square().Sum(2).ArgMin(1))
	}, 1, 0},
	{"nearest centroid and its distance", func(s *sketch) []*graph.Node {
		distance := s.floats(20000, 32).Unsqueeze(1).Sub(s.floats(64, 32)).Square().Sum(2)
		return nodes(distance.ArgMin(1), distance.Min(1))
	}, 1, 0},
	{"nearest centroid by a product", func(s *sketch) []*graph.Node {
		x, c := s.floats(20000, 32), s.floats(64, 32)
		return nodes(c.Square().Sum(1).Sub(x.MatMul(c.Transpose()).Mul(s.Scalar(2))).ArgMin(1))
	}, 3, 8448},
	{"nearest neighbour in a set that no cache holds", func(s *sketch) []*graph.Node {
		x := s.floats(65536, 512)
		return nodes(x.Unsqueeze(1).Sub(x).Square().Sum(2).ArgMin(1), x.MatMul(x.Transpose()).ArgMax(1))
	}, 2, 0},
	{"softmax", func(s *sketch) []*graph.Node { return nodes(s.floats(4096, 1000).Softmax(1)) }, 1, 0},
	{"layer norm of a residual sum", func(s *sketch) []*graph.Node {
		return nodes(s.floats(4096, 768).Add(s.floats(4096, 768).Relu()).LayerNorm(1e-5, 1))
	}, 1, 0},
	{"softmax spelled out", func(s *sketch) []*graph.Node {
		x := s.floats(8, 512, 1000)
		e := x.Sub(x.Max(2).Unsqueeze(2)).Exp()
		return nodes(e.Div(e.Sum(2).Unsqueeze(2)))
	}, 1, 0},
	{"layer norm spelled out", func(s *sketch) []*graph.Node {
		x := s.floats(4096, 1024)
		centred := x.Sub(x.Mean(1).Unsqueeze(1))
		deviation := centred.Square().Mean(1).Add(s.Scalar(1e-5)).Sqrt()
		return nodes(centred.Div(deviation.Unsqueeze(1)).Mul(s.floats(1024)).Add(s.floats(1024)))
	}, 1, 0},
	{"take into its user, after a check", func(s *sketch) []*graph.Node {
		return nodes(s.floats(60000, 784).Take(s.indices(128), 0).Mul(s.Scalar(2)).Sum(1))
	}, 2, 0},
	{"shuffles under one order, after a check", func(s *sketch) []*graph.Node {
		order := s.indices(60000)
		return nodes(s.floats(60000, 784).Shuffle(order), s.indices(60000).Shuffle(order))
	}, 2, 0},
	{"shuffle of rows in F order, after a check and a transposition", func(s *sketch) []*graph.Node {
		return nodes(s.floats(64, 16384).Transpose().Shuffle(s.indices(16384)))
	}, 3, 4 * mebibyte},
	{"product with an epilogue", func(s *sketch) []*graph.Node {
		return nodes(s.floats(784, 128).Transpose().MatMul(s.floats(784, 256)).Add(s.floats(256)).Relu())
	}, 1, 0},
	{"product whose depth merges transposed heads", func(s *sketch) []*graph.Node {
		return nodes(s.floats(4, 1024, 64).Transpose(1, 0, 2).Reshape(1024, 256).MatMul(s.floats(256, 256)))
	}, 2, mebibyte},
	{"several outputs", func(s *sketch) []*graph.Node {
		x := s.floats(1024, 1024)
		e := x.Exp()
		return nodes(e, e.Add(x), x.Neg())
	}, 1, 0},
	{"a dear operand is not recomputed for each row", func(s *sketch) []*graph.Node {
		return nodes(s.floats(1024, 1024).Add(s.floats(1024).Exp()))
	}, 2, 4096},
	{"a long TAD is split", func(s *sketch) []*graph.Node { return nodes(s.floats(4096, 4096).ArgMax()) }, 2, 1024 * (4 + 8)},
	{"a producer joins both the blocks and the tail of a long TAD", func(s *sketch) []*graph.Node {
		return nodes(s.floats(4093, 4093).Mul(s.floats(4093, 4093)).Exp().Max())
	}, 3, 4096 + 256},
	{"the blocks of a TAD with a tail are read once for values and positions", func(s *sketch) []*graph.Node {
		return nodes(s.floats(4093, 4093).ArgAbsMax())
	}, 3, 1024*(4+8) + 2*256},
	{"nearest centroid stays whole under OneHot", func(s *sketch) []*graph.Node {
		nearest := s.floats(20000, 32).Unsqueeze(1).Sub(s.floats(64, 32)).Square().Sum(2).ArgMin(1)
		return nodes(nearest.OneHot(tensor.Float32, 64))
	}, 2, 20000 * 8},
	{"operands that lie different ways are summed by rows, in tiles", func(s *sketch) []*graph.Node {
		return nodes(s.floats(4096, 1024).Mul(s.floats(1024, 4096).Transpose()).Sum())
	}, 2, 4096 * 8},
	{"layers take turns in two buffers", func(s *sketch) []*graph.Node {
		x, w := s.floats(512, 512), s.floats(512, 512)
		for range 10 {
			x = x.MatMul(w).Tanh()
		}
		return nodes(x)
	}, 10, 2 * mebibyte},
	{"a step overwrites an operand that it alone still reads", func(s *sketch) []*graph.Node {
		x, w := s.floats(512, 512), s.floats(512, 512)
		return nodes(x.MatMul(w).Softmax(1).MatMul(w))
	}, 3, mebibyte},
	{"a mask on an operand is the product's prologue", func(s *sketch) []*graph.Node {
		return nodes(s.typed(tensor.Bool, 2048, 1).Where(s.floats(2048, 512), s.Int(0)).MatMul(s.floats(512, 512)))
	}, 1, 0},
	{"each product of a sum takes the rest as its epilogue", func(s *sketch) []*graph.Node {
		y := s.floats(512, 512)
		for range 5 {
			y = y.Add(s.floats(512, 64).MatMul(s.floats(64, 512)).Tanh())
		}
		return nodes(y)
	}, 5, mebibyte},
	{"a product reads the parts of a Concat", func(s *sketch) []*graph.Node {
		keys := graph.Concat(1, s.floats(12, 1023, 64), s.floats(12, 1, 64))
		return nodes(s.floats(12, 1, 64).MatMul(keys.Transpose(0, 2, 1)))
	}, 1, 0},
	{"a chain of scatters works on one buffer, after its checks", func(s *sketch) []*graph.Node {
		x := s.floats(4096, 64).Exp()
		for range 3 {
			x = x.ScatterAdd(s.indices(8), s.floats(8, 64), 0)
		}
		return nodes(x)
	}, 7, 0},
	{"a convolution writes between the next one's pads, where a residual finds it", func(s *sketch) []*graph.Node {
		conv := func(x *graph.Node, taps int) *graph.Node {
			kernel := s.Const(tensor.Of(make([]float32, 16*16*taps*taps), 16, 16, taps, taps))
			return x.Conv(kernel, &graph.ConvOptions{Same: true})
		}
		x := conv(s.floats(1, 30, 30, 16).Transpose(0, 3, 1, 2), 1).Relu()
		return nodes(conv(x, 5).Add(x).Transpose(0, 2, 3, 1))
	}, 2, 34 * 34 * 16 * 4},
	{"an update in place", func(s *sketch) []*graph.Node {
		w, velocity, gradient := s.variable("w", 512, 512), s.variable("velocity", 512, 512), s.floats(512, 512)
		next := velocity.Mul(s.Scalar(0.9)).Add(gradient)
		s.update(velocity, next)
		s.update(w, w.Sub(next))
		return nil
	}, 1, 0},
	{"an update from its own transpose goes through a copy", func(s *sketch) []*graph.Node {
		w := s.variable("w", 512, 512)
		s.update(w, w.Add(w.Transpose()))
		return nil
	}, 2, mebibyte},
	{"rows are added to a table in place, after a check", func(s *sketch) []*graph.Node {
		table := s.variable("table", 1<<20, 256)
		s.update(table, table.ScatterAdd(s.indices(128), s.floats(128, 256), 0))
		return nil
	}, 2, 0},
	{"a table of 1 GiB is shuffled in place", func(s *sketch) []*graph.Node {
		table := s.variable("table", 1<<20, 256)
		s.update(table, table.Shuffle(s.indices(1<<20)))
		return nil
	}, 2, 0},
}

func TestStepsAndPeakBytes(t *testing.T) {
	for _, c := range pinned {
		t.Run(c.name, func(t *testing.T) {
			s := newSketch()
			if p, text := s.plan(t, c.build(s)...); len(p.Steps) != c.steps || p.ArenaBytes != c.arena {
				t.Errorf("got %d steps and %d bytes, want %d and %d\n%v", len(p.Steps), p.ArenaBytes, c.steps, c.arena, text)
			}
		})
	}
}

func TestPlansForAGPUKeepTheRules(t *testing.T) {
	for _, c := range pinned {
		t.Run(c.name, func(t *testing.T) {
			s := newSketch()
			s.request.Target = plan.GPU()
			s.plan(t, c.build(s)...)
		})
	}
}

func count(p *plan.Plan, matches func(*loop.Value) bool) (n int) {
	for _, s := range p.Steps {
		for _, k := range s.Kernels {
			for _, v := range k.Values {
				if matches(v) {
					n++
				}
			}
		}
	}
	return n
}

func applies(op ir.Op) func(*loop.Value) bool {
	return func(v *loop.Value) bool { return v.Form == loop.Apply && v.Op == op }
}

func TestEqualSubexpressionsMergeAndDeadOnesGo(t *testing.T) {
	s := newSketch()
	x, y := s.floats(100), s.floats(100)
	x.Log()
	p, text := s.plan(t, x.Exp().Add(x.Exp()).Add(y.Exp()))
	if count(p, applies(ir.Exp)) != 2 || count(p, applies(ir.Log)) != 0 {
		t.Errorf("want an Exp for each input, and no Log:\n%v", text)
	}
}

func TestLookAlikeVariablesStayApart(t *testing.T) {
	s := newSketch()
	if p, text := s.plan(t, s.variable("u", 8).Exp().Add(s.variable("v", 8).Exp())); count(p, applies(ir.Exp)) != 2 {
		t.Errorf("want an Exp for each variable:\n%v", text)
	}
}

func TestConstantsFold(t *testing.T) {
	s := newSketch()
	scale := s.Const(tensor.Of([]float32{1, 2, 3})).Exp()
	p, text := s.plan(t, s.floats(1000, 3).Mul(scale))
	if count(p, applies(ir.Exp)) != 0 || p.Setup == nil || count(p.Setup, applies(ir.Exp)) != 1 {
		t.Errorf("want the Exp in the setup alone:\n%v", text)
	}
}

func TestIndependentBranchesDoNotWaitForEachOthersMemory(t *testing.T) {
	s := newSketch()
	branch := func() *graph.Node { return s.floats(64, 64).MatMul(s.floats(64, 64)).MatMul(s.floats(64, 64)) }
	p, text := s.plan(t, branch(), branch())
	if roots := slices.DeleteFunc(slices.Clone(p.Steps), func(s *plan.Step) bool { return len(s.After) > 0 }); len(roots) != 2 {
		t.Errorf("want two steps that wait for nothing:\n%v", text)
	}
}

func TestALongChainPlansWithoutRecursion(t *testing.T) {
	s := newSketch()
	x, y := s.floats(64), s.floats(64)
	for range 50_000 {
		x = x.Mul(y).Add(y)
	}
	if p, _ := s.plan(t, x); len(p.Steps) > 300 || p.ArenaBytes > plan.Alignment {
		t.Errorf("got %d steps and %d bytes", len(p.Steps), p.ArenaBytes)
	}
}

func TestAProductWithTooManyTermsIsRefused(t *testing.T) {
	s := newSketch()
	side := 1 << (11 + 11*(^uint(0)>>63)) // whose cube overflows an int
	square := s.floats(1, 1).BroadcastTo(side, side)
	s.request.Func.Outputs = []*ir.Node{graphir.Node(square.MatMul(square))}
	if _, err := planner.Make(t.Context(), &s.request); !errors.Is(err, graph.ErrShape) {
		t.Errorf("got %v, want a shape error", err)
	}
}

func TestPaddingThatOverflowsIsRefused(t *testing.T) {
	far := 1 << (8 + 10*(^uint(0)>>63)) // so that the result's size fits an int, and the padded operand's does not
	for _, dilation := range []int{far - 1, far, far + 1} {
		s := newSketch()
		o := &graph.ConvOptions{Dilations: []int{dilation, dilation, dilation}, Pads: []int{dilation, dilation, dilation}}
		y := s.floats(1, 1024, 4, 4, 4).ConvTranspose(s.floats(1024, 1, 3, 3, 3), o)
		if y.Err() != nil {
			t.Fatal(y.Err())
		}
		s.request.Func.Outputs = []*ir.Node{graphir.Node(y)}
		if _, err := planner.Make(t.Context(), &s.request); !errors.Is(err, graph.ErrShape) {
			t.Errorf("dilation %d: got %v, want a shape error", dilation, err)
		}
	}
}

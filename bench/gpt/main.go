// Gpt times a training step of a small GPT, with attention spelled out. twin.py is PyTorch's side, and takes
// the same flags.
//
//	go run ./bench/gpt [-cuda] [-bf16] [-plan]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tadpole/tadpole/backends/cuda"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

var (
	layers = flag.Int("layers", 4, "transformer blocks")
	width  = flag.Int("width", 128, "features of each token")
	heads  = flag.Int("heads", 4, "attention heads, which divide the width")
	length = flag.Int("length", 128, "tokens in a sequence")
	batch  = flag.Int("batch", 12, "sequences in a step")
	vocab  = flag.Int("vocab", 512, "different tokens")
	steps  = flag.Int("steps", 20, "steps to run, of which the first two are not in the median")
	onGPU  = flag.Bool("cuda", false, "run on the GPU")
	half   = flag.Bool("bf16", false, "matrix products take bfloat16 operands")
	show   = flag.Bool("plan", false, "print the plan, with the times of one step")
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func product(a, b *graph.Node) *graph.Node {
	if *half {
		return a.Cast(tensor.BFloat16).MatMul(b.Cast(tensor.BFloat16)).Cast(tensor.Float32)
	}
	return a.MatMul(b)
}

func model(g *graph.Graph, tokens *graph.Node) *graph.Node {
	b, t, d, h := *batch, *length, *width, *heads
	weight := func(name string, dims ...any) *graph.Node {
		return g.Var(name, g.Key(1).Split(name).Normal(tensor.Float32, dims...).Mul(g.Scalar(0.02)))
	}
	linear := func(name string, x *graph.Node, in, out int) *graph.Node {
		return product(x, weight(name+"/w", in, out)).Add(g.Var(name+"/b", g.Zeros(tensor.Float32, out)))
	}
	norm := func(name string, x *graph.Node) *graph.Node {
		return x.LayerNorm(1e-5, -1).Mul(g.Var(name+"/g", g.Ones(tensor.Float32, d))).Add(g.Var(name+"/b", g.Zeros(tensor.Float32, d)))
	}
	causal := g.Iota(t).Unsqueeze(0).LessEqual(g.Iota(t).Unsqueeze(1))
	table := weight("table", *vocab, d)
	x := table.Take(tokens, 0).Add(weight("places", t, d))
	for i := range *layers {
		name := fmt.Sprint("block", i)
		qkv := linear(name+"/qkv", norm(name+"/n1", x), d, 3*d)
		part := func(i int) *graph.Node { return qkv.Slice(2, i*d, (i+1)*d).Reshape(b, t, h, d/h).Transpose(0, 2, 1, 3) }
		scores := product(part(0), part(1).Transpose(0, 1, 3, 2)).Mul(g.Scalar(1 / math.Sqrt(float64(d/h))))
		mixed := product(causal.Where(scores, g.Scalar(math.Inf(-1))).Softmax(-1), part(2))
		x = x.Add(linear(name+"/out", mixed.Transpose(0, 2, 1, 3).Reshape(b, t, d), d, d))
		x = x.Add(linear(name+"/down", linear(name+"/up", norm(name+"/n2", x), d, 4*d).GeluTanh(), 4*d, d))
	}
	return product(norm("last", x), table.Transpose())
}

func main() {
	flag.Parse()
	if *steps < 3 || *heads < 1 {
		log.Fatal("-steps must be at least 3, and -heads at least 1")
	}
	g := graph.New()
	tokens := g.Input("tokens", tensor.Int64, *batch, *length)
	next := g.Input("next", tensor.Int64, *batch, *length)
	loss := model(g, tokens).CrossEntropy(next).Mean()
	parameters := g.Vars()
	updates := optim.AdamW{Rate: g.Scalar(1e-3)}.Updates(parameters, graph.Grad(loss, parameters...))

	var o scheduler.Options
	if *onGPU {
		var err error
		o.Device, err = cuda.Open(nil)
		must(err)
	}
	rt := scheduler.New(g, &o)
	program, err := rt.Compile(graph.Func{Outputs: []*graph.Node{loss}, Updates: updates})
	must(err)

	random := rand.New(rand.NewPCG(1, 2))
	draw := func() *tensor.Tensor {
		data := make([]int64, *batch**length)
		for i := range data {
			data[i] = random.Int64N(int64(*vocab))
		}
		return tensor.Of(data, *batch, *length)
	}
	var out tensor.Tensor
	args := []graph.Arg{tokens.From(draw()), next.From(draw()), loss.Into(&out)}
	var times []float64
	var losses []float32
	for range *steps {
		start := time.Now()
		must(program.Run(context.Background(), args...))
		times = append(times, time.Since(start).Seconds()*1e3)
		values, err := tensor.Data[float32](&out)
		must(err)
		losses = append(losses, values[0])
	}
	if *show {
		plan, err := program.Profile(context.Background(), args...)
		must(err)
		fmt.Println(plan)
	}
	must(rt.Close())
	if !(losses[len(losses)-1] < losses[0]) {
		log.Fatal("the loss did not fall: ", losses)
	}
	warm := slices.Sorted(slices.Values(times[2:]))
	fmt.Printf("tadpole first_ms %.0f loss %.5f %.5f step_ms %.3f\n", times[0], losses[0], losses[len(losses)-1], warm[len(warm)/2])
}

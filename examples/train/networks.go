package main

import (
	"math"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// A network turns images, one in each row, into the logits of their classes.
type network func(images *graph.Node) *graph.Node

// An architecture adds a network's variables to a graph, and learns best at about its rate.
type architecture struct {
	build func(g *graph.Graph, key graph.Key, t *task) network
	rate  float64
}

var architectures = map[string]architecture{"mlp": {mlp, 5e-3}, "cnn": {cnn, 3e-3}}

func mlp(g *graph.Graph, key graph.Key, t *task) network {
	hidden := dense(g, key, "hidden", t.train.height*t.train.width, t.hidden)
	output := dense(g, key, "output", t.hidden, classes)
	return func(x *graph.Node) *graph.Node { return output(hidden(x).Relu()) }
}

func cnn(g *graph.Graph, key graph.Key, t *task) network {
	height, width := t.train.height, t.train.width
	features := 64 * (height / 4) * (width / 4)
	first := convolution(g, key, "first", 1, 32)
	second := convolution(g, key, "second", 32, 64)
	hidden := dense(g, key, "hidden", features, 128)
	output := dense(g, key, "output", 128, classes)
	return func(x *graph.Node) *graph.Node {
		x = x.Reshape(x.Dim(0), 1, height, width)
		x = first(x).MaxPool([]int{2, 2}, nil).Relu()
		x = second(x).MaxPool([]int{2, 2}, nil).Relu()
		return output(hidden(x.Reshape(x.Dim(0), features)).Relu())
	}
}

func dense(g *graph.Graph, key graph.Key, name string, in, out int) network {
	weights, biases := parameter(g, key, name+"/weights", in, in, out), parameter(g, key, name+"/biases", in, out)
	return func(x *graph.Node) *graph.Node { return x.MatMul(weights).Add(biases) }
}

// convolution has a kernel of 3x3, and keeps the image's size.
func convolution(g *graph.Graph, key graph.Key, name string, in, out int) network {
	kernel, biases := parameter(g, key, name+"/kernel", in*3*3, out, in, 3, 3), parameter(g, key, name+"/biases", in*3*3, out)
	return func(x *graph.Node) *graph.Node {
		y := x.Conv(kernel, &graph.ConvOptions{Same: true})
		return y.Add(biases.Along(y, 1))
	}
}

// parameter starts as those of PyTorch's layers do, with values that are uniform within 1/sqrt(fanIn) of 0.
func parameter(g *graph.Graph, key graph.Key, name string, fanIn int, dims ...any) *graph.Node {
	centred := key.Split(name).Uniform(tensor.Float32, dims...).Sub(g.Scalar(0.5))
	return g.Var(name, centred.Mul(g.Scalar(2/math.Sqrt(float64(fanIn)))))
}

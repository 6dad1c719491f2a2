package main

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/nn"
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
	hidden := nn.NewLinear(g, key, "hidden", t.train.height*t.train.width, t.hidden, nil)
	output := nn.NewLinear(g, key, "output", t.hidden, classes, nil)
	return func(x *graph.Node) *graph.Node { return output.Apply(hidden.Apply(x).Relu()) }
}

func cnn(g *graph.Graph, key graph.Key, t *task) network {
	height, width, same := t.train.height, t.train.width, &nn.ConvOptions{Same: true}
	first := nn.NewConv(g, key, "first", 1, 32, []int{3, 3}, same)
	second := nn.NewConv(g, key, "second", 32, 64, []int{3, 3}, same)
	hidden := nn.NewLinear(g, key, "hidden", 64*(height/4)*(width/4), 128, nil)
	output := nn.NewLinear(g, key, "output", 128, classes, nil)
	return func(x *graph.Node) *graph.Node {
		x = first.Apply(x.Reshape(x.Dim(0), 1, height, width)).MaxPool([]int{2, 2}, nil).Relu()
		x = second.Apply(x).MaxPool([]int{2, 2}, nil).Relu()
		return output.Apply(hidden.Apply(x.Reshape(x.Dim(0), -1)).Relu())
	}
}

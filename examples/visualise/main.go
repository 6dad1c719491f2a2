// Visualise profiles one training step of a multilayer perceptron, prints its plan and writes it as a web page:
//
//	go run ./examples/visualise -out plan.html
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/planviz"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

const (
	batch    = 256
	features = 784
	hidden   = 256
	classes  = 10
	// warmUps lets the caches fill and the workers start before the step that is timed.
	warmUps = 20
)

func main() {
	log.SetFlags(0)
	page := flag.String("out", "plan.html", "write the page to this `file`")
	trace := flag.String("trace", "", "also write a Chrome trace, for Perfetto, to this `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; name the page with -out", flag.Arg(0))
	}
	if err := run(os.Stdout, *page, *trace); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, page, trace string) error {
	plan, err := profileTrainingStep(context.Background())
	if err != nil {
		return err
	}
	fmt.Fprint(out, plan)
	if err := save(out, page, plan, planviz.WriteHTML); err != nil || trace == "" {
		return err
	}
	return save(out, trace, plan, planviz.WriteTrace)
}

func profileTrainingStep(ctx context.Context) (*planner.Plan, error) {
	g := graph.New()
	images := g.Input("images", tensor.Float32, "batch", features)
	labels := g.Input("labels", tensor.Int64, "batch")

	// The page groups steps by layer or scope, and their gradients under "grad".
	first, second := nn.NewLinear(g, g.Key(1), "hidden", features, hidden, nil), nn.NewLinear(g, g.Key(1), "output", hidden, classes, nil)
	var h, loss *graph.Node
	g.Scope("hidden", func() { h = first.Apply(images).Relu() })
	logits := second.Apply(h)
	g.Scope("loss", func() { loss = logits.CrossEntropy(labels).Mean().Named("mean") })
	weights := g.Vars()
	updates := optim.Adam{Rate: g.Scalar(1e-3)}.Updates(weights, graph.Grad(loss, weights...))

	rt := scheduler.New(g, nil)
	defer rt.Close() //nolint:errcheck // the plan is complete by then
	step, err := rt.Compile(graph.Func{Outputs: []*graph.Node{loss}, Updates: updates})
	if err != nil {
		return nil, err
	}
	pixels, digits := randomBatch()
	args := []graph.Arg{images.From(pixels), labels.From(digits), loss.Into(new(tensor.Tensor))}
	for range warmUps {
		if err := step.Run(ctx, args...); err != nil {
			return nil, err
		}
	}
	return step.Profile(ctx, args...)
}

func randomBatch() (images, labels *tensor.Tensor) {
	random := rand.New(rand.NewPCG(1, 2))
	pixels, digits := make([]float32, batch*features), make([]int64, batch)
	for i := range pixels {
		pixels[i] = random.Float32()
	}
	for i := range digits {
		digits[i] = random.Int64N(classes)
	}
	return tensor.Of(pixels, batch, features), tensor.Of(digits)
}

func save(out io.Writer, path string, plan *planner.Plan, write func(io.Writer, *planner.Plan) error) error {
	var document bytes.Buffer
	if err := write(&document, plan); err != nil {
		return err
	}
	if err := os.WriteFile(path, document.Bytes(), 0o666); err != nil {
		return err
	}
	fmt.Fprintln(out, "wrote", path)
	return nil
}

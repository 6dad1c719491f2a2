// Gpt trains a small transformer on the characters of Newton's Opticks, and then writes text through a cache.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"github.com/tadpole/tadpole/examples/internal/devices"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/nn"
	"github.com/tadpole/tadpole/optim"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

//go:embed opticks.txt
var opticks string

type options struct {
	device, file, prompt          string
	layers, width, heads, context int
	steps, batch, characters      int
	temperature                   float64
}

func (o *options) bind(flags *flag.FlagSet) {
	flags.StringVar(&o.device, "device", "cpu", devices.Usage)
	flags.StringVar(&o.file, "text", "", "a UTF-8 file to learn, in place of Opticks")
	flags.StringVar(&o.prompt, "prompt", "The Light of the Sun", "how the written text starts")
	flags.IntVar(&o.layers, "layers", 3, "transformer blocks")
	flags.IntVar(&o.width, "width", 128, "the length of a character's vector")
	flags.IntVar(&o.heads, "heads", 4, "attention heads")
	flags.IntVar(&o.context, "context", 64, "the most characters that the model sees at once")
	flags.IntVar(&o.steps, "steps", 2400, "training steps")
	flags.IntVar(&o.batch, "batch", 16, "passages in each step")
	flags.IntVar(&o.characters, "characters", 1000, "how much to write")
	flags.Float64Var(&o.temperature, "temperature", 0.7, "higher is more varied")
}

func main() {
	var o options
	o.bind(flag.CommandLine)
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background(), o, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options, out io.Writer) (err error) {
	if min(o.layers, o.steps, o.batch, o.characters, o.context-1) < 1 || !(o.temperature > 0) {
		return errors.New("the counts and the temperature must be above 0, and the context above 1")
	}
	text := opticks
	if o.file != "" {
		data, err := os.ReadFile(o.file)
		if err != nil {
			return err
		}
		text = string(data)
	}
	letters := alphabet(slices.Compact(slices.Sorted(slices.Values([]rune(text)))))
	tokens, _ := letters.encode(text)
	prompt, err := letters.encode(o.prompt)
	switch {
	case err != nil:
		return fmt.Errorf("the prompt: %w", err)
	case len(prompt) == 0:
		return errors.New("the prompt is empty")
	case len(tokens)/heldOut <= o.context:
		return fmt.Errorf("the text has %d characters, and needs %d times the context", len(tokens), heldOut)
	}
	device, err := devices.Open(o.device)
	if err != nil {
		return err
	}

	g := graph.New()
	m := newModel(g, g.Key(1), len(letters), o)
	rt := scheduler.New(g, &scheduler.Options{Device: device})
	defer func() { err = errors.Join(err, rt.Close()) }()
	if err := train(ctx, rt, m, g.Const(tensor.Of(tokens)), o, out); err != nil {
		return err
	}
	return write(ctx, rt, m, letters, prompt, o, out)
}

// An alphabet holds a text's distinct characters in order. A token is a position in it.
type alphabet []rune

func (a alphabet) encode(text string) (tokens []int64, err error) {
	for _, r := range text {
		token, known := slices.BinarySearch(a, r)
		if !known {
			return nil, fmt.Errorf("the text has no %q", r)
		}
		tokens = append(tokens, int64(token))
	}
	return tokens, nil
}

// One part in heldOut of the text, at its end, is kept for measuring the model.
const heldOut = 10

// lossOn returns the model's loss on some random passages of a text.
func lossOn(m *model, text *graph.Node, key graph.Key, passages, length int) *graph.Node {
	g := text.Graph()
	last := g.DimValue(text.Dim(0).Sub(length)).Cast(tensor.Float64)
	starts := key.Uniform(tensor.Float64, passages, 1).Mul(last).Cast(tensor.Int64)
	tokens := text.Take(starts.Add(g.Iota(length+1)), 0)
	return nn.CrossEntropy(m.logits(tokens.Slice(1, 0, length), (*nn.MultiHeadAttention).Apply), tokens.Slice(1, 1, length+1), nil)
}

// train feeds nothing: the program draws its own batches from the text, which stays on the device.
func train(ctx context.Context, rt *scheduler.Runtime, m *model, text *graph.Node, o options, out io.Writer) error {
	g, parameters := text.Graph(), m.parameters()
	split := text.Dim(0).Sub(text.Dim(0).FloorDiv(heldOut))
	step := g.Var("step", g.Zeros(tensor.Int64))
	loss := lossOn(m, text.Slice(0, 0, split), g.Key(2).At(step), o.batch, o.context)
	unseen := lossOn(m, text.Slice(0, split, text.Dim(0)), g.Key(3), 128, o.context)

	rate := optim.WarmupCosine{Rate: 4e-3, Final: 2e-4, Warmup: o.steps / 20, Steps: o.steps}.At(step)
	updates := optim.AdamW{Rate: rate, Beta2: g.Scalar(0.99)}.Updates(parameters, graph.Grad(loss, parameters...))
	program, err := rt.Compile(graph.Func{Updates: append(updates, graph.Assign(step, step.Add(g.Int(1))))})
	if err != nil {
		return err
	}
	began := time.Now()
	for done := 1; done <= o.steps; done++ {
		if err := program.Run(ctx); err != nil {
			return err
		}
		if done%300 != 0 && done != o.steps {
			continue
		}
		value, err := rt.Eval(ctx, unseen.Cast(tensor.Float64))
		if err != nil {
			return err
		}
		nats, _ := tensor.Data[float64](value) // which is its dtype
		fmt.Fprintf(out, "step %4d  %3.0f s  loss on unseen text %.3f\n", done, time.Since(began).Seconds(), nats[0])
	}
	return nil
}

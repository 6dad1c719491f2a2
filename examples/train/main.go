// Train teaches a small network to classify images, and then tests it.
//
//	go run ./examples/train                                            # the embedded digits
//	go run ./examples/train -data /usr/share/datasets/fashion-mnist    # or MNIST
//	go run ./examples/train -model cnn                                 # two convolutions before the two dense layers
//	go run ./examples/train -checkpoint run.safetensors                # Ctrl-C, then run it again
//	go build ./examples/train && mpiexec -n 2 ./train -mpi             # each rank learns from half of a batch
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/examples/internal/devices"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/mpi"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// options holds the flags.
type options struct {
	model, data, device, checkpoint string
	epochs, batch                   uint
	seed                            uint64
	mpi                             bool
	timeout                         time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.model, "model", "mlp", "the `network`: mlp or cnn")
	flag.StringVar(&o.data, "data", "", "a `folder` with the IDX files of Fashion-MNIST or MNIST (default: the embedded digits)")
	flag.StringVar(&o.device, "device", "cpu", devices.Usage)
	flag.StringVar(&o.checkpoint, "checkpoint", "", "resume from this `file` if it exists, and save to it after each epoch and on Ctrl-C")
	flag.UintVar(&o.epochs, "epochs", 0, "passes over the data, those before a resume included (default 30, or 5 with -data)")
	flag.Uint64Var(&o.seed, "seed", 0, "chooses the first weights and the order of the images")
	flag.UintVar(&o.batch, "batch", 0, "images in a step, for each rank (default 64, or 128 with -data)")
	flag.BoolVar(&o.mpi, "mpi", false, "share the work among the ranks of an MPI job")
	flag.DurationVar(&o.timeout, "timeout", time.Minute, "with -mpi, how long to wait for a stalled rank")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	log.SetFlags(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options, out io.Writer) (err error) {
	t, err := newTrainer(o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.rt.Close(), t.world.Close()) }()
	if err := t.resume(ctx); err != nil {
		return err
	}
	if t.world.Rank() > 0 {
		out = io.Discard
	}

	display, start := newDisplay(out, t.done, t.stepsPerEpoch(), t.epochs), time.Now()
	err = t.fit(ctx, display.step)
	took := time.Since(start)
	display.finish()
	if t.learnt > 0 {
		fmt.Fprintf(out, "images a second: %.0f\n", float64(t.learnt)/took.Seconds())
	}
	// A signal may reach another rank first. A run that fails changes no variable, so they are those of the last whole step.
	if ctx.Err() != nil || errors.Is(err, mpi.ErrMismatch) {
		stopped := fmt.Errorf("stopped after step %d: %w", t.done, cmp.Or(context.Cause(ctx), err))
		return errors.Join(stopped, t.save(context.WithoutCancel(ctx)))
	}
	if err != nil {
		return err
	}

	right, err := scalar[int](t.rt.Eval(ctx, t.right, t.images.From(t.test.images)))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "test images right: %d of %d (%.2f%%)\n", right, t.test.len(), 100*float64(right)/float64(t.test.len()))
	return err
}

// A trainer runs a model.
type trainer struct {
	*task
	*model
	rt         *scheduler.Runtime
	world      *mpi.World // nil without -mpi
	checkpoint string
	done       int // the value of the model's steps
	learnt     int // the images that all ranks have seen since this process began
}

func newTrainer(o options) (*trainer, error) {
	architecture, known := architectures[cmp.Or(o.model, "mlp")]
	if !known {
		return nil, fmt.Errorf("-model is mlp or cnn, not %q", o.model)
	}
	device, err := devices.Open(o.device)
	if err != nil {
		return nil, err
	}
	t := &trainer{checkpoint: o.checkpoint}
	if t.task, err = loadTask(o.data); err != nil {
		return nil, err
	}
	if o.mpi {
		if t.world, err = mpi.Open(&mpi.Options{Timeout: o.timeout}); err != nil {
			return nil, err
		}
	}
	if t.world.Rank() > 0 {
		t.checkpoint = "" // rank 0 saves and restores for all
	}
	t.batch = cmp.Or(int(min(o.batch, uint(t.train.len()))), t.batch) * t.world.Size()
	t.model = newModel(t.task, architecture, o.seed, t.world)
	// The rate's schedule ignores the flag, so that a short run can be resumed as a longer one.
	t.epochs = cmp.Or(int(o.epochs), t.epochs)
	t.rt = scheduler.New(t.graph, &scheduler.Options{Device: device})
	return t, nil
}

// fit takes the steps that remain, and reports the loss of each.
func (t *trainer) fit(ctx context.Context, report func(loss float64)) error {
	step, err := t.rt.Compile(graph.Func{Outputs: []*graph.Node{t.loss}, Updates: t.updates})
	if err != nil {
		return err
	}
	loss := make([]float32, 1)
	intoLoss := t.loss.Into(tensor.Of(loss).Reshape())
	for perEpoch := t.stepsPerEpoch(); t.done/perEpoch < t.epochs; {
		order, err := t.rt.Eval(ctx, t.order)
		if err != nil {
			return err
		}
		for first := t.done % perEpoch * t.batch; first < t.train.len(); first += t.batch {
			rows := order.Slice(0, first, min(first+t.batch, t.train.len())) // the last batch is short
			if err := step.Run(ctx, t.rows.From(rows), intoLoss); err != nil {
				return err
			}
			t.done, t.learnt = t.done+1, t.learnt+rows.Shape()[0]
			report(float64(loss[0]))
		}
		if err := t.save(ctx); err != nil {
			return err
		}
	}
	return nil
}

// resume needs nothing but the variables: the order of the images follows from the count of steps.
func (t *trainer) resume(ctx context.Context) (err error) {
	if t.checkpoint != "" {
		if err := t.restore(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := t.world.Sync(ctx, t.rt); err != nil {
		return err
	}
	t.done, err = scalar[int](t.rt.Get(t.steps))
	return err
}

func (t *trainer) save(ctx context.Context) error {
	if t.checkpoint == "" {
		return nil
	}
	funcs := map[string]graph.Func{"predict": {Outputs: []*graph.Node{t.label}}}
	return checkpoint.Save(ctx, t.checkpoint, t.rt, &checkpoint.SaveOptions{Funcs: funcs})
}

// scalar returns the one element of a result, unless getting the result failed.
func scalar[T tensor.Elem](result *tensor.Tensor, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	data, err := tensor.Data[T](result)
	if err != nil {
		return value, err
	}
	return data[0], nil
}

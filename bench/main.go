// Bench times Tadpole on the workloads that peers/workloads.md defines, and checks every result against plain Go.
//
//	go run ./bench [-only REGEX] [-json] [-plan]
//	go run ./bench -sweep -only '^softmax/'    odd sizes, layouts, dtypes and AVX2 against the round case
//	go run ./bench -overheads                  compiling, allocations, crowded cores and cancelling
//	go run ./bench -large -device cuda         sizes that fill a GPU, with data resident and host to host
//	go run ./bench -onnx DIR                   the ONNX models that conv/sweep.py or peers/gpu_models.py writes
//	go run ./bench -cnn FILE                   a training step of a convolutional net, from what conv/cnn.py writes
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/pprof"
	"time"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/backends/cuda"
)

// options holds the flags.
type options struct {
	only             *regexp.Regexp
	json, plan       bool
	sweep, overheads bool
	large, dry       bool
	device           string
	cpu              cpu.Options
	duration         time.Duration
	models, cnn      string
	cpuProfile       string
}

// bench is one invocation: it prints a line for each figure as it comes, or all of them as JSON at the end.
type bench struct {
	options
	device *backends.Device
	text   io.Writer
	nanos  map[string]float64
}

func main() {
	o := options{only: regexp.MustCompile("")}
	flag.Func("only", "run the rows whose names match this `regexp`", func(s string) (err error) {
		o.only, err = regexp.Compile(s)
		return err
	})
	flag.BoolVar(&o.json, "json", false, `print {"row": median nanoseconds} instead of a table`)
	flag.BoolVar(&o.plan, "plan", false, "print each row's plan, with the times of one run")
	flag.BoolVar(&o.sweep, "sweep", false, "compare odd sizes, layouts, dtypes and AVX2 with the round case; rows are named workload/variant")
	flag.BoolVar(&o.overheads, "overheads", false, "measure compiling, planning, allocations, crowded cores, cancelling and collector pauses")
	flag.BoolVar(&o.large, "large", false, "time sizes that fill a GPU, with the data in variables and then host to host")
	flag.BoolVar(&o.dry, "dry", false, "compile each row at its standard and its large size, print the plans and run nothing")
	flag.StringVar(&o.models, "onnx", "", "time each MODEL.onnx in this `folder` on the inputs and right outputs in MODEL.ROW.npz")
	flag.StringVar(&o.cnn, "cnn", "", "time a training step on the weights and the batch that conv/cnn.py wrote to this `file`")
	flag.StringVar(&o.device, "device", "cpu", "cpu or cuda")
	flag.BoolVar(&o.cpu.Portable, "portable", false, "use the portable Go kernels on the CPU")
	flag.IntVar(&o.cpu.Workers, "workers", 0, "CPU workers; 0 means one for each core")
	flag.DurationVar(&o.duration, "time", 200*time.Millisecond, "how long to sample each row")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile to this `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(o, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, out io.Writer) (err error) {
	b := &bench{options: o, text: out, nanos: map[string]float64{}}
	if b.device, err = openDevice(o); err != nil {
		return err
	}
	if o.json {
		b.text = io.Discard
	}
	if o.cpuProfile != "" {
		file, createErr := os.Create(o.cpuProfile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	fmt.Fprintln(b.text, b.device)
	switch {
	case o.dry:
		return b.printPlans()
	case o.large:
		return b.runLarge(out)
	case o.sweep:
		err = b.runSweep()
	case o.models != "":
		err = b.runModels()
	case o.cnn != "":
		err = b.runCNN()
	case o.overheads:
		err = b.runOverheads()
	default:
		err = b.runWorkloads()
	}
	switch {
	case err != nil:
		return err
	case len(b.nanos) == 0:
		return fmt.Errorf("no row matches %q", o.only)
	case o.json:
		return json.NewEncoder(out).Encode(b.nanos)
	}
	return nil
}

func openDevice(o options) (*backends.Device, error) {
	switch o.device {
	case "cpu":
		return cpu.New(&o.cpu), nil
	case "cuda":
		return cuda.Open(nil)
	}
	return nil, fmt.Errorf("-device is cpu or cuda, not %q", o.device)
}

// runWorkloads goes on after a row that fails, so that one failure does not hide the others.
func (b *bench) runWorkloads() error {
	var failures []error
	fmt.Fprintf(b.text, "%-20s %12s %8s %8s\n", "workload", "us", "GB/s", "GFLOP/s")
	for _, w := range workloads {
		if !b.only.MatchString(w.name) {
			continue
		}
		m, err := b.measure(w.standard())
		if err != nil {
			failures = append(failures, err)
			continue
		}
		b.nanos[w.name] = m.nanos
		fmt.Fprintf(b.text, "%-20s %12.2f %8.1f", w.name, m.nanos/1e3, m.bytes/m.nanos)
		if m.flops > 0 {
			fmt.Fprintf(b.text, " %8.1f", m.flops/m.nanos)
		}
		fmt.Fprint(b.text, "\n", m.plan)
	}
	return errors.Join(failures...)
}

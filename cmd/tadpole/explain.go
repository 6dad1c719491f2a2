package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/planviz"
)

var planWriters = map[string]func(io.Writer, *planner.Plan) error{
	"text": func(w io.Writer, p *planner.Plan) error {
		_, err := fmt.Fprintln(w, p)
		return err
	},
	"json": func(w io.Writer, p *planner.Plan) error { return json.NewEncoder(w).Encode(p) },
	"dot":  planviz.WriteDOT,
	"svg":  planviz.WriteSVG,
	"html": planviz.WriteHTML,
}

type explainFlags struct {
	feedFlags
	format  string
	dims    []string
	analyze bool
	passes  bool
}

func explainCommand() *cobra.Command {
	var flags explainFlags
	cmd := &cobra.Command{
		Use:   "explain MODEL",
		Short: "Show the plan that runs an ONNX model or a checkpoint",
		Example: `  tadpole explain model.onnx --dim batch=64
  tadpole explain model.onnx --inputs in.npz --format html > plan.html`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error { return flags.explain(cmd, args[0]) },
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&flags.format, "format", "text", "write the plan in this `format`: text, json, dot, svg or html")
	cmd.Flags().StringArrayVar(&flags.dims, "dim", nil, "plan for this length of a dynamic axis, given as `name=64`; may be repeated")
	cmd.Flags().BoolVar(&flags.analyze, "analyze", false, "show each step's time, on zeros unless inputs are given, which turn it on")
	cmd.Flags().BoolVar(&flags.passes, "passes", false, "show what each of the planner's passes makes, in place of the plan")
	cmd.MarkFlagsMutuallyExclusive("passes", "format")
	cmd.MarkFlagsMutuallyExclusive("passes", "analyze")
	cmd.MarkFlagsMutuallyExclusive("dim", "inputs")
	cmd.MarkFlagsMutuallyExclusive("dim", "input")
	return cmd
}

func (f *explainFlags) explain(cmd *cobra.Command, path string) error {
	write := planWriters[f.format]
	if write == nil {
		return fmt.Errorf("--format is text, json, dot, svg or html, not %q", f.format)
	}
	if f.passes {
		write = func(w io.Writer, p *planner.Plan) error { return p.WritePasses(cmd.Context(), w) }
	}
	given, err := parseDims(f.dims)
	if err != nil {
		return err
	}
	device, err := openDevice(f.device)
	if err != nil {
		return err
	}
	m, err := load(cmd, path)
	if err != nil {
		return err
	}
	var feeds tensors
	var assumed []string
	if f.inputs != "" || len(f.single) > 0 {
		f.analyze = f.analyze || !f.passes && !cmd.Flags().Changed("analyze")
		feeds, err = f.readFeeds(cmd, m)
	} else {
		feeds, assumed, err = zeroFeeds(m.inputs, given)
	}
	if err != nil {
		return err
	}
	r, skipped, err := m.start(cmd, feeds, device)
	if err != nil {
		return err
	}
	plan, err := f.plan(cmd, r, feeds)
	if err = errors.Join(err, r.Close()); err != nil {
		return err
	}
	for _, name := range assumed {
		note(cmd, "planning for %s=1; set it with --dim", printable(name))
	}
	if len(skipped) > 0 {
		note(cmd, "leaving out %q, for want of an input", skipped)
	}
	var whole bytes.Buffer // so that an error leaves nothing in a redirected file
	if _, err := during(cmd, "writing the plan", func() (io.Writer, error) { return &whole, write(&whole, plan) }); err != nil {
		return err
	}
	_, err = whole.WriteTo(cmd.OutOrStdout())
	return err
}

func (f *explainFlags) plan(cmd *cobra.Command, r runner, feeds tensors) (*planner.Plan, error) {
	plan, err := during(cmd, "planning", func() (*planner.Plan, error) { return r.Plan(feeds) })
	if err != nil || !f.analyze {
		return plan, err
	}
	return during(cmd, "profiling", func() (*planner.Plan, error) { return quickestProfile(cmd.Context(), r, feeds) })
}

// quickestProfile keeps the best of a few runs. The first is slower than the rest, and so is any that the system disturbs.
func quickestProfile(ctx context.Context, r runner, feeds tensors) (quickest *planner.Plan, err error) {
	const fewestRuns, mostRuns, budget = 2, 10, time.Second
	var least, spent time.Duration
	for runs := 0; runs < fewestRuns || runs < mostRuns && spent < budget; runs++ {
		start := time.Now()
		plan, err := r.Profile(ctx, feeds)
		if err != nil {
			return nil, err
		}
		elapsed := time.Since(start)
		if spent += elapsed; runs == 0 || elapsed < least {
			quickest, least = plan, elapsed
		}
	}
	return quickest, nil
}

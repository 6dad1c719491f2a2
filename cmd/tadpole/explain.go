package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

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
	format  string
	dims    []string
	analyze bool
	passes  bool
}

func explainCommand() *cobra.Command {
	var flags explainFlags
	cmd := &cobra.Command{
		Use:     "explain MODEL",
		Short:   "Show the plan that runs an ONNX model or a checkpoint",
		Example: "  tadpole explain model.onnx --dim batch=64 --analyze --format html > plan.html",
		Args:    oneFile,
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.explain(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&flags.format, "format", "text", "write the plan in this `format`: text, json, dot, svg or html")
	cmd.Flags().StringArrayVar(&flags.dims, "dim", nil, "plan for this length of a dynamic axis, given as `name=64`; may be repeated")
	cmd.Flags().BoolVar(&flags.analyze, "analyze", false, "run the model on zeros, and show each step's time")
	cmd.Flags().BoolVar(&flags.passes, "passes", false, "show what each of the planner's passes makes, in place of the plan")
	cmd.MarkFlagsMutuallyExclusive("passes", "format")
	cmd.MarkFlagsMutuallyExclusive("passes", "analyze")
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
	m, err := loadModel(path)
	if err != nil {
		return err
	}
	feeds, assumed, err := zeroFeeds(m.inputs, given)
	if err != nil {
		return err
	}
	r, _, err := m.open(feeds, nil)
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
	var whole bytes.Buffer // so that an error leaves nothing in a redirected file
	if err := write(&whole, plan); err != nil {
		return err
	}
	_, err = whole.WriteTo(cmd.OutOrStdout())
	return err
}

func (f *explainFlags) plan(cmd *cobra.Command, r runner, feeds tensors) (*planner.Plan, error) {
	if !f.analyze {
		return r.Plan(feeds)
	}
	if _, err := r.Run(cmd.Context(), feeds); err != nil { // the first run is slower than the rest
		return nil, err
	}
	return r.Profile(cmd.Context(), feeds)
}

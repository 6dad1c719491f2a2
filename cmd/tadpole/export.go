package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/onnx"
	"github.com/tadpole/tadpole/scheduler"
)

type exportFlags struct {
	out     string
	outputs []string
}

func exportCommand() *cobra.Command {
	var flags exportFlags
	cmd := &cobra.Command{
		Use:     "export CHECKPOINT",
		Short:   "Write a checkpoint as an ONNX model",
		Example: "  tadpole export run.safetensors --output label --out model.onnx",
		Args:    oneFile,
		RunE:    func(_ *cobra.Command, args []string) error { return flags.export(args[0]) },
	}
	cmd.Flags().StringVar(&flags.out, "out", "", "write the model to this `file`")
	cmd.Flags().StringArrayVar(&flags.outputs, "output", nil, "export the output or the node of this `name`, and not all; may be repeated")
	return cmd
}

func (f *exportFlags) export(path string) error {
	if f.out == "" {
		return errors.New("--out must name the model's file")
	}
	out, _ := os.Stat(f.out) // nil is the same as no file
	if source, err := os.Stat(path); err == nil && os.SameFile(out, source) {
		return fmt.Errorf("--out would replace %s, which is the checkpoint", path)
	}
	c, err := checkpoint.Load(path)
	if err != nil {
		return err
	}
	outputs, err := f.chosen(c)
	if err != nil {
		return err
	}
	rt := scheduler.New(c.Graph, nil)
	nodes := mapped(outputs, func(o output) *graph.Node { return o.node })
	return errors.Join(onnx.ExportFile(f.out, rt, nodes, &onnx.ExportOptions{Names: outputNames(outputs)}), rt.Close())
}

func (f *exportFlags) chosen(c *checkpoint.Checkpoint) ([]output, error) {
	all := outputsOf(c)
	switch {
	case len(f.outputs) == 0 && len(all) == 0:
		return nil, errNoOutputs
	case len(f.outputs) == 0:
		return all, nil
	}
	var chosen []output
	for _, name := range f.outputs {
		o := output{name, c.Graph.Lookup(name)}
		if i := slices.Index(outputNames(all), name); i >= 0 {
			o = all[i]
		} else if o.node.Err() != nil {
			return nil, fmt.Errorf("the checkpoint has no node named %q; its outputs are %q", name, outputNames(all))
		}
		chosen = append(chosen, o)
	}
	return chosen, nil
}

func outputNames(outputs []output) []string {
	return mapped(outputs, func(o output) string { return o.name })
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/tensorio"
)

func inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect FILE",
		Short: "List the inputs, outputs and tensors of a model, a checkpoint or a file of tensors",
		Args:  oneFile,
		RunE:  func(cmd *cobra.Command, args []string) error { return inspect(cmd, args[0]) },
	}
}

func inspect(cmd *cobra.Command, path string) error {
	m, err := loadModel(path)
	if errors.Is(err, checkpoint.ErrNotCheckpoint) {
		m, err = describeTensors(path)
	}
	if err != nil {
		return err
	}
	var text strings.Builder
	if fmt.Fprintln(&text, m.kind); m.verdict != nil {
		fmt.Fprintln(&text, printable(m.verdict()))
	}
	list := func(heading string, values []value) {
		if len(values) > 0 {
			fmt.Fprintf(&text, "\n%s\n", heading)
		}
		for _, v := range values {
			fmt.Fprintf(&text, "  %s\t%s\n", printable(v.name), v.describe())
		}
	}
	list("inputs", m.inputs)
	list("outputs", m.outputs)
	list("tensors", m.weights)
	if len(m.metadata) > 0 {
		fmt.Fprint(&text, "\nmetadata\n")
	}
	for _, key := range slices.Sorted(maps.Keys(m.metadata)) {
		fmt.Fprintf(&text, "  %s\t%s\n", printable(key), printable(m.metadata[key]))
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	_, err = table.Write([]byte(text.String()))
	return cmp.Or(err, table.Flush())
}

func (v value) describe() string {
	text := "unsupported"
	if v.dtype != 0 {
		text = v.dtype.String()
	}
	if v.shape == nil {
		text += "[...]"
	} else {
		text += fmt.Sprint(v.shape)
	}
	if v.problem != nil {
		text += " (" + printable(strings.TrimPrefix(v.problem.Error(), tensorio.ErrUnsupported.Error()+": ")) + ")"
	}
	if v.constant {
		text += " (decides a shape)"
	}
	return text
}

func describeTensors(path string) (*model, error) {
	header, err := tensorio.Inspect(path)
	if err != nil {
		return nil, err
	}
	return &model{
		kind:     string(header.Format) + " file",
		metadata: header.Metadata,
		weights: mapped(header.Tensors, func(t tensorio.Info) value {
			return value{name: t.Name, dtype: t.DType, shape: mapped(t.Shape, fixedAxis), problem: t.Err}
		}),
	}, nil
}

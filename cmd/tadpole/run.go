package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/backends/cuda"
	"github.com/tadpole/tadpole/tensorio"
)

type runFlags struct {
	feedFlags
	out string
}

// feedFlags say what a model is fed, and where it runs.
type feedFlags struct {
	inputs, device string
	single         []string
}

func (f *feedFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.inputs, "inputs", "", "read the inputs, by name, from this .npz or .safetensors `file`")
	cmd.Flags().StringArrayVar(&f.single, "input", nil, "read one input, given as `name=x.npy`; may be repeated")
	cmd.Flags().StringVar(&f.device, "device", "cpu", "run on this `device`: cpu or cuda")
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Compute the outputs of an ONNX model or a checkpoint",
		Example: `  tadpole run model.onnx --inputs in.npz --out out.safetensors
  tadpole run model.onnx --input pixels=x.npy`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&flags.out, "out", "", "write the outputs to this .npz or .safetensors `file`, instead of printing them")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, path string) (err error) {
	writes := cmd.Flags().Changed("out")
	if writes && !isTensorFormat(formatOf(f.out)) {
		return fmt.Errorf("--out %q must end in .npz or .safetensors, or in .npy for one output", f.out)
	}
	if err := f.checkOutIsNoSource(path); err != nil {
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
	feeds, err := f.readFeeds(cmd, m)
	if err != nil {
		return err
	}
	r, skipped, err := m.start(cmd, feeds, device)
	if err != nil {
		return err
	}
	results, err := during(cmd, "planning and running", func() (tensors, error) { return r.Run(cmd.Context(), feeds) })
	if err = errors.Join(err, r.Close()); err != nil {
		return err
	}
	if len(skipped) > 0 {
		note(cmd, "leaving out %q, for want of an input", skipped)
	}
	if writes {
		return tensorio.Write(f.out, &tensorio.File{Tensors: results})
	}
	var text strings.Builder
	for _, v := range m.outputs {
		if t := results[v.name]; t != nil {
			fmt.Fprintf(&text, "%s: %v\n", printable(v.name), t)
		}
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), text.String())
	return err
}

// checkOutIsNoSource keeps a slip from replacing a checkpoint or the inputs, which have the same extensions as results.
func (f *runFlags) checkOutIsNoSource(model string) error {
	sources := []string{model, f.inputs}
	for _, pair := range f.single {
		_, path, _ := strings.Cut(pair, "=")
		sources = append(sources, path)
	}
	out, _ := os.Stat(f.out) // nil is the same as no file
	for _, path := range sources {
		if source, err := os.Stat(path); err == nil && os.SameFile(out, source) {
			return fmt.Errorf("--out would replace %s, which this run reads", path)
		}
	}
	return nil
}

func openDevice(name string) (*backends.Device, error) {
	switch name {
	case "cpu":
		return cpu.New(nil), nil
	case "cuda":
		return cuda.Open(nil)
	}
	return nil, fmt.Errorf("--device is cpu or cuda, not %q", name)
}

// readFeeds reads each --input, and then from --inputs whatever else the model takes.
func (f *feedFlags) readFeeds(cmd *cobra.Command, m *model) (tensors, error) {
	feeds, takes := tensors{}, append(names(m.inputs), m.defaults...)
	for _, pair := range f.single {
		name, path, found := strings.Cut(pair, "=")
		switch {
		case !found:
			return nil, fmt.Errorf("--input takes name=file, not %q", pair)
		case !slices.Contains(takes, name):
			return nil, fmt.Errorf("the model has no input %q; it takes %q", name, names(m.inputs))
		case feeds[name] != nil:
			return nil, fmt.Errorf("--input gives %q twice", name)
		}
		var err error
		if feeds[name], err = tensorio.ReadTensor(path); err != nil {
			return nil, err
		}
	}
	if f.inputs == "" {
		return feeds, nil
	}
	header, err := tensorio.Inspect(f.inputs)
	if err != nil {
		return nil, err
	}
	if header.Format == tensorio.NPY && len(m.inputs) == 1 && len(feeds) == 0 { // its tensor has no name
		feeds[m.inputs[0].name], err = tensorio.ReadTensor(f.inputs)
		return feeds, err
	}
	wanted, ignored := []string{}, []string{}
	for _, info := range header.Tensors {
		switch {
		case !slices.Contains(takes, info.Name):
			ignored = append(ignored, info.Name)
		case feeds[info.Name] == nil:
			wanted = append(wanted, info.Name)
		}
	}
	if len(ignored) > 0 {
		note(cmd, "ignoring %q in %s; the model takes %q", ignored, f.inputs, names(m.inputs))
	}
	file, err := tensorio.Read(f.inputs, &tensorio.Options{Names: wanted})
	if err != nil {
		return nil, err
	}
	maps.Copy(feeds, file.Tensors)
	return feeds, nil
}

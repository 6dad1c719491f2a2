package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/checkpoint"
	"github.com/tadpole/tadpole/tensorio"
)

// restore also reads the checkpoints of the first release, whose layers were not those of package nn.
func (t *trainer) restore(ctx context.Context) error {
	report, err := checkpoint.Restore(ctx, t.checkpoint, t.rt, nil)
	if !errors.Is(err, checkpoint.ErrMismatch) || !slices.Contains(report.Unused, "hidden/weights") {
		return err
	}
	file, err := tensorio.Read(t.checkpoint, nil)
	if err != nil {
		return err
	}
	oldNames := strings.NewReplacer(".weight", "/weights", ".bias", "/biases")
	for _, v := range t.graph.Vars() {
		name := oldNames.Replace(v.Name())
		if strings.HasSuffix(name, "/step") { // Adam had one count for all the variables
			name = "adam/hidden/weights/step"
		}
		// Its matrices were [in, out].
		if err := t.rt.Set(v, file.Tensors[name].Transpose()); err != nil {
			return fmt.Errorf("%s is of another model: %w", t.checkpoint, err)
		}
	}
	return nil
}

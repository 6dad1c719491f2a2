package mpi

import (
	"context"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/variables"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

// Sync gives every variable of rt the value that it has on rank 0, all as one update. Every rank must call it, with
// variables of the same names, dtypes and shapes. Call it before training, once rank 0 has restored its checkpoint.
func (w *World) Sync(ctx context.Context, rt *scheduler.Runtime) error {
	if w == nil {
		return nil
	}
	store, err := variables.Of((*variables.Runtime)(rt))
	if err != nil {
		return fmt.Errorf("mpi: Sync: %w", err)
	}
	vars := slices.DeleteFunc(slices.Clone(store.Graph().Nodes()), func(n *ir.Node) bool { return n.Op != ir.Var })
	values, err := store.Read(ctx, vars)
	if err != nil {
		return err
	}
	err = w.use(func(thread *commThread) error {
		for i, value := range values {
			r := &request{title: fmt.Sprintf("Sync of variable %d of %d, %q,", i+1, len(vars), vars[i].Name())}
			if err := thread.post(r, []*tensor.Tensor{value}); err != nil {
				return err
			}
			if err := thread.await(ctx, r, value); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return store.Replace(ctx, vars, values)
}

package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/files/atomicfile"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/variables"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensorio"
)

// SaveOptions says what to save besides the variables. Nil means nothing more.
type SaveOptions struct {
	// Funcs come back from Load under the same names, ready to compile.
	Funcs map[string]graph.Func
	// Metadata is your own text, such as the epoch. Keys that begin with "tadpole." are reserved.
	Metadata map[string]string
}

// Save writes rt's variables, an optimiser's among them, with the graph's inputs, its named nodes, the given Funcs
// and all that these need. The values are all from between the same two updates, and take one copy in memory.
//
// The file is written beside path, synced and renamed. Whatever happens meanwhile, path is the old checkpoint or
// the new one, whole. Its name may have any extension, though other tools expect ".safetensors".
//
// No file can hold Go code. So a Func that needs a call on the host, such as one of MPI's, is an error, and a named
// node that needs one is left out. So is a named node that is untyped.
func Save(ctx context.Context, path string, rt *scheduler.Runtime, o *SaveOptions) error {
	f, err := snapshot(ctx, rt, cmp.Or(o, &SaveOptions{}))
	if err == nil {
		atomicfile.Sweep(path)
		err = atomicfile.Write(path, func(w io.Writer) error {
			return cmp.Or(tensorio.Encode(w, tensorio.Safetensors, f), ctx.Err())
		})
	}
	if err != nil {
		return fmt.Errorf("checkpoint: save %s: %w", path, err)
	}
	return nil
}

func snapshot(ctx context.Context, rt *scheduler.Runtime, o *SaveOptions) (*tensorio.File, error) {
	store, err := variables.Of((*variables.Runtime)(rt))
	if err != nil {
		return nil, err
	}
	for key := range o.Metadata {
		if strings.HasPrefix(key, reserved) {
			return nil, errorf(ir.ErrName, "the metadata key %q begins with %q, which is reserved", key, reserved)
		}
	}
	e, err := encodeGraph(store.Graph(), o.Funcs)
	if err != nil {
		return nil, err
	}
	values, err := store.Read(ctx, e.vars)
	if err != nil {
		return nil, err
	}
	f := &tensorio.File{Tensors: e.constants, Metadata: map[string]string{graphKey: string(e.text)}}
	maps.Copy(f.Metadata, o.Metadata)
	for i, v := range e.vars {
		f.Tensors[v.Name()] = values[i]
	}
	seal(f)
	return f, nil
}

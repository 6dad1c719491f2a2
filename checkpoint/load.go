package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/google/uuid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensorio"
)

// Checkpoint is a loaded checkpoint, which the caller owns.
type Checkpoint struct {
	// ID is the identity that Save gave to the file.
	ID uuid.UUID
	// Graph is an ordinary graph, which may grow. Its variables' initial values are the saved ones,
	// so every Runtime made from it starts where the saved one stood. Find its nodes with Lookup.
	Graph *graph.Graph
	// Funcs and Metadata are those that were given to Save.
	Funcs    map[string]graph.Func
	Metadata map[string]string
}

// Load reads a checkpoint, checks its checksum and rebuilds its graph by the rules that any graph is built by.
// For a plain file of tensors it returns [ErrNotCheckpoint], having read only the header.
func Load(path string) (*Checkpoint, error) {
	f, err := readIfSealed(fromPath(path))
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	c, err := open(f)
	if err != nil {
		return nil, fmt.Errorf("checkpoint: load %s: %w", path, err)
	}
	return c, nil
}

// Decode is like [Load] for the first size bytes of r, which may be a bytes.Reader over an embedded file.
func Decode(r io.ReaderAt, size int64) (*Checkpoint, error) {
	var c *Checkpoint
	f, err := readIfSealed(func(o *tensorio.Options) (*tensorio.File, error) { return tensorio.Decode(r, size, o) })
	if err == nil {
		c, err = open(f)
	}
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	return c, nil
}

// A source reads the tensors of one file that the options name.
type source func(*tensorio.Options) (*tensorio.File, error)

func fromPath(path string) source {
	return func(o *tensorio.Options) (*tensorio.File, error) { return tensorio.Read(path, o) }
}

// readIfSealed reads all of a checkpoint, but only the metadata of a plain file.
func readIfSealed(read source) (*tensorio.File, error) {
	header, err := read(&tensorio.Options{Names: []string{}})
	if err != nil || !sealed(header.Metadata) {
		return header, err
	}
	f, err := read(nil)
	if errors.Is(err, tensorio.ErrUnsupported) {
		// Save writes nothing that tensorio cannot read, so such a dtype is damage, or else a later version's.
		return nil, cmp.Or(checkVersion(header.Metadata), errorf(ErrCorrupt, "%s", err.Error()))
	}
	return f, err
}

func open(f *tensorio.File) (*Checkpoint, error) {
	if !sealed(f.Metadata) {
		return nil, errorf(ErrNotCheckpoint, "it holds tensors but no graph")
	}
	id, err := checkSeal(f)
	if err != nil {
		return nil, err
	}
	g, funcs, err := decodeGraph([]byte(f.Metadata[graphKey]), f.Tensors)
	if err != nil {
		return nil, err
	}
	return &Checkpoint{ID: id, Graph: g, Funcs: funcs, Metadata: usersMetadata(f)}, nil
}

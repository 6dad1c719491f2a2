package onnx

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// externalFiles reads tensors from the files in a model's folder, or beside the file that the model is a link to.
type externalFiles struct {
	model string
	// loaded lets tied weights share memory. With claimed, the bytes read from each file,
	// it keeps a small file from standing for many large tensors.
	loaded  map[extent]array.Array
	claimed map[string]int64
	// found saves following a location's links again for each of its tensors.
	found  map[string]dataFile
	memory slab
	// reads fills the tensors. Wait for it before looking at their elements.
	reads *errgroup.Group
}

// A dataFile is a regular file within a folder that may hold external data.
type dataFile struct {
	folder, name string
	size         int64
}

type extent struct {
	location string
	offset   int64
	count    int
	dtype    tensor.DType
}

func (f *externalFiles) read(entries []*schema.Entry, dtype tensor.DType, dims []int) (*tensor.Tensor, error) {
	e, err := extentOf(entries, dtype, dims)
	if err != nil {
		return nil, err
	}
	if f.model == "" {
		return nil, unsupported("external data needs the model's folder; use Load")
	}
	if f.loaded == nil {
		f.loaded, f.claimed, f.found = map[extent]array.Array{}, map[string]int64{}, map[string]dataFile{}
	}
	if _, known := f.loaded[e]; !known {
		if f.loaded[e], err = f.load(e); err != nil {
			return nil, fmt.Errorf("external data %q: %w", e.location, err)
		}
	}
	a := f.loaded[e]
	a.Layout = array.RowMajor(dims)
	return ir.TensorOf(a), nil
}

func (e extent) bytes() int64 { return int64(e.count * e.dtype.Size()) }

func extentOf(entries []*schema.Entry, dtype tensor.DType, dims []int) (extent, error) {
	fields := map[string]string{}
	for _, entry := range entries {
		fields[entry.GetKey()] = entry.GetValue()
	}
	location := filepath.FromSlash(fields["location"])
	if !filepath.IsLocal(location) {
		return extent{}, malformed("external data %q is not inside the model's folder", location)
	}
	offset, err := strconv.ParseInt(cmp.Or(fields["offset"], "0"), 10, 64)
	if err != nil || offset < 0 {
		return extent{}, malformed("external data has the offset %q", fields["offset"])
	}
	e := extent{filepath.Clean(location), offset, array.Count(dims), dtype}
	if text := fields["length"]; text != "" {
		if length, err := strconv.ParseInt(text, 10, 64); err != nil || length != e.bytes() {
			return extent{}, malformed("%v%v takes %d bytes, but its external data has the length %q",
				dtype, dims, e.bytes(), text)
		}
	}
	return e, nil
}

// resolve follows a location's links. It returns the folder that may hold the file, and its name within that.
func (f *externalFiles) resolve(location string) (folder, name string, err error) {
	linked, _ := filepath.Split(f.model) // Dir would drop a link that ".." follows
	folder, folderErr := realPath(linked + ".")
	model, modelErr := realPath(f.model)
	target, err := realPath(linked + location)
	if err = cmp.Or(folderErr, modelErr, err); err != nil {
		return "", "", fmt.Errorf("it must be a file inside the model's folder: %w", err)
	}
	if name, err = filepath.Rel(folder, target); err == nil && filepath.IsLocal(name) {
		return folder, name, nil
	}
	if blobs := filepath.Dir(model); filepath.Dir(target) == blobs {
		return blobs, filepath.Base(target), nil
	}
	return "", "", malformed("it must be a file inside the model's folder, but a link leads out")
}

// realPath returns an absolute path that has no links.
func realPath(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	working, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(working + string(filepath.Separator) + path)
}

func (f *externalFiles) find(location string) (dataFile, error) {
	if known, isKnown := f.found[location]; isKnown {
		return known, nil
	}
	folder, name, err := f.resolve(location)
	if err != nil {
		return dataFile{}, err
	}
	info, err := os.Stat(filepath.Join(folder, name)) // opening a pipe would block
	switch {
	case err != nil:
		return dataFile{}, err
	case !info.Mode().IsRegular():
		return dataFile{}, malformed("it is not a regular file")
	}
	f.found[location] = dataFile{folder, name, info.Size()}
	return f.found[location], nil
}

func (f *externalFiles) load(e extent) (array.Array, error) {
	data, err := f.find(e.location)
	path := filepath.Join(data.folder, data.name)
	switch {
	case err != nil:
		return array.Array{}, err
	case e.bytes() > data.size-e.offset:
		return array.Array{}, malformed("it has %d bytes, too few for %d at offset %d", data.size, e.bytes(), e.offset)
	case e.bytes() > data.size-f.claimed[path]:
		return array.Array{}, malformed("its tensors overlap: they claim more than its %d bytes", data.size)
	}
	f.claimed[path] += e.bytes()
	file, err := os.OpenInRoot(data.folder, data.name) // in case a link has appeared since
	if err != nil {
		return array.Array{}, err
	}
	a := array.Array{Type: uint8(e.dtype), Width: e.dtype.Size(), Layout: array.RowMajor([]int{e.count})}
	a.Data = unsafe.Pointer(unsafe.SliceData(f.memory.take(int(e.bytes()), data.size-f.claimed[path])))
	f.reads.Go(func() error {
		_, err := file.ReadAt(a.Bytes(), e.offset)
		if err = cmp.Or(err, file.Close()); err != nil {
			return fmt.Errorf("external data %q: %w", e.location, err)
		}
		fromLittleEndian(a)
		return nil
	})
	return a, nil
}

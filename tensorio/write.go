package tensorio

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tadpole/tadpole/internal/files/atomicfile"
	"github.com/tadpole/tadpole/tensor"
)

// Write saves f in the format that path's extension names, in any letter case. Tensors may have any layout,
// and must not change until it returns. The same tensors always give the same bytes.
//
// The file is written beside path, synced and renamed, so that path is never partly written.
// What the format cannot hold is an error, and is never dropped or converted.
func Write(path string, f *File) error {
	encode, err := encoderOf(Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))), f)
	if err == nil {
		err = atomicfile.Write(path, encode.buffered)
	}
	if err != nil {
		return fmt.Errorf("tensorio: write %s: %w", path, err)
	}
	return nil
}

// WriteTensor is like [Write] for one tensor. In a format that has names, it is "arr_0".
func WriteTensor(path string, t *tensor.Tensor) error {
	return Write(path, &File{Tensors: map[string]*tensor.Tensor{nameless: t}})
}

// Encode is like [Write] for any writer. It writes nothing if the format cannot hold f.
func Encode(w io.Writer, format Format, f *File) error {
	if w == nil {
		return errors.New("tensorio: Encode: the writer is nil")
	}
	encode, err := encoderOf(format, f)
	if err == nil {
		err = encode.buffered(w)
	}
	if err != nil {
		return fmt.Errorf("tensorio: %w", err)
	}
	return nil
}

// An encoder writes a File that has been checked, and fails only if the writer does.
type encoder func(io.Writer) error

func (encode encoder) buffered(w io.Writer) error {
	buffer := bufio.NewWriterSize(w, 64<<10)
	if err := encode(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

func encoderOf(format Format, f *File) (encoder, error) {
	if f == nil {
		return nil, errors.New("the File is nil")
	}
	names := slices.Sorted(maps.Keys(f.Tensors))
	for _, name := range names {
		switch t := f.Tensors[name]; {
		case t.Err() != nil:
			return nil, inTensor(name, t.Err())
		case t.DType() == 0:
			return nil, inTensor(name, errors.New("the zero Tensor holds no data"))
		case !utf8.ValidString(name):
			return nil, inTensor(name, errorf(ErrUnsupported, "the name is not UTF-8"))
		}
	}
	switch format {
	case NPY:
		return npyEncoder(f, names)
	case NPZ:
		return npzEncoder(f, names)
	case Safetensors:
		return safetensorsEncoder(f, names)
	}
	return nil, errorf(ErrUnsupported, "the format is %q, and must be .npy, .npz or .safetensors", "."+format)
}

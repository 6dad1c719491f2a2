package tensorio

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/internal/device/host"
	"github.com/tadpole/tadpole/internal/units"
	"github.com/tadpole/tadpole/tensor"
)

// Read returns the tensors and metadata of a file in any of the formats.
// An array that was saved in Fortran order keeps that order, as strides.
func Read(path string, o *Options) (*File, error) {
	return fromPath(path, func(c *catalogue) (*File, error) { return c.read(o) })
}

// ReadTensor returns the tensor in a .npy file, or in any other file that holds just one.
func ReadTensor(path string) (*tensor.Tensor, error) {
	return fromPath(path, func(c *catalogue) (*tensor.Tensor, error) {
		if len(c.entries) != 1 {
			return nil, fmt.Errorf("it holds %d tensors, not one: %s", len(c.entries), c.names())
		}
		f, err := c.read(nil)
		if err != nil {
			return nil, err
		}
		return f.Tensors[c.entries[0].Name], nil
	})
}

// Inspect describes a file in any of the formats, and reads none of its elements.
func Inspect(path string) (*Header, error) {
	return fromPath(path, func(c *catalogue) (*Header, error) {
		h := &Header{Format: c.format, Metadata: c.metadata}
		for _, e := range c.entries {
			h.Tensors = append(h.Tensors, e.Info)
		}
		return h, nil
	})
}

// Decode is like [Read] for the first size bytes of r, which may be a bytes.Reader over an embedded file.
func Decode(r io.ReaderAt, size int64, o *Options) (*File, error) {
	if r == nil || size < 0 {
		return nil, errors.New("tensorio: Decode: the reader is nil, or the size is negative")
	}
	var f *File
	c, err := list(io.NewSectionReader(r, 0, size))
	if err == nil {
		f, err = c.read(o)
	}
	if err != nil {
		return nil, fmt.Errorf("tensorio: %w", err)
	}
	return f, nil
}

func fromPath[T any](path string, use func(*catalogue) (*T, error)) (result *T, err error) {
	// Opening a pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("tensorio: read %s: it is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("tensorio: %w", err)
	}
	defer file.Close() //nolint:errcheck // nothing was written
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, fmt.Errorf("tensorio: %w", err)
	}
	c, err := list(io.NewSectionReader(file, 0, size))
	if err == nil {
		result, err = use(c)
	}
	if err != nil {
		return nil, fmt.Errorf("tensorio: read %s: %w", path, err)
	}
	return result, nil
}

// A catalogue is what a file's headers say, checked against the file's size.
type catalogue struct {
	format   Format
	size     int64
	entries  []entry
	metadata map[string]string
}

type entry struct {
	Info
	bytes int64
	read  func() (*tensor.Tensor, error)
}

func list(file *io.SectionReader) (*catalogue, error) {
	format, err := recognise(file)
	if err != nil {
		return nil, err
	}
	c := &catalogue{format: format, size: file.Size()}
	switch format {
	case NPY:
		err = c.listNPY(file)
	case NPZ:
		err = c.listNPZ(file)
	case Safetensors:
		err = c.listSafetensors(file)
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(c.entries, func(a, b entry) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(c.entries); i++ {
		if name := c.entries[i].Name; name == c.entries[i-1].Name {
			return nil, errorf(ErrFormat, "two tensors are named %q", name)
		}
	}
	return c, nil
}

func recognise(file *io.SectionReader) (Format, error) {
	start, err := io.ReadAll(io.NewSectionReader(file, 0, 32))
	if err != nil {
		return "", err
	}
	begins := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case begins(npyMagic):
		return NPY, nil
	case len(start) <= lengthBytes:
		return "", errorf(ErrFormat, "it is cut short: %d bytes are too few for any header", len(start))
	case start[lengthBytes] == '{':
		return Safetensors, nil
	case begins("PK\x03\x04"), begins("PK\x05\x06"):
		return NPZ, nil
	case string(start[4:lengthBytes]) == "\x00\x00\x00\x00" && strings.IndexByte(" \t\r\n", start[lengthBytes]) >= 0:
		return Safetensors, nil
	case start[0] == 0x80 && binary.LittleEndian.Uint64(start) < uint64(file.Size()):
		return Safetensors, nil // a damaged one, whose header has a length such as 0x280 that looks like a pickle
	case begins("\x80\x02"), begins("\x80\x03"), begins("\x80\x04"), begins("\x80\x05"):
		return "", errorf(ErrUnsupported, "it is a Python pickle; save it with numpy.save or safetensors.torch.save_file")
	case begins("\x89HDF"):
		return "", errorf(ErrUnsupported, "it is an HDF5 file; save its arrays with numpy.savez")
	case begins("\x1f\x8b"):
		return "", errorf(ErrFormat, "it is compressed with gzip; unpack it first")
	case begins("version https://git-lfs"):
		return "", errorf(ErrFormat, "it is a Git LFS pointer; fetch the file with git lfs pull")
	}
	return "", errorf(ErrFormat, "it is not a .npy, .npz or safetensors file")
}

func (c *catalogue) read(o *Options) (*File, error) {
	o = cmp.Or(o, &Options{})
	entries, err := c.choose(o.Names)
	if err != nil {
		return nil, err
	}
	var total int64
	for _, e := range entries {
		if e.Err != nil {
			return nil, c.about(e, e.Err)
		}
		total += min(e.bytes, math.MaxInt64-total)
	}
	const defaultUnpackLimit = 2 << 30
	if limit := cmp.Or(o.UnpackLimit, defaultUnpackLimit); total > max(limit, c.size) {
		return nil, errorf(ErrLimit, "it unpacks to %s, and UnpackLimit is %s", units.Bytes(total), units.Bytes(limit))
	}
	if total > host.Memory() {
		return nil, errorf(ErrLimit, "its tensors take %s, and there is %s of memory; read a few at a time with Options.Names",
			units.Bytes(total), units.Bytes(host.Memory()))
	}
	f := &File{Tensors: make(map[string]*tensor.Tensor, len(entries)), Metadata: c.metadata}
	for _, e := range entries {
		if f.Tensors[e.Name], err = e.read(); err != nil {
			return nil, c.about(e, cutShort(err))
		}
	}
	return f, nil
}

func (c *catalogue) choose(names []string) ([]entry, error) {
	if names == nil {
		return c.entries, nil
	}
	var chosen []entry
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		at, found := slices.BinarySearchFunc(c.entries, name,
			func(e entry, name string) int { return strings.Compare(e.Name, name) })
		if !found {
			return nil, fmt.Errorf("no tensor is named %q; it holds %s", name, c.names())
		}
		chosen = append(chosen, c.entries[at])
	}
	return chosen, nil
}

func (c *catalogue) about(e entry, err error) error {
	if c.format == NPY {
		return err
	}
	return inTensor(e.Name, err)
}

// names returns the first few names, for a message.
func (c *catalogue) names() string {
	const most = 8
	var names []string
	for _, e := range c.entries[:min(len(c.entries), most)] {
		names = append(names, e.Name)
	}
	if len(c.entries) > most {
		return fmt.Sprintf("%q and %d more", names, len(c.entries)-most)
	}
	return fmt.Sprintf("%q", names)
}

// cutShort explains an end of file, and passes on any other error.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errorf(ErrFormat, "it is cut short")
	}
	return err
}

// checkSize compares the bytes of elements that a header describes with those that follow it.
func checkSize(described, present int64) error {
	switch {
	case described > present:
		return errorf(ErrFormat, "it is cut short: the header describes %d bytes of elements, and %d follow it",
			described, present)
	case described < present:
		return errorf(ErrFormat, "the header describes %d bytes of elements, but %d follow it", described, present)
	}
	return nil
}

package tensorio

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tadpole/tadpole/internal/files/tensorbytes"
	"github.com/tadpole/tadpole/tensor"
)

const (
	npyMagic = "\x93NUMPY"
	// maxNPYHeader is the limit that NumPy reads with.
	maxNPYHeader = 10_000
)

// npyCodes are NumPy's type strings, less the byte order.
var npyCodes = map[tensor.DType]string{
	tensor.Bool: "b1",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
}

// npyKinds says what the type strings that no tensor can hold stand for, by their first letter.
var npyKinds = map[string]string{
	"c": "complex numbers", "O": "pickled Python objects", "U": "strings", "S": "byte strings",
	"M": "dates", "m": "time spans", "f": "floats of another width",
	"V": "raw bytes, which is how NumPy saves bfloat16; use safetensors for that",
}

// npyArray is what the header of a .npy file says.
type npyArray struct {
	Info
	bigEndian, fortran bool
	// The elements take bytes, from offset.
	offset, bytes int64
}

func (c *catalogue) listNPY(file *io.SectionReader) error {
	a, err := readNPYHeader(file, file.Size())
	if err != nil {
		return err
	}
	a.Name = nameless
	read := func() (*tensor.Tensor, error) { return a.read(io.NewSectionReader(file, a.offset, a.bytes)) }
	c.entries = []entry{{a.Info, a.bytes, read}}
	return nil
}

// readNPYHeader reads the start of a .npy file of the given size.
func readNPYHeader(r io.Reader, size int64) (*npyArray, error) {
	var start [len(npyMagic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return nil, cutShort(err)
	}
	if string(start[:len(npyMagic)]) != npyMagic {
		return nil, errorf(ErrFormat, "it is not a .npy array")
	}
	major, minor := start[len(npyMagic)], start[len(npyMagic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return nil, errorf(ErrUnsupported, "it has .npy version %d.%d, and only 1.0, 2.0 and 3.0 are known", major, minor)
	}
	var field [4]byte
	width := min(2*int(major), len(field))
	if _, err := io.ReadFull(r, field[:width]); err != nil {
		return nil, cutShort(err)
	}
	length := int64(binary.LittleEndian.Uint32(field[:]))
	a := &npyArray{offset: int64(len(start)+width) + length}
	switch {
	case a.offset > size:
		return nil, errorf(ErrFormat, "it is cut short: the header claims %d bytes of the %d that there are", a.offset, size)
	case length > maxNPYHeader:
		return nil, errorf(ErrLimit, "the header has %d bytes, and may have %d", length, maxNPYHeader)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return nil, cutShort(err)
	}
	if err := a.parse(string(text)); err != nil {
		return nil, errorf(ErrFormat, "the .npy header: %w", err)
	}
	if a.Err != nil {
		a.DType = 0
		return a, nil //nolint:nilerr // the header is sound, and Inspect reports it
	}
	var err error
	if a.bytes, err = tensorbytes.Size(a.DType, a.Shape); err != nil {
		return nil, errorf(ErrFormat, "%w", err)
	}
	if err = checkSize(a.bytes, size-a.offset); err != nil && a.bytes < size-a.offset {
		return nil, fmt.Errorf("%w; if more arrays were saved to the same file, use numpy.savez for them", err)
	}
	return a, err
}

// setType takes a type string, such as "<f4".
func (a *npyArray) setType(descr string) {
	code := descr
	a.bigEndian = tensorbytes.HostIsBigEndian
	if descr != "" && strings.IndexByte("<>|=", descr[0]) >= 0 {
		code = descr[1:]
		a.bigEndian = descr[0] == '>' || descr[0] != '<' && a.bigEndian
	}
	if code == "?" {
		code = npyCodes[tensor.Bool]
	}
	for dtype, known := range npyCodes {
		if code == known || descr == dtype.String() {
			a.DType = dtype
			return
		}
	}
	kind := cmp.Or(npyKinds[code[:min(len(code), 1)]], "an unknown kind of element")
	a.Err = errorf(ErrUnsupported, "dtype %.40q holds %s", descr, kind)
}

func (a *npyArray) read(r io.Reader) (*tensor.Tensor, error) {
	if !a.fortran {
		return tensorbytes.Read(r, a.DType, a.Shape, a.bigEndian)
	}
	reversed := slices.Clone(a.Shape)
	slices.Reverse(reversed)
	t, err := tensorbytes.Read(r, a.DType, reversed, a.bigEndian)
	if err != nil {
		return nil, err
	}
	return t.Transpose(), nil
}

func npyEncoder(f *File, names []string) (encoder, error) {
	if len(names) != 1 {
		return nil, errorf(ErrUnsupported, "a .npy file holds one tensor, not %d; use .npz or .safetensors", len(names))
	}
	return func(w io.Writer) error { return writeNPY(w, f.Tensors[names[0]]) }, checkForNumPy(f, names)
}

func checkForNumPy(f *File, names []string) error {
	if len(f.Metadata) > 0 {
		return errorf(ErrUnsupported, "NumPy's formats hold no metadata; clear it, or use .safetensors")
	}
	for _, name := range names {
		if dtype := f.Tensors[name].DType(); npyCodes[dtype] == "" {
			return inTensor(name, errorf(ErrUnsupported, "NumPy has no %v; cast it, or use .safetensors", dtype))
		}
	}
	return nil
}

// writeNPY writes version 1.0, whose header has room for any tensor's shape.
func writeNPY(w io.Writer, t *tensor.Tensor) error {
	const version, alignment = "\x01\x00", 64
	order := "<"
	if t.DType().Size() == 1 {
		order = "|"
	}
	var lengths []string
	for _, d := range t.Shape() {
		lengths = append(lengths, strconv.Itoa(d))
	}
	shape := strings.Join(lengths, ", ")
	if len(lengths) == 1 {
		shape += ","
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, npyCodes[t.DType()], shape)
	unpadded := len(npyMagic+version) + 2 + len(text+"\n")
	text += strings.Repeat(" ", -unpadded&(alignment-1)) + "\n"
	header := binary.LittleEndian.AppendUint16([]byte(npyMagic+version), uint16(len(text)))
	if _, err := w.Write(append(header, text...)); err != nil {
		return err
	}
	return tensorbytes.Write(w, t)
}

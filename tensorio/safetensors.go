package tensorio

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/files/tensorbytes"
	"github.com/tadpole/tadpole/tensor"
)

const (
	lengthBytes = 8
	// maxSafetensorsHeader is the format's own limit.
	maxSafetensorsHeader = 100_000_000
	metadataKey          = "__metadata__"
)

var safetensorsCodes = [...]string{
	tensor.Bool: "BOOL",
	tensor.Int8: "I8", tensor.Int16: "I16", tensor.Int32: "I32", tensor.Int64: "I64",
	tensor.Uint8: "U8", tensor.Uint16: "U16", tensor.Uint32: "U32", tensor.Uint64: "U64",
	tensor.Float16: "F16", tensor.BFloat16: "BF16", tensor.Float32: "F32", tensor.Float64: "F64",
}

// A span is a tensor's part of a safetensors header.
type span struct {
	name    string
	DType   string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

func (c *catalogue) listSafetensors(file *io.SectionReader) error {
	var length uint64
	if err := binary.Read(file, binary.LittleEndian, &length); err != nil {
		return cutShort(err)
	}
	switch {
	case length > uint64(file.Size()-lengthBytes):
		return errorf(ErrFormat, "it is cut short: the header claims %d bytes of the %d that there are", length, file.Size())
	case length > maxSafetensorsHeader:
		// No writer makes such a header, but one damaged bit in a large file does.
		return errorf(ErrFormat, "%w", errorf(ErrLimit, "the header has %d bytes, and may have %d", length, maxSafetensorsHeader))
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(file, text); err != nil {
		return cutShort(err)
	}
	spans, err := c.parseSafetensorsHeader(text)
	if err != nil {
		return errorf(ErrFormat, "the safetensors header: %w", err)
	}

	slices.SortFunc(spans, func(a, b span) int { return slices.Compare(a.Offsets, b.Offsets) })
	start, end := lengthBytes+int64(length), int64(0)
	for _, s := range spans {
		if s.Offsets[0] != end || s.Offsets[1] < end {
			return inTensor(s.name, errorf(ErrFormat, "it lies at bytes %v, but the tensors before it end at %d", s.Offsets, end))
		}
		e, err := s.entry(io.NewSectionReader(file, start+end, s.Offsets[1]-end))
		if err != nil {
			return inTensor(s.name, err)
		}
		c.entries, end = append(c.entries, e), s.Offsets[1]
	}
	return checkSize(end, file.Size()-start)
}

func (s span) entry(data io.Reader) (entry, error) {
	e := entry{Info: Info{Name: s.name, Shape: s.Shape}}
	code := slices.Index(safetensorsCodes[:], s.DType)
	switch {
	case code < 0:
		e.Err = errorf(ErrUnsupported, "tensors have no dtype like %.40q", s.DType)
		return e, nil
	case len(s.Shape) > array.MaxRank:
		e.Shape, e.Err = nil, errRank(s.Shape)
		return e, nil
	}
	dtype := tensor.DType(code)
	size, err := tensorbytes.Size(dtype, s.Shape)
	if err != nil {
		return e, errorf(ErrFormat, "%w", err)
	}
	if given := s.Offsets[1] - s.Offsets[0]; given != size {
		return e, errorf(ErrFormat, "%v%v takes %d bytes, but the header gives it %d", dtype, s.Shape, size, given)
	}
	e.DType, e.bytes = dtype, size
	e.read = func() (*tensor.Tensor, error) { return tensorbytes.Read(data, dtype, s.Shape, false) }
	return e, nil
}

func (c *catalogue) parseSafetensorsHeader(text []byte) (spans []span, err error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8")
	}
	d := json.NewDecoder(bytes.NewReader(text))
	err = readObject(d, func(name string) error {
		if name == metadataKey {
			return d.Decode(&c.metadata)
		}
		s := span{name: name}
		err := s.decode(d)
		spans = append(spans, s)
		return err
	})
	if err == nil && len(bytes.Trim(text[d.InputOffset():], " \t\r\n")) > 0 {
		err = errors.New("text follows its end")
	}
	return spans, err
}

func (s *span) decode(d *json.Decoder) error {
	err := readObject(d, func(key string) error {
		switch key {
		case "dtype":
			return d.Decode(&s.DType)
		case "shape":
			return d.Decode(&s.Shape)
		case "data_offsets":
			return d.Decode(&s.Offsets)
		}
		return d.Decode(new(json.RawMessage))
	})
	if err == nil && (s.DType == "" || s.Shape == nil || len(s.Offsets) != 2) {
		return errors.New("it lacks a dtype, a shape or two data_offsets")
	}
	return err
}

// readObject has value decode each member of a JSON object. Unlike Unmarshal, it minds the case of keys and
// refuses a repeated one.
func readObject(d *json.Decoder, value func(key string) error) error {
	if token, err := d.Token(); token != json.Delim('{') {
		return cmp.Or(err, errors.New("it is not a JSON object"))
	}
	seen := map[string]bool{}
	for d.More() {
		token, err := d.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		if seen[key] {
			return fmt.Errorf("the key %.80q is repeated", key)
		}
		seen[key] = true
		if err := value(key); err != nil {
			return fmt.Errorf("%.80q: %w", key, err)
		}
	}
	_, err := d.Token()
	return err
}

func safetensorsEncoder(f *File, names []string) (encoder, error) {
	// With the widest first, every tensor is aligned for a reader that maps the file.
	slices.SortStableFunc(names, func(a, b string) int { return f.Tensors[b].DType().Size() - f.Tensors[a].DType().Size() })
	header, err := safetensorsHeader(f, names)
	return func(w io.Writer) error {
		if _, err := w.Write(header); err != nil {
			return err
		}
		for _, name := range names {
			if err := tensorbytes.Write(w, f.Tensors[name]); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func safetensorsHeader(f *File, names []string) ([]byte, error) {
	members := make(map[string]any, len(names)+1)
	for key, value := range f.Metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, errorf(ErrUnsupported, "the metadata for %q is not UTF-8", key)
		}
		members[metadataKey] = f.Metadata
	}
	var end int64
	for _, name := range names {
		t := f.Tensors[name]
		size, err := tensorbytes.Size(t.DType(), t.Shape())
		switch {
		case err != nil:
			return nil, inTensor(name, err)
		case name == metadataKey:
			return nil, inTensor(name, errorf(ErrUnsupported, "safetensors reserves the name"))
		}
		members[name] = span{DType: safetensorsCodes[t.DType()], Shape: t.Shape(), Offsets: []int64{end, end + size}}
		end += size
	}
	text, err := json.Marshal(members)
	if err != nil {
		return nil, err
	}
	text = append(text, bytes.Repeat([]byte{' '}, -len(text)&(lengthBytes-1))...)
	if len(text) > maxSafetensorsHeader {
		return nil, errorf(ErrLimit, "the header would have %d bytes, and may have %d", len(text), maxSafetensorsHeader)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}

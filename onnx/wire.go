package onnx

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tadpole/tadpole/onnx/internal/schema"
)

// largeField is the size in bytes from which a field is not handed to protobuf whole.
const largeField = 4096

// A wireReader decodes protobuf from a file, and reads each large raw_data straight into the memory that its
// tensor will keep. proto.Unmarshal would need the whole file in memory, and would copy the weights out of it.
type wireReader struct {
	*bufio.Reader
	source *io.SectionReader
	field  []byte
	memory slab
	// reads fills the large fields while the decoding goes on. Wait for it before looking at them.
	reads *errgroup.Group
}

func newWireReader(source io.ReaderAt, size int) *wireReader {
	section := io.NewSectionReader(source, 0, int64(size))
	return &wireReader{Reader: bufio.NewReaderSize(section, 4*largeField), source: section, reads: newReads()}
}

// newReads returns a group for reading weights. Most of that time goes on page faults, which cores can share.
func newReads() *errgroup.Group {
	reads := new(errgroup.Group)
	reads.SetLimit(runtime.GOMAXPROCS(0))
	return reads
}

// readLater skips so many bytes, and returns the memory that they are being read into.
func (r *wireReader) readLater(size int) []byte {
	offset, _ := r.source.Seek(-int64(r.Buffered()), io.SeekCurrent) // a section fails to seek only before its start
	_, _ = r.source.Seek(int64(size), io.SeekCurrent)
	r.Reset(r.source)
	data := r.memory.take(size, r.source.Size()-offset-int64(size))
	r.reads.Go(func() error {
		_, err := io.ReadFull(io.NewSectionReader(r.source, offset, int64(size)), data)
		return err
	})
	return data
}

// readMessage fills a message from the next size bytes.
func (r *wireReader) readMessage(m protoreflect.Message, size, depth int) error {
	if depth > protowire.DefaultRecursionLimit {
		return errors.New("its messages nest too deeply")
	}
	for size > 0 {
		number, header, payload, err := r.peekField(size)
		if err != nil {
			return err
		}
		size -= header + payload
		field := m.Descriptor().Fields().ByNumber(number)
		stored, isTensor := m.Interface().(*schema.Tensor)
		switch large := payload >= largeField; {
		case field == nil:
			_, err = r.Discard(header + payload)
		case large && field.Message() != nil:
			_, _ = r.Discard(header) // it has been peeked
			err = r.readMessage(childOf(m, field), payload, depth+1)
		case large && isTensor && field.Name() == "raw_data":
			_, _ = r.Discard(header)
			stored.RawData = r.readLater(payload)
		default:
			err = r.mergeField(m, header+payload)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// peekField measures the next field, which must end within limit bytes. Only a delimited field has a payload.
func (r *wireReader) peekField(limit int) (number protowire.Number, header, payload int, err error) {
	start, err := r.Peek(min(limit, 2*binary.MaxVarintLen64))
	if err != nil {
		return 0, 0, 0, err
	}
	number, kind, tag := protowire.ConsumeTag(start)
	if tag < 0 || !number.IsValid() {
		return 0, 0, 0, errors.New("a field has a bad number")
	}
	length, n := uint64(0), protowire.ConsumeFieldValue(number, kind, start[tag:])
	if kind == protowire.BytesType {
		length, n = protowire.ConsumeVarint(start[tag:])
	}
	switch {
	case n < 0:
		return 0, 0, 0, protowire.ParseError(n)
	case length > uint64(limit-tag-n):
		return 0, 0, 0, io.ErrUnexpectedEOF
	}
	return number, tag + n, int(length), nil
}

func (r *wireReader) mergeField(m protoreflect.Message, size int) error {
	r.field = slices.Grow(r.field[:0], size)[:size]
	if _, err := io.ReadFull(r, r.field); err != nil {
		return err
	}
	return proto.UnmarshalOptions{Merge: true, DiscardUnknown: true, AllowPartial: true}.Unmarshal(r.field, m.Interface())
}

// childOf returns the message that the next occurrence of a field fills.
func childOf(m protoreflect.Message, field protoreflect.FieldDescriptor) protoreflect.Message {
	if field.IsList() {
		return m.Mutable(field).List().AppendMutable().Message()
	}
	return m.Mutable(field).Message()
}

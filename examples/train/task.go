package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/examples/internal/digits"
	"github.com/tadpole/tadpole/tensor"
)

const classes = 10

// A task is a data set, and the sizes that suit it.
type task struct {
	train, test           set
	fullScale             float64 // the greatest value of a pixel
	hidden, batch, epochs int
}

// A set is images, one in each row, and their labels.
type set struct {
	images, labels *tensor.Tensor
	height, width  int
}

func (s set) len() int { return s.labels.Shape()[0] }

func (t *task) stepsPerEpoch() int { return (t.train.len() + t.batch - 1) / t.batch }

// loadTask reads the IDX files in a folder or, if that is "", the embedded digits.
func loadTask(folder string) (*task, error) {
	if folder == "" {
		train, test, err := digits.Load()
		return &task{
			train: set{train.Images, train.Labels, 8, 8}, test: set{test.Images, test.Labels, 8, 8},
			fullScale: 1, hidden: 64, batch: 64, epochs: 30,
		}, err
	}
	train, err := readSet(folder, "train")
	if err != nil {
		return nil, err
	}
	test, err := readSet(folder, "t10k")
	if err != nil {
		return nil, err
	}
	if train.height != test.height || train.width != test.width {
		return nil, fmt.Errorf("%s: the training images have %dx%d pixels, and the test images %dx%d",
			folder, train.height, train.width, test.height, test.width)
	}
	return &task{train: train, test: test, fullScale: 255, hidden: 256, batch: 128, epochs: 5}, nil
}

func readSet(folder, prefix string) (set, error) {
	images, err := readIDX(folder, prefix+"*-images?idx3-ubyte*", 3)
	if err != nil {
		return set{}, err
	}
	labels, err := readIDX(folder, prefix+"*-labels?idx1-ubyte*", 1)
	if err != nil {
		return set{}, err
	}
	values, err := tensor.Data[uint8](labels)
	switch n := images.Shape()[0]; {
	case err != nil:
		return set{}, err
	case n != len(values):
		return set{}, fmt.Errorf("%s: %s has %d images and %d labels", folder, prefix, n, len(values))
	case slices.Max(values) >= classes:
		return set{}, fmt.Errorf("%s: %s has the label %d, but there are %d classes", folder, prefix, slices.Max(values), classes)
	}
	return set{images.Reshape(len(values), -1), labels, images.Shape()[1], images.Shape()[2]}, nil
}

// readIDX reads the first file whose name, in lower case, matches a pattern.
func readIDX(folder, pattern string, rank int) (*tensor.Tensor, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if matched, _ := filepath.Match(pattern, strings.ToLower(entry.Name())); !matched || entry.IsDir() {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		t, err := parseIDX(data, rank)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return t, nil
	}
	return nil, fmt.Errorf("%s has no file named like %s", folder, pattern)
}

// parseIDX takes the contents of an IDX file of bytes, gzipped or not: four bytes that give the type and the rank,
// then big-endian lengths, then the elements.
func parseIDX(data []byte, rank int) (*tensor.Tensor, error) {
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		if data, err = io.ReadAll(unzipped); err != nil {
			return nil, err
		}
	}
	const unsignedByte = 0x08
	header := 4 + 4*rank
	if len(data) <= header || !bytes.HasPrefix(data, []byte{0, 0, unsignedByte, byte(rank)}) {
		return nil, fmt.Errorf("it is empty, or not an IDX file of bytes with rank %d", rank)
	}
	dims := make([]int, rank)
	for axis := range dims {
		dims[axis] = int(binary.BigEndian.Uint32(data[4+4*axis:]))
	}
	t := tensor.Of(data[header:], dims...)
	if t.Err() != nil {
		return nil, fmt.Errorf("its header gives the shape %v, but %d bytes follow", dims, len(data)-header)
	}
	return t, nil
}

package cuda

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/tensor"
)

// randomView returns random numbers in a layout whose axes may be permuted, reversed or repeated.
func randomView(random *rand.Rand) *array.Array {
	dims := make([]int, random.IntN(5))
	for axis := range dims {
		dims[axis] = random.IntN(7)
	}
	whole := array.New(uint8(tensor.Uint16), 2, dims)
	for i := range whole.Bytes() {
		whole.Bytes()[i] = byte(random.Uint32())
	}
	view := &array.Array{Data: whole.Data, Width: whole.Width}
	for _, axis := range random.Perm(len(dims)) {
		stride := whole.Strides[axis] * []int{1, 1, 1, 0, -1}[random.IntN(5)]
		if stride < 0 && whole.Len() > 0 {
			view.Data = unsafe.Add(view.Data, -stride*(dims[axis]-1)*view.Width)
		}
		view.Dims, view.Strides = append(view.Dims, dims[axis]), append(view.Strides, stride)
	}
	return view
}

func packed(a *array.Array) []byte {
	dense := array.New(a.Type, a.Width, a.Dims)
	array.Copy(&dense, a)
	return dense.Bytes()
}

func TestChunksCoverEveryLayoutInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for trial := range 2000 {
		source := &chunker{chunkBytes: 2 << random.IntN(7)}
		var want, got []byte
		for range 3 {
			view := randomView(random)
			source.transfers = append(source.transfers, transfer{view, driver.Pointer(len(want))})
			want = append(want, packed(view)...)
		}
		for p := new(chunk); source.next(p); got = append(got, packed(&p.host)...) {
			if int(p.device) != len(got) || p.bytes() == 0 || p.bytes() > source.chunkBytes {
				t.Fatalf("trial %d: %d bytes at %d follow the first %d", trial, p.bytes(), p.device, len(got))
			}
		}
		if !bytes.Equal(got, want) {
			t.Fatalf("trial %d: the chunks hold other elements than the arrays", trial)
		}
	}
}

package mpi

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A request is one all-reduce or broadcast, whose data is replaced by the result. Once awaited, it can be posted again.
type request struct {
	// title names the exchange alike on all ranks, and source is where this one asked for it.
	title, source string
	// sum is the dtype to add up, or 0 for a broadcast from root.
	sum  tensor.DType
	root int

	inFlight atomic.Bool
	// signature is the text that every rank must agree on: the title, and the tensors' dtypes and shapes.
	signature []byte
	data      []byte
	task      func()
	done      chan error
}

func (r *request) String() string {
	if r.source == "" {
		return string(r.signature)
	}
	return string(r.signature) + " at " + r.source
}

// post fills a request from dense tensors, and queues it.
func (c *commThread) post(r *request, tensors []*tensor.Tensor) (err error) {
	if r.inFlight.Swap(true) {
		return fmt.Errorf("the collective at %s: a run that failed left it unfinished, or two goroutines are running it", r.source)
	}
	bytes := 0
	r.signature = append(r.signature[:0], r.title...)
	for _, t := range tensors {
		r.signature = appendDescription(append(r.signature, ' '), t)
		bytes += len(ir.ArrayOf(t).Bytes())
	}
	if r.data, err = c.getBuffer(bytes); err != nil {
		return err
	}
	rest := r.data
	for _, t := range tensors {
		rest = rest[copy(rest, ir.ArrayOf(t).Bytes()):]
	}
	c.enqueue(r)
	return nil
}

// appendDescription appends a text such as "float32[2 3]". Unlike fmt, it allocates nothing.
func appendDescription(text []byte, t *tensor.Tensor) []byte {
	text = append(append(text, t.DType().String()...), '[')
	for axis, length := range ir.ArrayOf(t).Dims {
		if axis > 0 {
			text = append(text, ' ')
		}
		text = strconv.AppendInt(text, int64(length), 10)
	}
	return append(text, ']')
}

// await waits for a request and fills a dense tensor from it. If the context ends first, the request keeps
// its buffer, since MPI may still write there.
func (c *commThread) await(ctx context.Context, r *request, into *tensor.Tensor) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-r.done:
		if err == nil {
			copy(ir.ArrayOf(into).Bytes(), r.data)
		}
		c.putBuffer(r.data)
		r.inFlight.Store(false)
		return err
	}
}

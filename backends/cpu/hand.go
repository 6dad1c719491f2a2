package cpu

import (
	"time"
	"unsafe"

	"github.com/tadpole/tadpole/internal/device/cpujob"
)

// A hand is one goroutine's part in a round.
type hand struct {
	cpujob.Worker
	scratch block
	track   int
	piece   *piece // of its last chunk
	since   time.Duration
}

func (h *hand) join(f *frame) {
	h.Context, h.Scratch = f.ctx, h.scratch.reserve(f.executable.scratchBytes)
}

// do runs the round's chunks from first up to end, and reports whether the run is still wanted.
func (h *hand) do(f *frame, first, end int) bool {
	for chunk := first; chunk < end; chunk++ {
		if p := h.piece; p == nil || chunk < p.first || chunk >= p.first+p.Chunks {
			h.turnTo(f, f.round.pieceOf(chunk))
		}
		step := int64(h.piece.step)
		if f.fault.Load() > step && h.piece.Run(&h.Worker, chunk-h.piece.first) {
			f.noteFault(step)
		}
		h.Fresh = false
		if f.round.chunks > 1 && f.ctx.Err() != nil {
			return false
		}
	}
	return true
}

// turnTo ends the span of the last piece, and points the worker at the memory of p, which may be nil.
func (h *hand) turnTo(f *frame, p *piece) {
	if h.piece != nil {
		f.recordSpan(h.piece.step, h.track, h.since)
	}
	h.piece = p
	if p != nil {
		h.Buffers, h.Shared = f.buffers(p.step), unsafe.Add(f.arena.data, p.shared)
		h.Fresh, h.since = true, f.now()
	}
}

func (h *hand) leave(f *frame) {
	h.turnTo(f, nil)
	h.Worker = cpujob.Worker{}
}

func (r *round) pieceOf(chunk int) *piece {
	low, high := 0, len(r.pieces)
	for high-low > 1 {
		if middle := (low + high) / 2; r.pieces[middle].first <= chunk {
			low = middle
		} else {
			high = middle
		}
	}
	return &r.pieces[low]
}

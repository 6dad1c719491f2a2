package array

import (
	"context"
	"slices"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// adviseHuge asks for huge pages under a large block, which Go's heap does not. They are quicker
// to touch for the first time, and spare a loop that strides or gathers most of its TLB misses.
// A kernel that lacks either kind of advice refuses it, which is fine.
func adviseHuge(ctx context.Context, block []byte) {
	if len(block) < 2*hugePage || unix.Madvise(hugePagesOf(block), unix.MADV_HUGEPAGE) != nil {
		return
	}
	// Memory that the heap has used before lies in small pages. The kernel must copy them, so it gets a few at a time.
	for pages := range slices.Chunk(hugePagesOf(block), 2*hugePage) {
		if ctx.Err() != nil {
			return
		}
		_ = unix.Madvise(pages, unix.MADV_COLLAPSE)
	}
}

// Discard gives a large block's pages back to the system now, which Go would do only some time after its next
// collection. The block stays valid, with undefined contents.
func Discard(block []byte) {
	if len(block) >= 2*hugePage {
		_ = unix.Madvise(hugePagesOf(block), unix.MADV_DONTNEED)
	}
}

// hugePagesOf returns the whole huge pages within a block that is longer than one.
func hugePagesOf(block []byte) []byte {
	whole := block[-uintptr(start(block))%hugePage:]
	return whole[:len(whole)&^(hugePage-1)]
}

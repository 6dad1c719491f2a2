package simd

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/kernels/internal/simd/pages"
)

// The sizes of the spill areas in the frames of callSmall, callLarge and callHuge. Most kernels take the small one,
// and so do not make a goroutine's stack grow. The huge one holds 16,384 of the widest vectors.
const smallFrame, largeFrame, hugeFrame = 1 << 10, 16 << 10, 1 << 20

// largestCode is as far as NEON's longest branch reaches.
const largestCode = 128 << 20

// Code is a function in executable memory. Any number of goroutines may call it at once.
type Code struct {
	entry    unsafe.Pointer
	assembly *machine.Assembly
	pages    []byte
	cleanup  runtime.Cleanup
}

func (b *Builder) assemble() *machine.Assembly {
	b.selector.Return(b.streamed)
	return b.program.Assemble(b.isa.target)
}

// Finish returns the function, after which b cannot be used. It fails if the function is too large, or if
// the system refuses executable memory.
func (b *Builder) Finish() (*Code, error) {
	assembly := b.assemble()
	if assembly.FrameBytes > hugeFrame {
		return nil, fmt.Errorf("the kernel would spill %d bytes, and the limit is %d", assembly.FrameBytes, hugeFrame)
	}
	if len(assembly.Code) > largestCode {
		return nil, fmt.Errorf("the kernel would be %d bytes of code, and the limit is %d", len(assembly.Code), largestCode)
	}
	mapped, err := pages.Map(assembly.Code)
	if err != nil {
		return nil, fmt.Errorf("executable memory was refused: %w", err)
	}
	assembly.Code = nil
	c := &Code{entry: unsafe.Pointer(&mapped[assembly.Entry]), assembly: assembly, pages: mapped}
	c.cleanup = runtime.AddCleanup(c, pages.Unmap, mapped)
	return c, nil
}

// Call runs the function on a block of 8-byte slots, whose type must show the garbage collector its pointers.
// The result is 0 unless a Return saw a true lane. A call cannot be preempted, so keep it to about 100 µs.
func (c *Code) Call(args unsafe.Pointer) uint64 {
	var result uint64
	switch frame := c.assembly.FrameBytes; {
	case frame <= smallFrame:
		result = callSmall(c.entry, args)
	case frame <= largeFrame:
		result = callLarge(c.entry, args)
	default:
		result = callHuge(c.entry, args)
	}
	runtime.KeepAlive(c)
	return result
}

// Listing returns the function in the syntax of GNU as, with its loops labelled and indented.
func (c *Code) Listing() string { return c.assembly.Listing() }

// DropListing frees the instructions, which take ten times the code's memory. Listing is empty afterwards.
func (c *Code) DropListing() { c.assembly = &machine.Assembly{FrameBytes: c.assembly.FrameBytes} }

// Free returns the function's pages now, which otherwise happens after c becomes unreachable.
// No Call may be running or follow. A second Free does nothing.
func (c *Code) Free() {
	if c.pages != nil {
		c.cleanup.Stop()
		pages.Unmap(c.pages)
		c.pages, c.entry = nil, nil
	}
}

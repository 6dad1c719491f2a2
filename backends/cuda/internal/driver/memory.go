package driver

import "unsafe"

// Pointer is an address as the GPU sees it.
type Pointer uintptr

// Add returns the address that lies some bytes after p.
func (p Pointer) Add(bytes int) Pointer { return p + Pointer(bytes) }

// Host returns the host's view of an address that lies in memory from AllocPinned.
func (p Pointer) Host() unsafe.Pointer { return foreign(uintptr(p)) }

// Alloc returns device memory. The size must not be zero.
func (x *Context) Alloc(bytes int) (Pointer, error) {
	return get[Pointer](x.cuda, cuMemAlloc, uintptr(bytes))
}

// Free releases what Alloc returned. It may wait for all the work on the GPU.
func (x *Context) Free(p Pointer) error { return x.release(cuMemFree, uintptr(p)) }

// AllocPinned returns page-locked host memory, which kernels reach at the same address as the host.
func (x *Context) AllocPinned(bytes int) (Pointer, error) {
	return get[Pointer](x.cuda, cuMemHostAlloc, uintptr(bytes), 0)
}

// FreePinned releases what AllocPinned returned.
func (x *Context) FreePinned(p Pointer) error { return x.release(cuMemFreeHost, uintptr(p)) }

// Upload queues a copy from pinned memory to the device.
func (x *Context) Upload(s Stream, to, pinned Pointer, bytes int) error {
	return x.cuda.do(cuMemcpyHtoDAsync, uintptr(to), uintptr(pinned), uintptr(bytes), uintptr(s))
}

// Download queues a copy from the device to pinned memory.
func (x *Context) Download(s Stream, pinned, from Pointer, bytes int) error {
	return x.cuda.do(cuMemcpyDtoHAsync, uintptr(pinned), uintptr(from), uintptr(bytes), uintptr(s))
}

// Copy queues a copy between two places on the device that do not overlap.
func (x *Context) Copy(s Stream, to, from Pointer, bytes int) error {
	return x.cuda.do(cuMemcpyDtoDAsync, uintptr(to), uintptr(from), uintptr(bytes), uintptr(s))
}

// Fill queues the setting of 32-bit words of device memory.
func (x *Context) Fill(s Stream, p Pointer, value uint32, words int) error {
	return x.cuda.do(cuMemsetD32Async, uintptr(p), uintptr(value), uintptr(words), uintptr(s))
}

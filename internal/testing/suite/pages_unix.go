//go:build linux || darwin

package suite

import (
	"os"

	"golang.org/x/sys/unix"
)

// guarded returns at least the given number of bytes, between two pages that fault when touched.
func guarded(bytes int) (usable []byte, free func() error, err error) {
	page := os.Getpagesize()
	size := (bytes/page + 1) * page
	all, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, nil, err
	}
	usable = all[page : page+size]
	return usable, func() error { return unix.Munmap(all) }, unix.Mprotect(usable, unix.PROT_READ|unix.PROT_WRITE)
}

//go:build !(linux || darwin)

package suite

// guarded has no guard pages here, so only stray writes close to the start of a tensor are noticed.
func guarded(bytes int) (usable []byte, free func() error, err error) {
	const multiple = 4096
	return make([]byte, (bytes/multiple+1)*multiple), func() error { return nil }, nil
}

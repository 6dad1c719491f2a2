//go:build !linux

package array

import "context"

func adviseHuge(context.Context, []byte) {}

// Discard does nothing here: the collector frees a block in its own time.
func Discard([]byte) {}

//go:build !windows

package host

import "time"

var origin = time.Now()

// Now reads a monotonic clock, with an arbitrary origin, that is fine enough to time one step.
func Now() time.Duration { return time.Since(origin) }

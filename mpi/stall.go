package mpi

import (
	"fmt"
	"os"
	"time"
)

// longestGap is the most that a stopwatch counts between two readings.
const longestGap = time.Second

// A stopwatch that is read often leaves out the time for which the job was suspended, which is no stall.
type stopwatch struct {
	read  time.Time
	total time.Duration
}

func (s *stopwatch) elapsed() time.Duration {
	now := time.Now()
	s.read, s.total = now, s.total+min(now.Sub(s.read), longestGap)
	return s.total
}

func (c *commThread) reportStall(place string) {
	fmt.Fprintf(os.Stderr, "tadpole/mpi: waited %v for the other ranks in %s; ending the job\n", c.timeout, place)
}

// exitAfterTimeout guards a call that cannot be polled. Launchers end a job when one rank fails.
func (c *commThread) exitAfterTimeout(function string) (stop func()) {
	returned := make(chan struct{})
	go func() {
		for waited := (stopwatch{read: time.Now()}); waited.elapsed() <= c.timeout; {
			select {
			case <-returned:
				return
			case <-time.After(longestGap / 10):
			}
		}
		c.reportStall(function)
		os.Exit(1)
	}()
	return func() { close(returned) }
}

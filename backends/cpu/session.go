package cpu

import (
	"sync"
	"sync/atomic"
)

// A session is one runtime's workers, and the frames that its plans share.
type session struct {
	processor
	pool *pool

	spare atomic.Pointer[frame] // lets a lone caller take its frame with no lock
	mu    sync.Mutex
	idle  []*frame
}

func (s *session) Close() error {
	s.pool.close()
	s.dropFrames()
	return nil
}

func (s *session) takeFrame() *frame {
	if f := s.spare.Swap(nil); f != nil {
		return f
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return &frame{}
	}
	last := len(s.idle) - 1
	f := s.idle[last]
	s.idle[last], s.idle = nil, s.idle[:last]
	return f
}

// returnFrame keeps a few frames for each worker, so that a burst of callers leaves little behind.
func (s *session) returnFrame(f *frame) {
	if s.spare.CompareAndSwap(nil, f) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) < 4*s.workers {
		s.idle = append(s.idle, f)
	}
}

func (s *session) dropFrames() {
	s.spare.Store(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = nil
}

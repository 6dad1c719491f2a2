package onnx

import (
	"context"

	"github.com/tadpole/tadpole/internal/array"
)

// A slab cuts the memory for a model's weights from large blocks. Most weights are too small to get huge pages of
// their own, and in small pages a decoder, which streams them all for each token, takes half as long again.
type slab struct{ free []byte }

// take returns so many bytes, aligned for vectors. The file that they come from has at most left bytes more to ask for.
func (s *slab) take(bytes int, left int64) []byte {
	const cacheLine, block = 64, 256 << 20
	if bytes > len(s.free) {
		s.free = array.Allocate(context.Background(), max(bytes, int(min(int64(bytes)+left, block))))
	}
	taken := s.free[:bytes:bytes]
	s.free = s.free[min(bytes+-bytes&(cacheLine-1), len(s.free)):]
	return taken
}

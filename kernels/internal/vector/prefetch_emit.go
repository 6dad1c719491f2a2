package vector

import "github.com/tadpole/tadpole/kernels/internal/simd"

// prefetch moves a pass's prefetchers over one point.
func (n *nest) prefetch(pass int, p point) {
	if len(n.prefetchers) == 0 {
		return
	}
	for _, v := range n.kernel.Values {
		if s, ok := n.prefetchers[v.ID]; ok && s.pass == pass && n.instance(v, p).point == p {
			n.prefetchAt(s, v.At.Offset+s.ahead, v.Type.Size(), p)
		}
	}
}

func (n *nest) prefetchAt(s prefetcher, offset, size int, p point) {
	switch s.pattern {
	case vectorEachVector:
		n.prefetchVector(n.memory(s.slot, offset, p), p.vector, size)
	case vectorEachStep:
		n.prefetchVector(n.memory(s.slot, offset, p), p.step, size)
	case lineEachRow:
		if p.step == 0 {
			n.Prefetch(n.memory(s.slot, offset, p))
		}
	case lineEachStep:
		if p.row == 0 {
			n.Prefetch(n.memory(s.slot, offset, p))
		}
	case linesEachBlock:
		bytes := n.count(n.unrolled) * s.strides[len(s.strides)-1] * size
		if line := p.step*n.vectors + p.vector; line*cacheLine < bytes {
			n.Prefetch(n.memory(s.slot, offset, point{}).Plus(line * cacheLine))
		}
	case lineEachLane:
		along := s.strides[n.lane]
		for lane := p.row; lane < n.width(p.vector); lane += n.count(n.row) { // the block's rows share out the lanes
			if apart := abs(along) * size; lane*apart%cacheLine < apart {
				n.Prefetch(n.memory(s.slot, offset+lane*along, point{vector: p.vector}))
			}
		}
	}
}

// prefetchVector asks for the lines that start within a vector, given its place in a run of them.
func (n *nest) prefetchVector(at simd.Mem, place, size int) {
	bytes := n.lanes * size
	for offset := -place * bytes & (cacheLine - 1); offset < bytes; offset += cacheLine {
		n.Prefetch(at.Plus(offset))
	}
}

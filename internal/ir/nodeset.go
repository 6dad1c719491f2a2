package ir

import mathbits "math/bits"

// nodeSet is a set of one graph's nodes. It has a bit for each ID, since with a map and a sort
// Needed would keep a cancelled first run of a large graph waiting.
type nodeSet struct {
	words     []uint64
	withoutID map[*Node]bool
}

// add reports whether n is new.
func (s *nodeSet) add(n *Node) (isNew bool) {
	if n.ID < 0 {
		if s.withoutID == nil {
			s.withoutID = map[*Node]bool{}
		}
		isNew, s.withoutID[n] = !s.withoutID[n], true
		return isNew
	}
	word, bit := n.ID/64, uint64(1)<<(n.ID%64)
	if word >= len(s.words) {
		s.words = append(s.words, make([]uint64, word+1-len(s.words))...)
	}
	isNew = s.words[word]&bit == 0
	s.words[word] |= bit
	return isNew
}

// sorted takes all the set's nodes in any order, and returns them by ascending ID.
// A node's place is the number of bits that are set below its own.
func (s *nodeSet) sorted(nodes []*Node) []*Node {
	before, count := make([]int, len(s.words)), len(s.withoutID)
	for i, word := range s.words {
		before[i], count = count, count+mathbits.OnesCount64(word)
	}
	sorted, next := make([]*Node, count), 0
	for _, n := range nodes {
		if n.ID < 0 {
			sorted[next], next = n, next+1
			continue
		}
		below := s.words[n.ID/64] & (1<<(n.ID%64) - 1)
		sorted[before[n.ID/64]+mathbits.OnesCount64(below)] = n
	}
	return sorted
}

package fold

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// digests returns, by ID, a hash of how each constant value is computed. Two plans of one graph that compute
// a constant alike get the same hash, and share it.
func digests(p *tir.Program, facts *tir.Analysis) []plan.Digest {
	keys := make([]plan.Digest, len(p.Values))
	var text []byte
	put := func(numbers ...int) {
		text = binary.AppendVarint(text, int64(len(numbers)))
		for _, n := range numbers {
			text = binary.AppendVarint(text, int64(n))
		}
	}
	for _, v := range p.Values {
		if !facts.Of(v).Constant {
			continue
		}
		text = binary.AppendUvarint(text[:0], v.Bits)
		put(int(v.Kind), int(v.Op), int(v.Type), v.Stride, v.Limit, len(v.Args))
		put(v.Dims...)
		if v.Kind == tir.Leaf || v.Kind == tir.Routine { // whose data or attributes are their node's
			put(v.Node.ID)
		}
		if r := v.Routine; r != nil {
			put(int(r.Task), r.Rows, r.Len, r.Width, r.Count)
		}
		for _, m := range slices.Concat(v.Maps, v.TADs) {
			put(m.Offset)
			put(m.Dims...)
			put(m.Strides...)
		}
		for _, arg := range v.Args {
			text = append(text, keys[arg.ID][:]...)
		}
		keys[v.ID] = sha256.Sum256(text)
	}
	return keys
}

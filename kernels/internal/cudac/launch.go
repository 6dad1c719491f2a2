package cudac

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tadpole/tadpole/internal/device/cudajob"
)

// A part is the code for some blocks of a launch, or else a call to cuBLAS.
type part struct {
	strategy string
	// body finds its block's number in block_in_part.
	body                    string
	blocks, threads, shared int
	buffers                 map[int]bool
	gemm                    *cudajob.Gemm
}

func bufferName(buffer int) string { return "b" + strconv.Itoa(buffer) }

// launches runs independent chains of parts side by side, putting as many in each launch as it holds.
func (e *stepEmitter) launches(chains [][]part) ([]cudajob.Launch, error) {
	var launches []cudajob.Launch
	for depth := 0; ; depth++ {
		var batches [][]part
		for _, chain := range chains {
			if depth >= len(chain) {
				continue
			}
			p := chain[depth]
			if p.blocks > math.MaxInt32 {
				return nil, fmt.Errorf("a kernel needs %d thread blocks, and CUDA allows %d", p.blocks, math.MaxInt32)
			}
			if last := len(batches) - 1; last >= 0 && fits(batches[last], p) {
				batches[last] = append(batches[last], p)
			} else {
				batches = append(batches, []part{p})
			}
		}
		if len(batches) == 0 {
			return launches, nil
		}
		for _, batch := range batches {
			launches = append(launches, e.launch(batch))
		}
	}
}

// fits reports whether p can join a launch.
func fits(batch []part, p part) bool {
	const mostParts, mostBuffers = 16, 256
	blocks, shared, buffers := int64(p.blocks), p.shared, len(p.buffers)
	for _, other := range batch {
		blocks, shared, buffers = blocks+int64(other.blocks), shared+other.shared, buffers+len(other.buffers)
	}
	return p.gemm == nil && p.threads == batch[0].threads && len(batch) < mostParts &&
		blocks <= math.MaxInt32 && shared <= sharedLimit && buffers <= mostBuffers
}

// launch gives each part its own range of blocks.
func (e *stepEmitter) launch(parts []part) cudajob.Launch {
	l := cudajob.Launch{Block: parts[0].threads, Gemm: parts[0].gemm, Strategy: parts[0].strategy}
	if l.Gemm != nil {
		return l
	}
	var body strings.Builder
	var strategies []string
	used := map[int]bool{}
	for _, p := range parts {
		text := fmt.Sprintf("// %s\nconst u32 block_in_part = %s;\n%s", p.strategy, sum("blockIdx.x", number(-l.Grid)), p.body)
		if len(parts) > 1 {
			text = fmt.Sprintf("if (blockIdx.x < %d) {\n%s  return;\n}\n", l.Grid+p.blocks, indent(text))
		}
		body.WriteString(text)
		l.Grid, l.Shared = l.Grid+p.blocks, l.Shared+p.shared
		maps.Copy(used, p.buffers)
		strategies = append(strategies, p.strategy)
	}
	l.Strategy = strings.Join(slices.Compact(strategies), "; ")

	var parameters, opening strings.Builder
	if e.guarded {
		fmt.Fprintf(&opening, "if (*fault != %#x) return;\n", uint32(cudajob.NoFault))
	}
	for _, i := range slices.Sorted(maps.Keys(used)) {
		if b := e.buffers[i]; b.inScratch {
			fmt.Fprintf(&opening, "%[1]s* const %[2]s = (%[1]s*)(scratch + %[3]d);\n", ctype(b.dtype), bufferName(i), b.offset)
		} else {
			fmt.Fprintf(&parameters, "%s* %s, ", ctype(b.dtype), bufferName(i))
			l.Buffers = append(l.Buffers, i)
		}
	}
	head := fmt.Sprintf(`extern "C" __global__ void __launch_bounds__(%d) `, l.Block)
	tail := fmt.Sprintf("(%schar* scratch, u32* fault, u32 step) {\n%s}\n", &parameters, indent(opening.String()+body.String()))
	digest := sha256.Sum256([]byte(Prelude + head + tail))
	l.Name = fmt.Sprintf("k%x", digest[:12])
	l.Source = head + l.Name + tail
	return l
}

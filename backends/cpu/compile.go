package cpu

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels"
)

// compile returns each step's job. The layers of a model are mostly alike, and share their code.
func (s *session) compile(ctx context.Context, steps []*plan.Step) ([]*cpujob.Job, error) {
	const worthAGoroutine = 4 // steps
	firstLike, distinct := findAlike(steps)
	jobs := make([]*cpujob.Job, len(steps))
	compileEvery := func(first, stride int) {
		for i := first; i < len(distinct) && ctx.Err() == nil; i += stride {
			jobs[distinct[i]] = kernels.CPU(steps[distinct[i]], s.emitter, s.tuning)
		}
	}
	var group errgroup.Group
	shares := max(min(s.workers, len(distinct)/worthAGoroutine), 1)
	for share := 1; share < shares; share++ {
		group.Go(func() error {
			compileEvery(share, shares)
			return nil
		})
	}
	compileEvery(0, shares)
	_ = group.Wait() // no share fails
	if err := ctx.Err(); err != nil {
		freeJobs(jobs)
		return nil, err
	}
	for i, first := range firstLike {
		jobs[i] = jobs[first]
	}
	return jobs, nil
}

func freeJobs(jobs []*cpujob.Job) {
	for _, job := range jobs {
		if job != nil {
			job.Free()
		}
	}
}

// findAlike returns for each step the first with the same code, and lists those that need compiling.
func findAlike(steps []*plan.Step) (firstLike, distinct []int) {
	firstLike = make([]int, len(steps))
	seen := map[string]int{}
	var key []byte
	for i, step := range steps {
		firstLike[i] = i
		if r := step.Routine; r != nil {
			if r.Call == nil && r.Control == nil {
				distinct = append(distinct, i)
			}
			continue
		}
		key = appendCodeKey(key[:0], step)
		if first, alike := seen[string(key)]; alike {
			firstLike[i] = first
		} else {
			seen[string(key)], distinct = i, append(distinct, i)
		}
	}
	return firstLike, distinct
}

// appendCodeKey covers all that an emitter looks at: the kernels, their tiling, and which buffers share memory.
func appendCodeKey(key []byte, step *plan.Step) []byte {
	key = append(key, byte(len(step.Kernels)))
	for _, k := range step.Kernels {
		key = k.AppendKey(key)
	}
	if t := step.Tiling; t != nil {
		key = fmt.Append(key, t.Counts, t.Parallel, t.Moves)
		for _, b := range step.Buffers {
			if b.Home == plan.Scratch {
				key = fmt.Append(key, b.Offset, b.Bytes())
			}
			key = append(key, ';')
		}
	}
	for _, b := range step.Buffers {
		if slices.ContainsFunc(step.Buffers, b.SharesMemory) {
			key = append(key, 1)
		} else {
			key = append(key, 0)
		}
	}
	return key
}

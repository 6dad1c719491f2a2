package kernels

import (
	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/cudac"
)

// CUDA turns a step, which is no host call, into launches, and returns the prelude that their sources need.
// It serves backends/cuda, and any goroutines may call it at once.
func CUDA(step *plan.Step, o cudajob.Options) (job cudajob.Job, prelude string, err error) {
	job, err = cudac.Emit(step, o)
	return job, cudac.Prelude, err
}

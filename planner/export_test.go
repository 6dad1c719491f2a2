package planner

import (
	"context"
	"fmt"

	"github.com/tadpole/tadpole/internal/plan"
)

// MakeVerified is Make with each pass's verifier run after it.
func MakeVerified(ctx context.Context, request *plan.Request) (*Plan, error) {
	var broken error
	p, err := runPasses(ctx, request, func(pass string, result form) {
		if err := result.Verify(); err != nil && broken == nil {
			broken = fmt.Errorf("after the pass %s: %w\n%v", pass, err, result)
		}
	})
	if err != nil {
		return nil, err
	}
	return p, broken
}

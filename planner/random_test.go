package planner_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/planner"
)

// Running a plan shows a missing wait or a stray address only by chance, so these plans are inspected instead.
func TestRandomPlansKeepTheRules(t *testing.T) {
	suite.Configure(t, 500, 100)
	verifyPlans(t, sample.DAG(100_000))
}

func TestPlansWithBodiesKeepTheRules(t *testing.T) {
	suite.Configure(t, 100, 100)
	verifyPlans(t, sample.Control())
}

func verifyPlans(t *testing.T, cases *rapid.Generator[*sample.Case]) {
	rapid.Check(t, func(t *rapid.T) {
		c := cases.Draw(t, "case")
		for _, target := range []plan.Target{plan.CPU(16, 4), suite.Eager(), plan.GPU()} {
			request := c.Request(target)
			request.CheckFinite = rapid.IntRange(0, 9).Draw(t, "CheckFinite") == 9
			if _, err := planner.MakeVerified(t.Context(), &request); err != nil {
				t.Fatal(err)
			}
		}
	})
}

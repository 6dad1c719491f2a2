// Package suite is the tests that every device must pass. It goes through the public graph and scheduler API,
// and holds the results to the naive evaluator.
//
// The random cases are the same on every run. RAPID_SEED and RAPID_CHECKS in the environment choose others,
// and RAPID_LOG=true prints each case before it runs, which finds the one that hits a guard page.
package suite

import (
	"cmp"
	"flag"
	"maps"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/tensor"
)

// Options sets how long the suite takes. Each check makes one new plan.
type Options struct {
	// OpChecks and DAGChecks are the numbers of random single ops and of random graphs. Zero means 1,000 and 400.
	// There are as many random updates of variables as graphs, half as many convolutional nets,
	// a quarter as many products of narrow numbers, and a sixth as many programs of loops and branches.
	OpChecks, DAGChecks int
	// ViewChecks is the number of small random graphs that are mostly views. Zero means none.
	ViewChecks int
	// LargeChecks is the number of random cases of some megabytes each. Zero means none.
	LargeChecks int
	// FarChecks is the number of random ops on tensors that span up to a terabyte of address space. Zero means none.
	FarChecks int
	// MaxElements bounds the other random tensors. Zero means 300,000.
	MaxElements int
	// Seed chooses the random cases.
	Seed int
	// DTypes are those whose ops run over special values, in three programs each. Nil means all.
	DTypes []tensor.DType
	// SplitTable gives each of those ops a program to itself, about 60 for each dtype.
	// An op that an emitter lacks then cannot send the others to a fallback.
	SplitTable bool
	// SkipLongSum leaves out the sum of 10^8 values, as -short does.
	SkipLongSum bool
	// EveryRule demands that each loop kind and each of the planner's rules for a CPU comes up in some random case.
	EveryRule bool
	// Twins are devices that must give the same bits, such as one CPU with other numbers of workers.
	Twins []*backends.Device
}

// Run tests a device. It sets rapid's flags, so two calls must not run in parallel.
func Run(t *testing.T, device *backends.Device, o Options) {
	devices := append([]*backends.Device{device}, o.Twins...)
	limit := cmp.Or(o.MaxElements, 300_000)
	var kinds, fusions, writes checklist
	if o.EveryRule {
		kinds, fusions, writes = loopKinds(), maps.Clone(rules), maps.Clone(writeRules)
	}
	t.Run("Cases", func(t *testing.T) { runCases(t, device) })
	t.Run("Defects", func(t *testing.T) { runDefects(t, device) })
	t.Run("Keys", func(t *testing.T) { runKeys(t, device) })
	t.Run("CumSum", func(t *testing.T) { runCumSum(t, device, limit) })
	t.Run("Undo", func(t *testing.T) { runUndo(t, device) })
	t.Run("MovedUpdates", func(t *testing.T) { runMovedUpdates(t, device) })
	t.Run("Table", func(t *testing.T) { runTable(t, devices, o) })
	t.Run("Ops", func(t *testing.T) { runRandom(t, devices, sample.Op(limit), cmp.Or(o.OpChecks, 1000), o.Seed, kinds) })
	t.Run("DAGs", func(t *testing.T) {
		runRandom(t, devices, sample.DAG(limit), cmp.Or(o.DAGChecks, 400), o.Seed, fusions)
	})
	t.Run("Updates", func(t *testing.T) { runRandom(t, devices, sample.Updates(), cmp.Or(o.DAGChecks, 400), o.Seed, writes) })
	t.Run("Windows", func(t *testing.T) {
		runRandom(t, devices, sample.Windows(), (cmp.Or(o.DAGChecks, 400)+1)/2, o.Seed, nil)
	})
	t.Run("Control", func(t *testing.T) {
		runRandom(t, devices, sample.Control(), (cmp.Or(o.DAGChecks, 400)+5)/6, o.Seed, nil)
	})
	t.Run("Narrow", func(t *testing.T) {
		runRandom(t, devices, sample.Narrow(), (cmp.Or(o.DAGChecks, 400)+3)/4, o.Seed, nil)
	})
	t.Run("Selections", func(t *testing.T) { runRandom(t, devices, sample.Selections(), 8, o.Seed, nil) })
	if o.ViewChecks > 0 {
		t.Run("Views", func(t *testing.T) { runRandom(t, devices, sample.Views(), o.ViewChecks, o.Seed, nil) })
	}
	if o.LargeChecks > 0 {
		t.Run("Large", func(t *testing.T) { runRandom(t, devices, sample.Large(2_200_000), o.LargeChecks, o.Seed, nil) })
	}
	if o.FarChecks > 0 {
		t.Run("FarApart", func(t *testing.T) {
			if runtime.GOOS != "linux" || strconv.IntSize < 64 {
				t.Skip("it needs Linux to lend 64-bit address space without memory")
			}
			runRandom(t, devices, sample.FarApart(), o.FarChecks, o.Seed, nil)
		})
	}
	t.Run("LongSum", func(t *testing.T) {
		if o.SkipLongSum || testing.Short() {
			t.Skip("it adds up 10^8 values")
		}
		runLongSum(t, device)
	})
	t.Run("Huge", func(t *testing.T) { runHuge(t, device) })
}

func runTable(t *testing.T, devices []*backends.Device, o Options) {
	dtypes := o.DTypes
	if dtypes == nil {
		dtypes = sample.AllDTypes()
	}
	for _, dtype := range dtypes {
		t.Run(dtype.String(), func(t *testing.T) {
			for _, c := range sample.Table(dtype, o.SplitTable) {
				if err := Check(c, devices...); err != nil {
					t.Errorf("%v%#v", err, c)
				}
			}
		})
	}
}

func runRandom(
	t *testing.T, devices []*backends.Device, cases *rapid.Generator[*sample.Case], checks, seed int, wanted checklist,
) {
	Configure(t, checks, seed)
	var results, vague int
	rapid.Check(t, func(t *rapid.T) {
		trial, err := check(cases.Draw(t, "case"), devices)
		if err != nil {
			t.Fatal(err)
		}
		if trial.mistake == nil {
			wanted.tickOff(trial.plan)
		}
		for _, want := range trial.want {
			if results++; want.Unknown() > len(want.Elements)/2 {
				vague++
			}
		}
	})
	if results >= 100 && vague > results/10 {
		t.Errorf("for %d of %d results the naive evaluator accepts almost anything", vague, results)
	}
	for name := range wanted {
		t.Errorf("no random case tested %q", name)
	}
}

// Configure makes the next rapid.Check repeatable, unless the environment asks for other settings.
func Configure(t *testing.T, checks, seed int) {
	for name, value := range map[string]string{
		"checks": strconv.Itoa(checks), "seed": strconv.Itoa(1 + seed*1_000_003), "nofailfile": "true",
	} {
		if err := flag.Set("rapid."+name, cmp.Or(os.Getenv("RAPID_"+strings.ToUpper(name)), value)); err != nil {
			t.Fatal(err)
		}
	}
}

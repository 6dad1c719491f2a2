package cpu_test

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	xcpu "golang.org/x/sys/cpu"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/tensor"
)

func TestSuite(t *testing.T) {
	for seed, emitter := range kernels.Emitters() {
		t.Run(string(emitter), func(t *testing.T) {
			o := suite.Options{
				SplitTable:  emitter != cpujob.Portable,
				Twins:       []*backends.Device{cpu.NewDevice(2, emitter), cpu.NewDevice(7, emitter), suite.Fenced(emitter)},
				MaxElements: 150_000,
				Seed:        seed,
			}
			if testing.Short() {
				o.OpChecks, o.DAGChecks = 100, 50
			} else {
				o.LargeChecks, o.FarChecks, o.EveryRule = 5, 100, true
			}
			suite.Run(t, cpu.NewDevice(1, emitter), o)
		})
	}
}

// Processors without VNNI or SDOT multiply bytes by other instructions, in other register blocks.
func TestNarrowWithoutDotProducts(t *testing.T) {
	extensions := map[string]string{"amd64": "cpu.avx512vnni=off,cpu.avxvnni=off", "arm64": "cpu.asimddp=off"}[runtime.GOARCH]
	if extensions == "" || !xcpu.X86.HasAVX512VNNI && !xcpu.X86.HasAVXVNNI && !xcpu.ARM64.HasASIMDDP {
		t.Skip("TestSuite runs without them already")
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSuite$/(avx|neon)/^Narrow$", "-test.short")
	child.Env = append(os.Environ(), "GODEBUG="+extensions, "RAPID_CHECKS=40")
	if output, err := child.CombinedOutput(); errors.Is(err, syscall.ENOEXEC) {
		t.Skip("the test runs under an emulator, which its child lacks")
	} else if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// Few random graphs have a TAD long enough to be split, so here all but the shortest are, some of them repeatedly.
func TestSuiteWithShortBlocks(t *testing.T) {
	o := suite.Options{
		OpChecks: 500, DAGChecks: 300, ViewChecks: 500, MaxElements: 3000, Seed: 7, DTypes: []tensor.DType{}, SkipLongSum: true,
	}
	if testing.Short() {
		o.OpChecks, o.DAGChecks, o.ViewChecks = 50, 25, 50
	}
	suite.Run(t, suite.FencedFor(kernels.Emitters()[0], suite.Eager()), o)
}

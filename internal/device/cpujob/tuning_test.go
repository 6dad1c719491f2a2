package cpujob

import (
	"math"
	"os"
	"testing"
	"testing/fstest"
)

func TestTuningFollowsTheProcessor(t *testing.T) {
	for name, c := range map[string]struct {
		processor
		l1, l2 int
		stream int64
	}{
		"unknown":      {processor{}, 32 << 10, 512 << 10, 8 << 20},
		"Zen 3":        {processor{caches: [3]int{32 << 10, 512 << 10, 32 << 20}}, 32 << 10, 512 << 10, 8 << 20},
		"Skylake Xeon": {processor{[3]int{32 << 10, 1 << 20, 33 << 20}, true, 6, 0x55}, 32 << 10, 1 << 20, math.MaxInt64},
		"Tiger Lake":   {processor{[3]int{48 << 10, 1280 << 10, 12 << 20}, true, 6, 0x8C}, 48 << 10, 1280 << 10, 3 << 20},
		"nonsense":     {processor{caches: [3]int{-1, 1 << 30, 5}}, 16 << 10, 2 << 20, 2 << 20},
	} {
		if got := c.tuning(); got.L1 != c.l1 || got.L2 != c.l2 || got.Stream != c.stream {
			t.Errorf("%s: got %+v, want L1 %d, L2 %d and Stream %d", name, got, c.l1, c.l2, c.stream)
		}
	}
}

func TestLinuxListsTheDataCaches(t *testing.T) {
	caches := fstest.MapFS{}
	for folder, fields := range map[string][3]string{
		"index0": {"Data", "1", "64K"}, "index1": {"Instruction", "1", "32K"}, "index2": {"Unified", "2", "1024K"},
		"index3": {"Unified", "3", ""}, "index4": {"Unified", "4", "131072K"},
	} {
		for i, file := range []string{"type", "level", "size"} {
			caches[folder+"/"+file] = &fstest.MapFile{Data: []byte(fields[i] + "\n")}
		}
	}
	if got, want := linuxProcessor(caches).caches, [3]int{64 << 10, 1 << 20, 0}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheHostHasACacheIfLinuxSaysSo(t *testing.T) {
	listed := linuxProcessor(os.DirFS(linuxCaches)).caches
	if listed[0] == 0 {
		t.Skip("the system lists no caches")
	}
	got := hostProcessor().caches
	if t.Logf("the host has %v, and Linux lists %v", got, listed); got[0] == 0 {
		t.Error("no first-level cache was found")
	}
}

package compiler

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/backends/cuda/internal/standin"
)

func loadNVRTC(t *testing.T) *driver.NVRTC {
	t.Helper()
	nvrtc, err := driver.LoadNVRTC(filepath.Join(standin.Toolkit(t), "lib", "libnvrtc.so.13"))
	if err != nil {
		t.Fatal(err)
	}
	return nvrtc
}

const (
	prelude = "typedef float real;"
	// unusable makes any compilation fail, so a Build that succeeds with it found everything in the cache.
	unusable = "#error compiled again"
)

func someKernels(n int) (kernels []Kernel) {
	for i := range n {
		name := fmt.Sprint("kernel", i)
		kernels = append(kernels, Kernel{name, fmt.Sprintf(`extern "C" __global__ void %s(real* p) { *p = %d; }`, name, i)})
	}
	return kernels
}

func mustBuild(t *testing.T, c *Compiler, prelude string, kernels []Kernel) []Binary {
	t.Helper()
	binaries, err := c.Build(t.Context(), prelude, kernels)
	if err != nil {
		t.Error(err)
		return nil
	}
	for _, kernel := range kernels {
		holds := func(b Binary) bool {
			return slices.Contains(b.Names, kernel.Name) &&
				bytes.HasPrefix(b.Cubin, []byte("\x7fELF")) && bytes.Contains(b.Cubin, []byte(".text."+kernel.Name+"\x00"))
		}
		if !slices.ContainsFunc(binaries, holds) {
			t.Errorf("no binary holds %s", kernel.Name)
		}
	}
	return binaries
}

func TestKernelsAreCompiledOnceInBatches(t *testing.T) {
	kernels := someKernels(maxBatch + 3)
	binaries := mustBuild(t, New(loadNVRTC(t), 90, ""), prelude, slices.Concat(kernels, kernels))
	total := 0
	for _, b := range binaries {
		total += len(b.Names)
		if len(b.Names) > maxBatch {
			t.Errorf("a batch has %d kernels", len(b.Names))
		}
	}
	if total != len(kernels) || len(binaries) > (total+1)/minBatch {
		t.Errorf("%d kernels became %d, in %d batches", len(kernels), total, len(binaries))
	}
}

func TestAFailureShowsTheCompilersLog(t *testing.T) {
	_, err := New(loadNVRTC(t), 90, "").Build(t.Context(), "", someKernels(1))
	if err == nil || !strings.Contains(err.Error(), `"real" is undefined`) {
		t.Errorf("got %v", err)
	}
}

func TestTheCacheFindsAKernelInAnyCompany(t *testing.T) {
	nvrtc, directory, kernels := loadNVRTC(t), t.TempDir(), someKernels(5)
	mustBuild(t, New(nvrtc, 90, directory), prelude, kernels)
	mustBuild(t, New(nvrtc, 90, directory), unusable, []Kernel{kernels[4], kernels[1]})
	if _, err := New(nvrtc, 80, directory).Build(t.Context(), unusable, kernels[:1]); err == nil {
		t.Error("a cubin for sm_90 was given out for sm_80")
	}
}

func TestDamagedEntriesAreCompiledAgain(t *testing.T) {
	nvrtc, kernels := loadNVRTC(t), someKernels(2)
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":   func([]byte) []byte { return nil },
		"truncated": func(data []byte) []byte { return data[:len(data)/2] },
		"flipped":   func(data []byte) []byte { data[len(data)-1] ^= 1; return data },
		"a path":    func([]byte) []byte { return []byte("../elsewhere") },
	} {
		for _, kind := range []string{"batch", "kernel"} {
			t.Run(kind+" "+name, func(t *testing.T) {
				directory := t.TempDir()
				c := New(nvrtc, 90, directory)
				mustBuild(t, c, prelude, kernels)
				paths, _ := filepath.Glob(filepath.Join(directory, "*."+kind))
				for _, path := range paths {
					data, err := os.ReadFile(path)
					if err != nil {
						t.Fatal(err)
					}
					if err := os.WriteFile(path, damage(data), 0o600); err != nil {
						t.Fatal(err)
					}
				}
				if _, ok := c.cache.get(kernels[0].Name); ok {
					t.Error("the damage went unseen")
				}
				mustBuild(t, c, prelude, kernels)
				mustBuild(t, c, unusable, kernels)
			})
		}
	}
}

func TestACacheThatCannotBeWrittenIsNoError(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	mustBuild(t, New(loadNVRTC(t), 90, filepath.Join(file, "cache")), prelude, someKernels(1))
}

func TestCachesThatShareADirectoryNeverMixEntries(t *testing.T) {
	directory := t.TempDir()
	var group sync.WaitGroup
	for writer := range 4 {
		group.Go(func() {
			c := &cache{directory: directory, limit: 16 * diskBlock}
			for i := range 100 {
				names := []string{fmt.Sprint("k", i%5), fmt.Sprint("k", 5+writer)}
				c.put(Binary{names, bytes.Repeat([]byte(fmt.Sprint(names)), 1000)})
				got, ok := c.get(names[0])
				if ok && !bytes.Equal(got.Cubin, bytes.Repeat([]byte(fmt.Sprint(got.Names)), 1000)) {
					t.Errorf("the entry of %v has %d other bytes", got.Names, len(got.Cubin))
				}
			}
		})
	}
	group.Wait()
}

func TestTrimmingKeepsWhatWasUsedLast(t *testing.T) {
	c := &cache{directory: t.TempDir(), limit: cacheLimit}
	foreign := filepath.Join(c.directory, "notes.batch")
	if err := os.WriteFile(foreign, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a", "b", "c"} {
		c.put(Binary{[]string{name}, []byte(name)})
	}
	paths, _ := filepath.Glob(filepath.Join(c.directory, "*"))
	yesterday := time.Now().AddDate(0, 0, -1)
	for _, path := range paths {
		if err := os.Chtimes(path, yesterday, yesterday); err != nil {
			t.Fatal(err)
		}
	}
	c.get("b")
	c.limit = 2 * diskBlock
	c.trim()
	for name, want := range map[string]bool{"a": false, "b": true, "c": false} {
		if _, got := c.get(name); got != want {
			t.Errorf("%s is kept: %t, want %t", name, got, want)
		}
	}
	if _, err := os.Stat(foreign); err != nil {
		t.Errorf("a file that is no entry was deleted: %v", err)
	}
}

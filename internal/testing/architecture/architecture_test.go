// Package architecture has only tests, of the rules that hold between packages.
package architecture

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tadpole/tadpole/"

// stages is in the order that data flows. Every other folder is an opt-in layer or a program.
var stages = []string{"tensor", "graph", "planner", "kernels", "backends", "scheduler"}

var programs = []string{"bench", "cmd", "examples"}

type goPackage struct {
	ImportPath    string
	Imports, Deps []string
}

func goTool(t *testing.T, env []string, args ...string) []byte {
	t.Helper()
	if runtime.GOARCH == "wasm" {
		t.Skip("cannot start the go command")
	}
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), env...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, &stderr)
	}
	return out
}

func packages(t *testing.T) (all []goPackage) {
	t.Helper()
	listing := json.NewDecoder(bytes.NewReader(goTool(t, nil, "list", "-json=ImportPath,Imports,Deps", module+"...")))
	for listing.More() {
		var p goPackage
		if err := listing.Decode(&p); err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	if len(all) < len(stages) {
		t.Fatalf("found only %d packages", len(all))
	}
	return all
}

// folder returns the top folder of a package of this module, and "" for any other.
func folder(importPath string) string {
	rest, ours := strings.CutPrefix(importPath, module)
	if !ours {
		return ""
	}
	top, _, _ := strings.Cut(rest, "/")
	return top
}

func TestAStageDependsOnlyOnEarlierOnes(t *testing.T) {
	for _, p := range packages(t) {
		stage := slices.Index(stages, folder(p.ImportPath))
		if stage < 0 {
			continue
		}
		for _, dep := range p.Deps {
			if f := folder(dep); f != "" && f != "internal" && !slices.Contains(stages[:stage+1], f) {
				t.Errorf("%s depends on %s", p.ImportPath, dep)
			}
		}
	}
}

func TestProgramsUseOnlyThePublicAPI(t *testing.T) {
	for _, p := range packages(t) {
		for _, imported := range p.Imports {
			if slices.Contains(programs, folder(p.ImportPath)) && folder(imported) == "internal" {
				t.Errorf("%s imports %s", p.ImportPath, imported)
			}
		}
	}
}

func TestHeavyModulesStayOutOfOtherLibraries(t *testing.T) {
	usedOnlyBy := map[string][]string{
		"github.com/ebitengine/purego": {"backends/cuda", "mpi"},
	}
	for _, p := range packages(t) {
		if f := folder(p.ImportPath); f == "internal" || slices.Contains(programs, f) {
			continue
		}
		for heavy, users := range usedOnlyBy {
			allowed := slices.ContainsFunc(users, func(user string) bool { return strings.HasPrefix(p.ImportPath, module+user) })
			if slices.Contains(p.Deps, heavy) && !allowed {
				t.Errorf("%s depends on %s", p.ImportPath, heavy)
			}
		}
	}
}

func TestACoreProgramIsStatic(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	path := filepath.Join(t.TempDir(), "core")
	goTool(t, []string{"CGO_ENABLED=0", "GOOS=linux"}, "build", "-o", path, "./testdata/core")
	binary, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		t.Fatal(err)
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
			t.Errorf("the binary has a %v segment", segment.Type)
		}
	}
}

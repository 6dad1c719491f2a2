package ir

import (
	"cmp"
	"go/token"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Site is where a node was built.
type Site struct {
	// Source is the user's file and line.
	Source string
	// Called is the function of package graph, nn, optim or mpi that built the node, such as "Softmax" for its Exp.
	Called string
	Scope  string
	// Caller is the line that called the function with the Source, which tells apart the uses of a shared layer function.
	Caller string
}

// frame is what a program counter says about a site. A user's frame has a source; the library's have none.
type frame struct {
	source, called string
	// outermost marks the frames that start main, a goroutine or a test, which are no use as a Caller.
	outermost bool
}

// frames maps program counters to frames. The program's size bounds it.
var frames sync.Map

var moduleRoot = func() string {
	_, file, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(file, "internal/ir/site.go")
}()

// builders are the module's folders that build nodes or report mistakes on a user's behalf.
var builders = []string{"internal", "graph", "planner", "scheduler", "nn", "optim", "checkpoint", "onnx", "mpi"}

// callerSite finds the first caller outside the library, and the caller of that function. Unwinding is most of the cost
// of a node, so it starts with few frames.
func callerSite() Site {
	var site Site
	var counters [32]uintptr
	var calleeIsUsers bool
	for skip, batch := 3, 7; ; skip, batch = skip+batch, len(counters) {
		found := runtime.Callers(skip, counters[:batch])
		for _, pc := range counters[:found] {
			f := frameAt(pc)
			switch {
			case site.Source == "":
				site.Source, site.Called = f.source, cmp.Or(f.called, site.Called)
			case f.outermost:
				return site
			case f.source != "" && calleeIsUsers:
				// A user's frame that called the library, as for Graph.Scope, is still part of the same layer function.
				site.Caller = f.source
				return site
			}
			calleeIsUsers = f.source != ""
		}
		if found < batch {
			return site
		}
	}
}

func frameAt(pc uintptr) *frame {
	if known, ok := frames.Load(pc); ok {
		return known.(*frame)
	}
	caller, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	f := &frame{outermost: strings.HasPrefix(caller.Function, "runtime.") || strings.HasPrefix(caller.Function, "testing.")}
	// Files decide whose a frame is. Function names cannot: an inlined closure is named after its new caller.
	file, ours := strings.CutPrefix(caller.File, moduleRoot)
	folder, _, _ := strings.Cut(file, "/")
	name := caller.Function[strings.LastIndexByte(caller.Function, '.')+1:]
	switch {
	case !ours || !slices.Contains(builders, folder) || strings.HasSuffix(file, "_test.go"):
		f.source = path.Base(caller.File) + ":" + strconv.Itoa(caller.Line)
	case !token.IsExported(name):
	case folder == "graph" || folder == "mpi":
		f.called = name
	case folder == "nn" || folder == "optim":
		f.called = strings.NewReplacer("(*", "", ")", "").Replace(path.Base(caller.Function))
	}
	frames.Store(pc, f)
	return f
}

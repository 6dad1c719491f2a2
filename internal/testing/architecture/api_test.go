package architecture

import (
	"flag"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the listing of the API")

const listingPath = "../../../docs/api.txt"

func TestTheAPIIsAsListed(t *testing.T) {
	exports := map[string]string{}
	for line := range strings.Lines(string(goTool(t, nil, "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", module+"..."))) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	var lines []string
	for path, file := range exports {
		if file == "" || strings.Contains(path, "/internal") || slices.Contains(programs, folder(path)) {
			continue
		}
		p, err := from.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range exported(p) {
			lines = append(lines, strings.TrimPrefix(path, module)+": "+declaration+"\n")
		}
	}
	slices.Sort(lines)
	if *update {
		if err := os.WriteFile(listingPath, []byte(strings.Join(lines, "")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	listing, err := os.ReadFile(listingPath)
	if err != nil {
		t.Fatal(err)
	}
	listed := slices.Collect(strings.Lines(string(listing)))
	for _, line := range listed {
		if !slices.Contains(lines, line) {
			t.Errorf("promised, but gone: %s", line)
		}
	}
	for _, line := range lines {
		if !slices.Contains(listed, line) {
			t.Errorf("not listed; if it is worth a promise, run this test with -update: %s", line)
		}
	}
}

// exported returns a line for each name that programs can use.
func exported(p *types.Package) (lines []string) {
	qualify := func(other *types.Package) string {
		if other == p {
			return ""
		}
		return other.Name()
	}
	for _, name := range p.Scope().Names() {
		switch object := p.Scope().Lookup(name).(type) {
		case *types.TypeName:
			lines = append(lines, typeLines(object, qualify)...)
		case *types.Const:
			if object.Exported() {
				lines = append(lines, types.ObjectString(object, qualify)+" = "+object.Val().String())
			}
		default:
			if object.Exported() {
				lines = append(lines, types.ObjectString(object, qualify))
			}
		}
	}
	return lines
}

func typeLines(object *types.TypeName, qualify types.Qualifier) (lines []string) {
	named, isNamed := object.Type().(*types.Named)
	if !object.Exported() {
		return nil
	} else if !isNamed {
		return []string{types.ObjectString(object, qualify)}
	}
	for method := range named.Methods() {
		if method.Exported() {
			lines = append(lines, types.ObjectString(method, qualify))
		}
	}
	record, isStruct := named.Underlying().(*types.Struct)
	if !isStruct {
		return append(lines, types.ObjectString(object, qualify))
	}
	for field := range record.Fields() {
		if field.Exported() {
			lines = append(lines, "field "+object.Name()+"."+field.Name()+" "+types.TypeString(field.Type(), qualify))
		}
	}
	return append(lines, "type "+object.Name()+" struct")
}

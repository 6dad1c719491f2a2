package architecture

import (
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryPublicPackageHasAnExampleThatRuns(t *testing.T) {
	folders := goTool(t, nil, "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, module+"...")
	for importPath := range strings.FieldsSeq(string(folders)) {
		folder := strings.TrimPrefix(importPath, module)
		if slices.Contains(strings.Split(folder, "/"), "internal") {
			continue
		}
		paths, err := filepath.Glob(filepath.Join("..", "..", "..", folder, "*_test.go"))
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(paths, func(path string) bool { return hasExampleWithOutput(t, path) }) {
			t.Errorf("%s has no example with an Output comment", folder)
		}
	}
}

func hasExampleWithOutput(t *testing.T, path string) bool {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	return slices.ContainsFunc(doc.Examples(file), func(e *doc.Example) bool { return e.Output != "" })
}

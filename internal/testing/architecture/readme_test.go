package architecture

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheReadmeProgramPrintsWhatItSays(t *testing.T) {
	readme, err := os.ReadFile("../../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	parts := regexp.MustCompile("(?s)```go\n(package main.*?// prints (.*?)\n.*?)```").FindSubmatch(readme)
	if parts == nil {
		t.Fatal("the README has no program that prints")
	}
	source := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(source, parts[1], 0o600); err != nil {
		t.Fatal(err)
	}
	model, err := filepath.Abs("../../../onnx/testdata/mlp_digits/model.onnx")
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(strings.Fields(string(goTool(t, nil, "run", source, model))), " "); got != string(parts[2]) {
		t.Errorf("it prints %q, and says %q", got, parts[2])
	}
}

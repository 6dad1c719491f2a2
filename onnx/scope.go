package onnx

import (
	"path"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/onnx/internal/schema"
)

// scopeOf returns the modules that a node was exported from, joined by slashes, or "" if the file does not say.
func (im *importer) scopeOf(n *schema.Node) string {
	// Most exporters name nodes by their modules, such as /layers.0/linear1/MatMul.
	if modules, _ := path.Split(n.GetName()); modules != "" {
		return strings.Trim(modules, "/")
	}
	// PyTorch's newer one lists them, as ['', 'layers.0', 'layers.0.linear1', 'linear'].
	for _, entry := range n.MetadataProps {
		if names := strings.Split(strings.Trim(entry.GetValue(), "[]"), ", "); entry.GetKey() == "pkg.torch.onnx.name_scopes" && len(names) > 1 {
			return modulePath(strings.Trim(names[len(names)-2], "'"))
		}
	}
	// The nodes that its optimiser rewrote have only their weights to go by.
	for _, input := range n.Input {
		if module, found := strings.CutSuffix(input, ".weight"); found && im.weightNamed[input] != nil {
			return modulePath(module)
		}
	}
	return ""
}

// modulePath turns PyTorch's layers.0.linear1 into layers.0/linear1.
func modulePath(name string) string {
	isIndex := func(word string) bool { return strings.Trim(word, "0123456789") == "" }
	var scope strings.Builder
	words := slices.DeleteFunc(strings.Split(name, "."), func(word string) bool { return word == "" })
	for i, word := range words {
		switch {
		case i == 0:
		case isIndex(word) && !isIndex(words[i-1]):
			scope.WriteString(".")
		default:
			scope.WriteString("/")
		}
		scope.WriteString(word)
	}
	return scope.String()
}

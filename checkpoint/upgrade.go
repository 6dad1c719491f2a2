package checkpoint

import (
	"encoding/json"
	"regexp"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensorio"
)

// adamMean matches the name of Adam's or AdamW's first moment, and captures the part that all a variable's state shares.
var adamMean = regexp.MustCompile(`^((?:.*/)?adamw?/.+)/mean$`)

// addAdamSteps gives f the step counts that g wants and that f lacks because it is old. The first release kept one
// count for each call of Updates, named after the first variable and built just before the moments of all of them.
// So a variable with moments and no count had the last count that was built before them.
func addAdamSteps(f *tensorio.File, g *ir.Graph) {
	var shared string
	for _, name := range namesInOrder(f, g) {
		match := adamMean.FindStringSubmatch(name)
		if match == nil || f.Tensors[name] == nil {
			continue
		}
		if step := match[1] + "/step"; f.Tensors[step] != nil {
			shared = step
		} else if shared != "" && g.Lookup(step) != nil {
			f.Tensors[step] = f.Tensors[shared]
		}
	}
}

// namesInOrder returns the names of the saved graph's nodes as they were built. A plain file has no graph, so g stands in.
func namesInOrder(f *tensorio.File, g *ir.Graph) (names []string) {
	var saved struct{ Nodes []struct{ Name string } }
	if json.Unmarshal([]byte(f.Metadata[graphKey]), &saved) == nil {
		for _, n := range saved.Nodes {
			names = append(names, n.Name)
		}
		return names
	}
	for _, n := range g.Nodes() {
		names = append(names, n.Name())
	}
	return names
}

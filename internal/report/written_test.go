package report

import (
	"testing"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

func TestTheUsersWordForANode(t *testing.T) {
	for called, want := range map[string]string{
		"": "Input", "Grad": "Input", "Gemm": "Gemm", "com.microsoft.MatMulNBits": "MatMulNBits", "optim.Adam.Updates": "Adam",
	} {
		g := ir.NewGraph()
		g.Origin = &ir.Site{Called: called}
		if got := (marks{}).writtenAs(g.AddNamed("x", &ir.Node{Op: ir.Input, Type: tensor.Float32})); got != want {
			t.Errorf("a node built by %q is written as %q, want %q", called, got, want)
		}
	}
}

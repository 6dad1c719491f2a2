package onnx

import (
	"testing"

	"github.com/tadpole/tadpole/onnx/internal/schema"
)

func TestScopesComeFromNamesMetadataOrWeights(t *testing.T) {
	im := &importer{Model: &Model{weightNamed: map[string]*schema.Tensor{"features.2.conv.0.1.weight": {}}}}
	listing := func(scopes string) []*schema.Entry {
		return []*schema.Entry{{Key: new("namespace"), Value: new("['a', 'b']")}, {Key: new("pkg.torch.onnx.name_scopes"), Value: &scopes}}
	}
	for _, c := range []struct {
		node *schema.Node
		want string
	}{
		{&schema.Node{Name: new("/layers.0/fc/MatMul"), MetadataProps: listing("['', 'other', 'linear']")}, "layers.0/fc"},
		{&schema.Node{Name: new("node_7"), MetadataProps: listing("['', 'blocks', 'blocks.10', 'blocks.10.attn', 'linear']")}, "blocks.10/attn"},
		{&schema.Node{MetadataProps: listing("['', 'avgpool', 'mean']")}, "avgpool"},
		{&schema.Node{MetadataProps: listing("['', 'add']")}, ""},
		{&schema.Node{MetadataProps: listing("")}, ""},
		{&schema.Node{Input: []string{"x", "features.2.conv.0.1.weight"}}, "features.2/conv.0/1"},
		{&schema.Node{Input: []string{"computed.weight"}}, ""},
	} {
		if got := im.scopeOf(c.node); got != c.want {
			t.Errorf("%v has the scope %q, want %q", c.node, got, c.want)
		}
	}
}

package onnx

import (
	"errors"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// nestedFile is sketch for a model with subgraphs. An attribute name=@key is the graph of that key, which is written
// "inputs -> outputs: statements".
func nestedFile(text string, graphs map[string]string) *schema.Model {
	var attach func(g *schema.Graph)
	attach = func(g *schema.Graph) {
		for _, n := range g.Node {
			for _, a := range n.Attribute {
				key, isGraph := strings.CutPrefix(string(a.S), "@")
				if !isGraph {
					continue
				}
				signature, statements, _ := strings.Cut(graphs[key], ":")
				inputs, outputs, _ := strings.Cut(signature, "->")
				info := func(name string) *schema.ValueInfo { return &schema.ValueInfo{Name: &name} }
				a.G, a.S, a.Type = sketch(17, statements).Graph, nil, schema.Attribute_GRAPH.Enum()
				a.G.Input, a.G.Output = mapped(strings.Fields(inputs), info), mapped(strings.Fields(outputs), info)
				attach(a.G)
			}
		}
	}
	file := sketch(17, text)
	attach(file.Graph)
	return file
}

func nested(t *testing.T, text string, graphs map[string]string) *Model {
	return must(Parse(encode(t, nestedFile(text, graphs))))(t)
}

var subgraphs = map[string]string{
	"negate":  "-> r: r = Neg x",
	"double":  "-> r: r = Concat x x axis=0",
	"raise":   "-> r: r = Unsqueeze x [0]",
	"rest":    "-> r: r = Slice e [1] [9223372036854775807]",
	"pick":    "-> r: r = Gather x [5,5,5]",
	"sum":     "i c s -> c t v: v = Gather x i; t = Add s v",
	"halve":   "i c s -> d t t: t = Mul s 0.5; d = Greater t 0.3",
	"shrink":  "i c s -> d t: t = Mul s 0.5; d = Greater t 0.3",
	"grow":    "i c s -> c t: t = Concat s s axis=0",
	"append":  "i c s -> c t: v = Gather x i; t = SequenceInsert s v",
	"odd":     "i c s -> c t: v = Gather x i; p = Greater v 1.5; t = If p then_branch=@add else_branch=@keep",
	"add":     "-> r: r = Add s v",
	"keep":    "-> r: r = Identity s",
	"running": "s v -> t t: t = Add s v",
	"square":  "v -> t: t = Mul v v",
	"endless": "i c s -> c s: u = Neg 1.",
	"noise":   "-> r: r = RandomUniform shape=[1]",
	"draw":    "i c -> c r: r = RandomUniform shape=[1]",
}

const (
	controlInputs = "input x FLOAT n; input yes BOOL; input count INT64; no = Not yes; n = Size x; "
	boxes         = "weight b FLOAT 1,3,4 0,0,2,2,0,0,2,1,5,5,4,4; s = Reshape x [1,1,3]; "
)

var controlCases = []struct {
	text, want string
	// general says that one graph serves all feeds.
	general bool
}{
	{"y = If yes then_branch=@negate else_branch=@pick", "float32[3] [-1 -2 -3]", true},
	{"y = If no then_branch=@negate else_branch=@double", "float32[6] [1 2 3 1 2 3]", true},
	{"y = If no then_branch=@negate else_branch=@raise", "float32[1 3] [[1 2 3]]", false},
	{"e = Slice x [3] [9]; y = If yes then_branch=@rest else_branch=@negate", "float32[0] []", true},
	{"s,y = Loop n _ 0. body=@sum", "float32[] 6; float32[3] [1 2 3]", true},
	{"s,y = Loop count yes 0. body=@sum", "float32[] 3; float32[2] [1 2]", true},
	{"s,y = Loop 0 _ 7. body=@sum", "float32[] 7; float32[0] []", true},
	{"y = Loop count _ 0. body=@odd", "float32[] 2", true},
	{"s = ReduceMax x keepdims=0; y = Loop _ yes s body=@shrink", "float32[] 0.1875", true},
	{"s = ReduceMax x keepdims=0; y = Loop 9 _ s body=@shrink", "float32[] 0.1875", true},
	{"s = ReduceMax x keepdims=0; y = Loop count no s body=@shrink", "float32[] 3", true},
	{"s = ReduceMax x keepdims=0; l,y = Loop _ yes s body=@halve", "float32[] 0.1875; float32[4] [1.5 0.75 0.375 0.1875]", true},
	{"m = Greater x 1.5; y = NonZero m", "int64[1 2] [[1 2]]", true},
	{"weight m BOOL 2 0,1; y = Compress x m", "float32[1] [2]", true},
	{"y,i,v,k = Unique [7,2,7] sorted=0", "int64[2] [7 2]; int64[2] [0 1]; int64[3] [0 1 0]; int64[2] [2 1]", true},
	{"weight m INT64 3,2 2,1,1,9,2,1; y = Unique m axis=0", "int64[2 2] [[1 9] [2 1]]", true},
	{boxes + "y = NonMaxSuppression b s [9] [0.4]", "int64[2 3] [[0 0 2] [0 0 1]]", true},
	{boxes + "y = NonMaxSuppression b s [9] [0.6] [1.]", "int64[2 3] [[0 0 2] [0 0 1]]", true},
	{boxes + "y = NonMaxSuppression b s [9] [0.6] [3.]", "int64[0 3] []", true},
	{"y = Loop count yes [1.] body=@grow", "float32[4] [1 1 1 1]", false},
	{"e = SequenceEmpty; s = Loop n _ e body=@append; y = ConcatFromSequence s axis=0 new_axis=1", "float32[3] [1 2 3]", false},
	{"s,y = Scan 0. x body=@running num_scan_inputs=1 scan_input_directions=[1]", "float32[] 6; float32[3] [3 5 6]", true},
	{"s = SplitToSequence x 2; m = SequenceMap s body=@square; y = SequenceAt m -1", "float32[1] [9]", false},
	{"s = SequenceConstruct x x; e = SequenceErase s 0; y = SequenceLength e", "int64[] 1", true},
	{"o = Optional x; y = OptionalGetElement o", "float32[3] [1 2 3]", true},
	{"o = Optional; y = OptionalHasElement o", "bool[] false", true},
}

func TestControlFlow(t *testing.T) {
	feeds := tensors{"x": tensor.Of([]float32{1, 2, 3}), "yes": tensor.Scalar(true), "count": tensor.Scalar(int64(2))}
	for _, c := range controlCases {
		m := nested(t, controlInputs+c.text, subgraphs)
		if got, err := runOnce(t, m, feeds); got != c.want {
			t.Errorf("%s\ngave %s, %v\nwant %s", c.text, got, err, c.want)
		}
		if _, err := m.Import(graph.New(), nil); c.general != (err == nil) || err != nil && !errors.Is(err, ErrDynamic) {
			t.Errorf("%s\nimports with %v", c.text, err)
		}
	}
}

func TestALoopsNumberHasTheRankThatItsBodyDeclares(t *testing.T) {
	file := nestedFile("weight x FLOAT 2 1,2; s,y = Loop 2 _ [0.] body=@sum", subgraphs)
	file.Graph.Node[0].Attribute[0].G.Input[0] = sketchInput("i", "INT64", "1")
	if got, err := runOnce(t, must(Parse(encode(t, file)))(t), nil); got != "float32[1] [3]; float32[2 1] [[1] [2]]" {
		t.Error(got, err)
	}
}

func TestEachTripAndBranchDrawsNewNumbers(t *testing.T) {
	const branch = " = If yes then_branch=@noise else_branch=@noise; "
	for _, text := range []string{"y = Loop 2 _ body=@draw", "yes = Less 0 1; a" + branch + "b" + branch + "y = Concat a b axis=0"} {
		results := must(newRunner(t, nested(t, text, subgraphs)).Run(t.Context(), nil))(t)
		if drawn := elements[float32](results["y"]); drawn[0] == drawn[1] {
			t.Errorf("%s drew %v", text, drawn)
		}
	}
}

func TestBadControlFlow(t *testing.T) {
	for text, want := range map[string]string{
		"y = If 1 then_branch=@negate else_branch=@negate": "a condition must be a bool",
		"y = Loop 2 _ body=@sum":                           "takes 3 inputs, but gets 2",
		"y = Loop 2 _ 0. 0. 0. body=@sum":                  "must return a condition and 3 values",
		"y = Scan x body=@square num_scan_inputs=2":        "do not suit num_scan_inputs",
		"s = SequenceEmpty; y = Loop _ _ s body=@endless":  "come to over 262144 nodes",
		"y = SequenceConstruct x":                          "is a sequence or an optional",
		"s = SequenceConstruct x; y = Neg s":               "must be a tensor",
		"s = SequenceConstruct x; y = SequenceAt s 1":      "out of range for a sequence of 1",
		"y = SequenceConstruct x 1":                        "tensors of one dtype",
		"o = Optional; y = OptionalGetElement o":           "the optional is empty",
		"y = LSTM x x x":                                   "must have rank 3",
	} {
		if _, err := nested(t, "input x FLOAT 3; "+text, subgraphs).Import(graph.New(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v\nwant %s", text, err, want)
		}
	}
}

// These layers have one unit, and results that can be worked out by hand: Relu and zero weights keep them simple.
func TestRecurrentLayers(t *testing.T) {
	const start = "weight x FLOAT 3,2,1 1,10,2,20,3,30; weight w FLOAT 2,1,1 1,1; weight lengths INT32 2 3,2; "
	m := func(text string, activations ...string) *Model {
		file := sketch(14, start+text)
		last := file.Graph.Node[len(file.Graph.Node)-1]
		last.Attribute = append(last.Attribute, &schema.Attribute{
			Name: new("activations"), Type: schema.Attribute_STRINGS.Enum(), Strings: mapped(activations, func(s string) []byte { return []byte(s) }),
		})
		return must(Parse(encode(t, file)))(t)
	}
	for want, model := range map[string]*Model{
		"float32[3 2 2 1] [[[[1] [10]] [[6] [30]]] [[[3] [30]] [[5] [20]]] [[[6] [0]] [[3] [0]]]]; float32[2 2 1] [[[6] [30]] [[6] [30]]]": m(
			"y,h = RNN x w w _ lengths direction=bidirectional", "Relu", "Relu"),
		// Every gate is the input, so the memory becomes x*memory + x*x, and the output is x times that.
		"float32[3 1 1 1] [[[[1]]] [[[12]]] [[[81]]]]; float32[1 1 1] [[[81]]]; float32[1 1 1] [[[27]]]": m(
			"weight v FLOAT 3,1,1 1,2,3; weight i FLOAT 1,4,1 1,1,1,1; weight r FLOAT 1,4,1 0,0,0,0; y,h,c = LSTM v i r", "Relu", "Relu", "Relu"),
		// The update gate is 0.5 and the reset gate 1, so h becomes (x + h)/2 + h/2.
		"float32[1 3 1 1] [[[[0.5]] [[1.5]] [[3]]]]": m(
			"weight v FLOAT 1,3,1 1,2,3; weight i FLOAT 1,3,1 0,0,1; weight b FLOAT 1,6 0.5,1,0,0,0,0; y = GRU v i i b layout=1", "Relu", "Relu"),
	} {
		if got, err := runOnce(t, model, nil); got != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}

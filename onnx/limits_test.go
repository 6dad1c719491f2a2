package onnx

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/scheduler"
)

// runLimited runs a model that takes x of [2, 3], with little memory.
func runLimited(ctx context.Context, t *testing.T, text string, graphs map[string]string) error {
	const start = "input x FLOAT 2,3; sum = ReduceSum x keepdims=0; " + row + "image = Reshape x [1,1,2,3]; "
	r, err := NewRunner(nested(t, start+text, graphs), &scheduler.Options{MemoryLimit: 1 << 24})
	if err != nil {
		return err
	}
	defer func() { expect.Success(t, r.Close()) }()
	_, err = r.Run(ctx, tensors{"x": counting(2, 3)})
	return err
}

func needs64Bits(t *testing.T) {
	if strconv.IntSize < 64 {
		t.Skip("its sizes need 64 bits")
	}
}

var hugeBodies = map[string]string{
	"turn":   "i c s -> c t: t = Sin s",
	"stack":  "i c s -> c t t: t = Sin s",
	"double": "i c s -> c t: t = Concat s s axis=0",
}

func TestHugeSizesAreRefused(t *testing.T) {
	needs64Bits(t)
	// The first is the longest side of a window.
	sizes := strings.NewReplacer("SIDE", "16777216", "TERA", "1000000000000", "MOST", "9223372036854775807")
	for text, want := range map[string]error{
		"y = Pad x [0,TERA,0,0]":                                             scheduler.ErrMemory,
		"y = Pad x [0,TERA,0,0] mode=reflect":                                scheduler.ErrMemory,
		"y = Pad x [0,MOST,0,MOST] mode=edge":                                graph.ErrShape,
		"y = Conv image image pads=[SIDE,SIDE,SIDE,SIDE]":                    scheduler.ErrMemory,
		"y = Conv r r pads=[TERA,0]":                                         ErrFormat,
		"y = Conv r r dilations=[SIDE]":                                      graph.ErrShape,
		"y = Conv image image dilations=[SIDE,SIDE] auto_pad=SAME_UPPER":     scheduler.ErrMemory,
		"y = ConvTranspose image image strides=[SIDE,SIDE]":                  scheduler.ErrMemory,
		"y = ConvTranspose r r output_shape=[TERA]":                          scheduler.ErrMemory,
		"y = MaxPool image kernel_shape=[SIDE,SIDE] auto_pad=SAME_UPPER":     scheduler.ErrMemory,
		"y = AveragePool r kernel_shape=[TERA]":                              ErrFormat,
		"y = LRN image size=MOST":                                            graph.ErrValue,
		"y = Resize x _ [SIDE.,SIDE.]":                                       scheduler.ErrMemory,
		"y = Resize x _ [1.,1.0e30]":                                         ErrFormat,
		"y = Resize x _ [1.,1.0e-30]":                                        graph.ErrValue,
		"y = Resize x _ _ [1,TERA] mode=cubic":                               scheduler.ErrMemory,
		"y = Tile x [TERA,TERA]":                                             graph.ErrShape,
		"s = Reshape x [1,6,1]; y = DFT s TERA":                              ErrFormat,
		"z = Expand sum [TERA]; y = Unique z":                                scheduler.ErrMemory,
		"z = Expand sum [TERA]; s = SplitToSequence z; y = SequenceLength s": errors.ErrUnsupported,
		"z = Expand sum [TERA,1,1]; weight w FLOAT 1,1,1 1; y = RNN z w w":   scheduler.ErrMemory,
		"s,y = Loop TERA _ sum body=@stack":                                  scheduler.ErrMemory,
		"y = Loop 40 _ x body=@double":                                       scheduler.ErrMemory,
		"y = Loop TERA _ x body=@double":                                     graph.ErrShape,
	} {
		if err := runLimited(t.Context(), t, sizes.Replace(text), hugeBodies); !errors.Is(err, want) {
			t.Errorf("%s\ngave %v\nwant %v", text, err, want)
		}
	}
}

func TestEndlessWorkEndsWithTheContext(t *testing.T) {
	needs64Bits(t)
	for _, text := range []string{
		"y = Loop _ _ sum body=@turn",
		"s,y = Loop _ _ sum body=@stack",
		"y = Loop 1000000000000 _ sum body=@turn",
		"z = Expand sum [1,1000000000000]; y = Gemm z z transB=1",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if err := runLimited(ctx, t, text, hugeBodies); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s\ngave %v", text, err)
		}
		cancel()
	}
}

func TestSubgraphsNest64Deep(t *testing.T) {
	// In each level # stands for its number, and next for the one inside it.
	for _, c := range []struct{ outer, level, last string }{
		{"c = Greater sum 0.; y = If c then_branch=@1 else_branch=@last", "-> r#: r# = If c then_branch=@next else_branch=@last", "-> r: r = Neg x"},
		{"y = Loop 1 _ sum body=@1", "i c s -> c r#: r# = Loop 1 _ s body=@next", hugeBodies["turn"]},
	} {
		for _, depth := range []int{64, 65, 2000} {
			graphs := map[string]string{"last": c.last, fmt.Sprint(depth): c.last}
			for i := 1; i < depth; i++ {
				graphs[fmt.Sprint(i)] = strings.NewReplacer("#", fmt.Sprint(i), "next", fmt.Sprint(i+1)).Replace(c.level)
			}
			err := runLimited(t.Context(), t, c.outer, graphs)
			if depth <= 64 && err != nil || depth > 64 && !strings.Contains(fmt.Sprint(err), "nest more than 64 deep") {
				t.Errorf("%d of %s\ngave %v", depth, c.level, err)
			}
		}
	}
}

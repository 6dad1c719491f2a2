package scheduler

import (
	"reflect"
	"testing"

	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/plan"
)

func TestArrange(t *testing.T) {
	for name, c := range map[string]struct {
		after   [][]int
		commits int
		want    device.Order
	}{
		"chain": {
			after: [][]int{{}, {0}, {1}},
			want:  device.Order{Waves: [][]int{{0}, {1}, {2}}, Streams: []int{0, 0, 0}},
		},
		"diamond": {
			after: [][]int{{}, {0}, {0}, {1, 2}},
			want:  device.Order{Waves: [][]int{{0}, {1, 2}, {3}}, Streams: []int{0, 0, 1, 1}},
		},
		"interleaved chains": {
			after: [][]int{{}, {}, {0}, {1}, {2}, {}},
			want:  device.Order{Waves: [][]int{{0, 1, 5}, {2, 3}, {4}}, Streams: []int{0, 1, 0, 1, 0, 2}},
		},
		"more branches than streams": {
			after: [][]int{{}, {}, {}, {}, {}, {}},
			want:  device.Order{Waves: [][]int{{0, 1, 2, 3, 4, 5}}, Streams: []int{0, 1, 2, 3, 0, 1}},
		},
		"commits wait for everything": {
			after: [][]int{{}, {0}, {}, {0}, {2}}, commits: 3,
			want: device.Order{Waves: [][]int{{0}, {1}, {2, 3}, {4}}, Streams: []int{0, 0, 1, 2, 1}},
		},
	} {
		steps := make([]*plan.Step, len(c.after))
		for id, after := range c.after {
			steps[id] = &plan.Step{ID: id, After: after, Commit: id >= len(steps)-c.commits}
		}
		if got := arrange(steps); !reflect.DeepEqual(got.Waves, c.want.Waves) || !reflect.DeepEqual(got.Streams, c.want.Streams) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

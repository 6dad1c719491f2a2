package scheduler

import (
	"errors"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// A folder loads plans whose only content is one folded constant, so that the tests choose its key.
type folder struct {
	*spy
	t *testing.T
	e *engine
	// value is a constant node: 2 MiB of threes.
	value *ir.Node
}

const foldedLength, foldedBytes = 1 << 19, 2 << 20

func newFolder(t *testing.T, limit int64) *folder {
	s, options := newSpy(t)
	options.MemoryLimit = limit
	g := graph.New()
	value := g.Const(vector(3)).BroadcastTo(foldedLength)
	return &folder{s, t, open(t, g, options).engine(), graphir.Node(value)}
}

// get finds or loads the named plan. If planned is not nil, it is called after each planning.
func (f *folder) get(name string, key byte, planned func()) (*tensor.Tensor, error) {
	ctx := f.t.Context()
	makePlan := func() (p *plan.Plan, err error) {
		b := &plan.Buffer{Home: plan.Constant, Type: tensor.Float32, Layout: array.RowMajor([]int{foldedLength})}
		b.Key[0] = key
		p = &plan.Plan{Buffers: []*plan.Buffer{b}, Folded: []*plan.Buffer{b}}
		if b.Value = f.e.plans.constants.find(b.Key); b.Value == nil {
			request := &plan.Request{Func: ir.Func{Outputs: []*ir.Node{f.value}}, Results: make([]array.Layout, 1)}
			p.Setup, err = f.e.makePlan(ctx, request)
		}
		if planned != nil {
			planned()
		}
		return p, err
	}
	l, err := f.e.plans.get(ctx, []byte(name), func() (*loaded, error) { return f.e.loadForCache(ctx, new(frame), makePlan) })
	if err != nil {
		return nil, err
	}
	defer l.release()
	return l.plan.Folded[0].Value, nil
}

func (f *folder) mustGet(name string, key byte, planned func()) *tensor.Tensor {
	f.t.Helper()
	value, err := f.get(name, key, planned)
	must(f.t, err)
	if data, err := tensor.Data[float32](value); err != nil || data[0] != 3 || data[foldedLength-1] != 3 {
		f.t.Fatalf("plan %s has a wrong constant, or %v", name, err)
	}
	return value
}

// has also checks that no Setup is still loaded.
func (f *folder) has(plans, constants int) {
	f.t.Helper()
	c := &f.e.plans
	if len(c.plans) != plans || f.executables.Load() != int64(plans) || c.constants.size() != int64(constants)*foldedBytes {
		f.t.Errorf("%d plans, %d executables and %d shared bytes; want %d plans and %d constants",
			len(c.plans), f.executables.Load(), c.constants.size(), plans, constants)
	}
}

func (f *folder) evictAll() { f.e.plans.makeRoom(0, -1, 0) }

func TestPlansShareAFoldedConstantAndCountItOnce(t *testing.T) {
	f := newFolder(t, foldedBytes*3/2)
	if a, b, c := f.mustGet("a", 1, nil), f.mustGet("b", 1, nil), f.mustGet("c", 1, nil); a != b || a != c {
		t.Error("the plans have copies of their own")
	}
	if loads := f.loads.Load(); loads != 4 {
		t.Errorf("%d loads, want three plans and one Setup", loads)
	}
	f.has(3, 1)
	f.mustGet("d", 2, nil) // there is room only once all three are gone
	f.has(1, 1)
	f.evictAll()
	f.has(0, 0)
}

func TestAConstantWithNoKeyIsNotShared(t *testing.T) {
	f := newFolder(t, foldedBytes*5/2)
	if a, b := f.mustGet("a", 0, nil), f.mustGet("b", 0, nil); a == b {
		t.Error("the plans share it")
	}
	f.mustGet("c", 0, nil)
	f.has(2, 0)
}

func TestAConstantThatIsEvictedDuringPlanningComesBack(t *testing.T) {
	f := newFolder(t, 0)
	if a, b := f.mustGet("a", 1, nil), f.mustGet("b", 1, f.evictAll); a != b {
		t.Error("it was computed again")
	}
	f.has(1, 1)
}

func TestPlansMadeAtOnceFoldOnce(t *testing.T) {
	f := newFolder(t, 0)
	names := []string{"a", "b", "c"}
	arrived, allPlanned := make(chan struct{}, 2*len(names)), make(chan struct{})
	var group errgroup.Group
	for _, name := range names {
		group.Go(func() error {
			_, err := f.get(name, 1, func() {
				arrived <- struct{}{}
				<-allPlanned
			})
			return err
		})
	}
	for range names {
		<-arrived
	}
	close(allPlanned)
	must(t, group.Wait())
	if loads := f.loads.Load(); loads != 4 {
		t.Errorf("%d loads, want three plans and one Setup", loads)
	}
	f.has(3, 1)
}

func TestAFailedLoadKeepsNoConstant(t *testing.T) {
	refused := errors.New("refused")
	for _, succeeding := range []int64{0, 1} { // the Setup fails, or the plan after it
		f := newFolder(t, 0)
		f.onLoad = func() error {
			if f.loads.Load() == succeeding {
				return refused
			}
			return nil
		}
		_, err := f.get("a", 1, nil)
		failsWith(t, err, refused)
		f.has(0, 0)
		f.onLoad = nil
		f.mustGet("a", 1, nil)
		f.has(1, 1)
	}
}

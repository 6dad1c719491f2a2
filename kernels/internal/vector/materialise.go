package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// planMaterialised gives scratch memory to the expensive values that two passes need, such as the exponentials of
// a softmax. Without that, each pass of a chain of softmaxes would compute all the earlier ones again.
func (c *compiler) planMaterialised() {
	k, passes := c.kernel, c.passes
	if len(passes) < 2 {
		return
	}
	_, elements := c.materialisedLayout(k, c.isa.Lanes())
	if k.Vectors == loop.Across {
		const fewPasses, cached = 4, 64 << 10 // elements
		inRegisters := k.Points(loop.Inner) <= c.steps
		if inRegisters || len(passes) <= fewPasses && elements > cached {
			return
		}
	}
	first := make([]int, len(k.Values)) // the first pass that needs each value
	for p, pass := range slices.Backward(passes) {
		for _, v := range pass.Body {
			first[v.ID] = p
		}
	}
	chosen := c.worthMaterialising(first)
	last := lastReloads(k, passes, first, chosen)

	// A value takes over the memory of one that no pass reloads any more.
	var owners []*loop.Value
	slots := c.accessPlan.materialised
	for p, pass := range passes {
		for _, v := range pass.Body {
			if !chosen[v.ID] || first[v.ID] != p {
				continue
			}
			i := slices.IndexFunc(owners, func(owner *loop.Value) bool { return last[owner.ID] < p && owner.Type == v.Type })
			if i < 0 {
				slots[v.ID], owners = c.scratchSlot(elements*v.Type.Size()), append(owners, v)
			} else {
				slots[v.ID], owners[i] = slots[owners[i].ID], v
			}
		}
	}
}

// worthMaterialising marks the values that a later pass than their first reads, and that cost more than a load.
func (c *compiler) worthMaterialising(first []int) []bool {
	const expensive = 8
	chosen, cost := make([]bool, len(first)), make([]int, len(first))
	for _, v := range c.kernel.Values {
		if v.Level != loop.Inner {
			continue
		}
		cost[v.ID] = v.Op.Row().Cost
		for _, arg := range v.Args {
			if cost[arg.ID] >= expensive && first[arg.ID] < first[v.ID] && arg.Type.Size() >= 4 && arg.Varies.Has(c.lane) {
				chosen[arg.ID] = true
			}
			cost[v.ID] = min(cost[v.ID]+cost[arg.ID], expensive)
		}
	}
	return chosen
}

// lastReloads returns the last pass that stores or reloads each of the chosen values.
func lastReloads(k *loop.Kernel, passes []loop.Pass, first []int, chosen []bool) []int {
	last := slices.Repeat([]int{-1}, len(k.Values))
	for p, pass := range passes {
		for _, v := range slices.Backward(slices.Concat(pass.Body, pass.Reduces)) {
			if v.Form == loop.Reduce || first[v.ID] == p {
				last[v.ID] = p
			}
			if reloaded := chosen[v.ID] && first[v.ID] < p; last[v.ID] == p && !reloaded {
				for _, arg := range v.Args {
					last[arg.ID] = p
				}
			}
		}
	}
	return last
}

// materialisedLayout returns the strides and the size of one block's TADs, stored densely with the lanes adjacent.
func (b *block) materialisedLayout(k *loop.Kernel, lanes int) (strides []int, elements int) {
	strides, elements = make([]int, len(k.Axes)), 1
	for _, axis := range [...]int{b.lane, b.row} {
		if axis >= 0 && k.Axes[axis].Level == loop.Outer {
			strides[axis], elements = elements, elements*b.blockLength(axis, lanes)
		}
	}
	for axis, a := range slices.Backward(k.Axes) {
		if a.Level == loop.Inner {
			strides[axis], elements = elements, elements*a.Len
		}
	}
	return strides, elements
}

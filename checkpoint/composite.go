package checkpoint

import (
	"encoding/json"
	"errors"
	"math"

	"github.com/tadpole/tadpole/internal/ir"
)

func encodeWindow(w *ir.Window) members {
	m := members{"strides": w.Strides, "dilations": w.Dilations}
	if w.Size != nil {
		m["size"] = w.Size
	}
	if w.Groups != 0 {
		m["groups"] = w.Groups
	}
	return m
}

func takeWindow(o *object) *ir.Window {
	stored := parseObject(take[json.RawMessage](o, "window"))
	w := &ir.Window{
		Size: takeOptional[[]int](stored, "size"), Groups: takeOptional[int](stored, "groups"),
		Strides: take[[]int](stored, "strides"), Dilations: take[[]int](stored, "dilations"),
	}
	o.note(stored.finish())
	return w
}

func takeOptional[T any](o *object, key string) (value T) {
	if o.has(key) {
		return take[T](o, key)
	}
	return value
}

// compositeSite adds a site that holds n's composite. A reader ignores the members of a site that it does not
// know, so one from before composites were stored still loads the file, and runs the decomposition.
func (e *encoder) compositeSite(n *ir.Node) int {
	c := n.Composite
	m := members{"name": c.Name, "operands": e.positions(c.Operands)}
	put := func(key string, value any, wanted bool) {
		if wanted {
			m[key] = value
		}
	}
	put("axes", c.Axes, len(c.Axes) > 0)
	put("epsilon", min(c.Epsilon, math.MaxFloat64), c.Epsilon != 0) // JSON has no infinity
	put("before", encodeShape(c.Before), len(c.Before) > 0)
	put("after", encodeShape(c.After), len(c.After) > 0)
	put("lengths", encodeShape(c.Lengths), len(c.Lengths) > 0)
	put("ceil_mode", true, c.CeilMode)
	put("count_pads", true, c.CountPads)
	put("causal", true, c.Causal)
	put("scale", c.Scale, c.Scale != 0)
	put("resampling", c.Resampling, c.Resampling != nil)
	if c.Window != nil {
		m["window"] = encodeWindow(c.Window)
	}
	text, _ := json.Marshal(m) // the shape rules let no other number be infinite or NaN
	s := n.Site()
	e.sites = append(e.sites, storedSite{Source: s.Source, Called: s.Called, Scope: s.Scope, Caller: s.Caller, Composite: text})
	return len(e.sites) - 1
}

// composite returns the stored composite, or nil if it has a member from a later release.
func (d *decoder) composite(o *object, text json.RawMessage) *ir.Composite {
	stored := parseObject(text)
	dims := func(key string) []ir.Dim {
		if !stored.has(key) {
			return nil
		}
		return d.takeDims(stored, key)
	}
	c := &ir.Composite{
		Name: take[string](stored, "name"), Operands: d.earlier(stored, take[[]int](stored, "operands")...),
		Axes: takeOptional[[]int](stored, "axes"), Epsilon: takeOptional[float64](stored, "epsilon"),
		Before: dims("before"), After: dims("after"), Lengths: dims("lengths"),
		CeilMode: takeOptional[bool](stored, "ceil_mode"), CountPads: takeOptional[bool](stored, "count_pads"),
		Causal: takeOptional[bool](stored, "causal"), Scale: takeOptional[float64](stored, "scale"),
	}
	if stored.has("window") {
		c.Window = takeWindow(stored)
	}
	if stored.has("resampling") {
		r := parseObject(take[json.RawMessage](stored, "resampling"))
		c.Resampling = &ir.Resampling{
			Mode: take[string](r, "mode"), Coordinates: take[string](r, "coordinates"), Rounding: takeOptional[string](r, "rounding"),
			Scales: takeOptional[[]float64](r, "scales"), Region: takeOptional[[]float64](r, "region"),
			CubicA: takeOptional[float64](r, "cubic_a"), ExcludeOutside: takeOptional[bool](r, "exclude_outside"),
			Antialias: takeOptional[bool](r, "antialias"),
		}
		stored.note(r.finish())
	}
	err := stored.finish()
	if errors.Is(err, ErrVersion) {
		return nil
	}
	o.note(err)
	return c
}

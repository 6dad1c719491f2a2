package loop

import "slices"

// Rewrite returns a copy of k over other axes. edit may change each copied value, but not what its slices hold.
func (k *Kernel) Rewrite(axes []Axis, edit func(*Value)) *Kernel {
	out := *k
	out.Axes, out.Values = axes, make([]*Value, 0, len(k.Values))
	copies := make([]Value, len(k.Values))
	args := make([]*Value, 0, 2*len(k.Values))
	for i, v := range k.Values {
		if copies[i] = *v; v.Args != nil {
			for _, arg := range v.Args {
				args = append(args, &copies[arg.ID])
			}
			copies[i].Args = slices.Clip(args[len(args)-len(v.Args):])
		}
		edit(&copies[i])
		out.Add(&copies[i])
	}
	return &out
}

// Count returns the number of points at which v differs.
func (k *Kernel) Count(v *Value) int { return k.PointsIn(v.Varies) }

// Bytes returns the memory that a Load or a Store touches.
func (k *Kernel) Bytes(v *Value) int64 { return int64(k.Count(v)) * int64(v.Type.Size()) }

// Covers reports whether v varies along every axis down to the given level.
func (k *Kernel) Covers(v *Value, level Level) bool {
	_, end := k.AxesAt(level)
	return ^v.Varies&(1<<end-1) == 0
}

// Equal reports whether two addresses of one kernel are the same at every point.
func (a Address) Equal(b Address) bool {
	return a.Offset == b.Offset && slices.Equal(a.Strides, b.Strides)
}

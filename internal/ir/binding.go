package ir

import "slices"

// Binding gives named dims their lengths. The zero Binding is ready, and one that is reused allocates nothing.
type Binding struct{ lengths map[*symbol]int }

// Reset forgets every length.
func (b *Binding) Reset() { clear(b.lengths) }

// Set gives d a length if it is a named dim, and reports whether it is.
func (b *Binding) Set(d Dim, length int) bool {
	s := d.symbol()
	if s != nil {
		if b.lengths == nil {
			b.lengths = map[*symbol]int{}
		}
		b.lengths[s] = length
	}
	return s != nil
}

// Eval returns the value of d, and false if it has none or a name in it has no length.
func (b *Binding) Eval(d Dim) (int, bool) {
	for _, s := range d.symbols() {
		if _, bound := b.lengths[s]; !bound {
			return 0, false
		}
	}
	return d.eval(b.lengths).Static()
}

// Named returns the lengths of those of dims that are named dims, by name.
func (b *Binding) Named(dims []Dim) map[string]int {
	lengths := map[string]int{}
	for _, d := range dims {
		if s := d.symbol(); s != nil {
			lengths[s.name] = b.lengths[s]
		}
	}
	return lengths
}

// Satisfies reports whether every condition holds.
func (b *Binding) Satisfies(conditions []Condition) bool {
	for _, c := range conditions {
		x, hasX := b.Eval(c.A)
		y, hasY := b.Eval(c.B)
		if !hasX || !hasY || x != y && (!c.OrLess || x > y) {
			return false
		}
	}
	return true
}

// Condition is A == B, or A <= B if OrLess is set.
type Condition struct {
	A, B   Dim
	OrLess bool
}

// Conditions is a list of distinct conditions.
type Conditions struct {
	List []Condition
	seen map[conditionKey]bool
}

type conditionKey struct {
	a, b   string
	orLess bool
}

// Add appends a condition, unless it is there or always holds.
func (c *Conditions) Add(condition Condition) {
	key := conditionKey{condition.A.String(), condition.B.String(), condition.OrLess}
	if key.a == key.b || c.seen[key] {
		return
	}
	if c.seen == nil {
		c.seen = map[conditionKey]bool{}
	}
	c.seen[key], c.List = true, append(c.List, condition)
}

// AddChecks adds what n's shape rule could not decide while building.
func (c *Conditions) AddChecks(n *Node) {
	for _, check := range n.checks {
		c.Add(Condition{check.a, check.b, check.orLess})
	}
}

// Mentions reports whether d depends on one of some named dims.
func (d Dim) Mentions(named []Dim) bool {
	return slices.ContainsFunc(named, func(name Dim) bool { return slices.Contains(d.symbols(), name.symbol()) })
}

package planviz

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A scope is the steps whose scopes start with one path. Once folded, it may stand for several repeated layers.
type scope struct {
	Title string `json:"title"`
	// Copies is the number of layers that were folded into it, or 0.
	Copies int `json:"copies,omitempty"`
	// Steps holds its own steps, and not those of its Children.
	Steps    []int    `json:"steps,omitempty"`
	Children []*scope `json:"children,omitempty"`

	named map[string]*scope
	// repeat is shared by the siblings that are repeated layers, and is 0 for any other scope.
	repeat int
}

// maxScopeDepth is the deepest that scopes nest in a picture. Any deeper ones make one group.
const maxScopeDepth = 8

func scopeNames(path string) []string {
	return slices.DeleteFunc(strings.SplitN(path, "/", maxScopeDepth), func(name string) bool { return name == "" })
}

// child returns the child of that title, which is added if it is new.
func (sc *scope) child(title string) *scope {
	if sc.named == nil {
		sc.named = map[string]*scope{}
	}
	if sc.named[title] == nil {
		sc.named[title] = &scope{Title: title}
		sc.Children = append(sc.Children, sc.named[title])
	}
	return sc.named[title]
}

// scopeTree returns the scopes of the steps. Siblings are repeated layers if their names differ only in a final
// number, and they do the same work.
func (s subject) scopeTree() *scope {
	root := new(scope)
	for _, step := range s.Steps {
		sc := root
		for _, name := range scopeNames(step.Scope) {
			sc = sc.child(name)
		}
		sc.Steps = append(sc.Steps, step.ID)
	}
	repeats := 0
	var visit func(*scope)
	visit = func(parent *scope) {
		firsts := map[string]*scope{}
		for _, sc := range parent.Children {
			visit(sc)
			likeness := withoutNumber(sc.Title) + "\n" + cmp.Or(s.work(sc, "matmul"), s.work(sc, ""))
			if first := firsts[likeness]; first == nil {
				firsts[likeness] = sc
			} else {
				if first.repeat == 0 {
					repeats++
					first.repeat = repeats
				}
				sc.repeat = first.repeat
			}
		}
	}
	visit(root)
	return root
}

// work describes a scope's steps of one kind, or of all. Products tell layers apart best: the lesser steps of
// the first and last layer often fuse with their neighbours.
func (s subject) work(sc *scope, kind string) string {
	var parts []string
	for _, id := range sc.Steps {
		if step := s.Steps[id]; step.Chief != nil && (kind == "" || step.Work == kind) {
			n := s.Node(*step.Chief)
			parts = append(parts, fmt.Sprint(n.Op, n.Shape))
		}
	}
	for _, child := range sc.Children {
		if work := s.work(child, kind); work != "" {
			parts = append(parts, child.Title+"("+work+")")
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

// path returns the groups that a card of a scope lies in. Repeated layers have the same ref.
func (sc *scope) path(of string) (path []groupKey) {
	for _, name := range scopeNames(of) {
		sc = cmp.Or(sc.named[name], new(scope))
		path = append(path, groupKey{kind: scopeGroup, title: name, ref: sc.repeat})
	}
	return path
}

// folded returns a copy of sc in which each set of repeated layers is one scope.
func (sc *scope) folded() *scope {
	whole := new(scope)
	whole.absorb(sc)
	return whole
}

func (sc *scope) absorb(other *scope) {
	sc.Steps = append(sc.Steps, other.Steps...)
	layers := map[int][]string{}
	for _, child := range other.Children {
		if child.repeat != 0 {
			layers[child.repeat] = append(layers[child.repeat], child.Title)
		}
	}
	titles := map[int]string{}
	for repeat, names := range layers {
		titles[repeat] = span(names)
	}
	for _, child := range other.Children {
		into := sc.child(cmp.Or(titles[child.repeat], child.Title))
		into.Copies = len(layers[child.repeat])
		into.absorb(child)
	}
}

// span is like "h.0…11", in whatever order the layers run.
func span(titles []string) string {
	byNumber := func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
	first, last := slices.MinFunc(titles, byNumber), slices.MaxFunc(titles, byNumber)
	return first + "…" + strings.TrimPrefix(last, withoutNumber(last))
}

func withoutNumber(title string) string { return strings.TrimRight(title, "0123456789") }

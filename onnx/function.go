package onnx

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/onnx/internal/schema"
)

const (
	// maxCallDepth bounds how deeply functions and subgraphs nest, and so ends a function that calls itself.
	maxCallDepth = 64
	// maxInlined bounds the nodes, names and attributes that inlining copies, and maxInlinedText the bytes of those
	// names. Without them a small file of functions that each call the next twice could fill the memory.
	maxInlined, maxInlinedText = 1 << 20, 1 << 27
)

type functionID struct{ domain, name, overload string }

// An inliner replaces each call of one of the model's own functions by a copy of its body.
type inliner struct {
	functions map[functionID]*schema.Function
	// opsets holds the version of the standard ops for each copy whose function names one.
	opsets              map[*schema.Node]int
	calls, copied, text int
	err                 error
}

// A frame is one call of a function.
type frame struct {
	call     *schema.Node
	function *schema.Function
	// bound holds the caller's names for the function's inputs and outputs. Its other names get the suffix.
	bound  map[string]string
	suffix string
	// attributes holds the call's attributes, over the function's defaults.
	attributes map[string]*schema.Attribute
	opset      int
}

// inline returns the nodes without calls. Each op of another domain gets that domain as a prefix of its type.
func inline(nodes []*schema.Node, functions []*schema.Function) ([]*schema.Node, map[*schema.Node]int, error) {
	in := inliner{functions: map[functionID]*schema.Function{}, opsets: map[*schema.Node]int{}}
	for _, f := range functions {
		in.functions[functionID{f.GetDomain(), f.GetName(), f.GetOverload()}] = f
	}
	nodes = in.expand(nodes, 0)
	return nodes, in.opsets, in.err
}

func (in *inliner) expand(nodes []*schema.Node, depth int) (flat []*schema.Node) {
	if depth > maxCallDepth {
		in.err = cmp.Or(in.err, unsupported("functions and subgraphs nest more than %d deep", maxCallDepth))
	}
	for i, n := range nodes {
		if in.err != nil {
			return nil
		}
		if n.GetName() == "" {
			n.Name = new(fmt.Sprint("node ", i))
		}
		f := in.functions[functionID{n.GetDomain(), n.GetOpType(), n.GetOverload()}]
		if !isStandard(n.GetDomain()) {
			n.OpType = new(n.GetDomain() + "." + n.GetOpType())
		}
		if f != nil {
			flat = append(flat, in.expand(in.body(n, f), depth+1)...)
			continue
		}
		for _, a := range n.Attribute {
			if a.G != nil {
				a.G.Node = in.expand(a.G.Node, depth+1)
			}
		}
		flat = append(flat, n)
	}
	return flat
}

// body returns the nodes that stand for a call.
func (in *inliner) body(call *schema.Node, function *schema.Function) []*schema.Node {
	if len(call.Input) > len(function.Input) || len(call.Output) > len(function.Output) {
		in.err = malformed("%s has more inputs or outputs than the function %s", call.GetName(), call.GetOpType())
		return nil
	}
	in.calls++
	f := &frame{
		call: call, function: function, suffix: fmt.Sprintf(" (call %d)", in.calls), opset: standardOpset(function.OpsetImport),
		bound: map[string]string{"": ""}, attributes: map[string]*schema.Attribute{},
	}
	in.count(len(function.Input)+len(function.AttributeProto)+len(function.OpsetImport), 0)
	for _, a := range slices.Concat(function.AttributeProto, call.Attribute) {
		f.attributes[a.GetName()] = a
	}
	for _, name := range function.Input {
		f.bound[name] = ""
	}
	for i, name := range call.Input {
		f.bound[function.Input[i]] = name
	}
	var aliases []*schema.Node // for an output that is also an input or another output
	for i, name := range call.Output {
		switch source, isBound := f.bound[function.Output[i]]; {
		case name == "":
		case isBound:
			alias := &schema.Node{Name: call.Name, OpType: new("Identity"), Input: []string{source}, Output: []string{name}}
			aliases, in.opsets[alias] = append(aliases, alias), 1
		default:
			f.bound[function.Output[i]] = name
		}
	}
	return append(in.copyNodes(function.Node, f), aliases...)
}

func (in *inliner) count(items, text int) {
	if in.copied, in.text = in.copied+items, in.text+text; in.copied > maxInlined || in.text > maxInlinedText {
		const message = "its functions expand to over %d nodes and names, or %d bytes of names"
		in.err = cmp.Or(in.err, unsupported(message, maxInlined, maxInlinedText))
	}
}

// rename returns the name that one of the function's values has in the caller. Without a frame it is the same.
func (in *inliner) rename(name string, f *frame) string {
	if in.count(1, len(name)); f == nil || in.err != nil {
		return name
	}
	if outer, isBound := f.bound[name]; isBound {
		return outer
	}
	return name + f.suffix
}

func (in *inliner) copyNodes(nodes []*schema.Node, f *frame) (copies []*schema.Node) {
	rename := func(name string) string { return in.rename(name, f) }
	for _, n := range nodes {
		twin := &schema.Node{
			Name: n.Name, OpType: n.OpType, Domain: n.Domain, Overload: n.Overload,
			Input: mapped(n.Input, rename), Output: mapped(n.Output, rename),
		}
		opset := in.opsets[n]
		if f != nil {
			twin.Name, opset = new(f.call.GetName()+"/"+cmp.Or(n.GetName(), n.GetOpType())), f.opset
		}
		if in.count(1+len(n.Attribute), len(twin.GetName())+len(n.GetDomain())+len(n.GetOpType())); in.err != nil {
			return nil
		}
		if opset != 0 {
			in.opsets[twin] = opset
		}
		for _, a := range n.Attribute {
			switch {
			case a.RefAttrName == nil || f == nil:
				twin.Attribute = append(twin.Attribute, in.copyAttribute(a.Name, a, f))
			case f.attributes[*a.RefAttrName] != nil: // a graph in it has the caller's names already
				twin.Attribute = append(twin.Attribute, in.copyAttribute(a.Name, f.attributes[*a.RefAttrName], nil))
			}
		}
		copies = append(copies, twin)
	}
	return copies
}

// copyAttribute shares all but a graph, whose weights become Constant nodes so that they can be renamed.
func (in *inliner) copyAttribute(name *string, a *schema.Attribute, f *frame) *schema.Attribute {
	twin := &schema.Attribute{
		Name: name, Type: a.Type, F: a.F, I: a.I, S: a.S, T: a.T, Floats: a.Floats, Ints: a.Ints,
		Strings: a.Strings, SparseTensor: a.SparseTensor,
	}
	if a.G == nil {
		return twin
	}
	rename := func(v *schema.ValueInfo) *schema.ValueInfo {
		return &schema.ValueInfo{Name: new(in.rename(v.GetName(), f)), Type: v.Type}
	}
	nodes := in.copyNodes(slices.Concat(weightConstants(a.G), sparseConstants(a.G), a.G.Node), f)
	twin.G = &schema.Graph{Node: nodes, Input: mapped(a.G.Input, rename), Output: mapped(a.G.Output, rename)}
	return twin
}

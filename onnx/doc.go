// Package onnx imports ONNX models, up to opset 27, and exports graphs as them.
//
// [Load] reads a file. [Model.Import] adds the model to an ordinary graph, which can then be planned,
// explained, differentiated or built upon, with its weights as constants or as variables. A [Runner] just
// runs it on tensors by name, and also takes the models whose shapes a single graph cannot express.
//
// Dynamic axes become named dims. The arithmetic that exporters write to compute shapes is done while
// importing, on those dims, so a run does none of it.
//
// [Export] goes the other way, from a graph and its variables' present values to a model.
//
// # Errors
//
// A damaged file, or a model that breaks ONNX's rules, gives [ErrFormat] or one of package graph's errors.
// A valid model with an op, a dtype or a mode that this package lacks gives [errors.ErrUnsupported].
// Errors from building and running name the ONNX node in place of a source line.
package onnx

import "errors"

var (
	// ErrFormat marks a file that is damaged, or a model that breaks ONNX's rules.
	ErrFormat = errors.New("bad ONNX model")
	// ErrDynamic marks a model whose graph depends on more than dims can express: on an input's value or rank,
	// say. Give that input a constant or a fixed shape in [Options.Inputs], or use a [Runner].
	ErrDynamic = errors.New("not known while importing")
)

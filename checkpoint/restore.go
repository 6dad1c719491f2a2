package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/variables"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

// RestoreOptions says which differences between a file and a graph are no error. Nil allows none.
type RestoreOptions struct {
	// AllowMissing lets variables that the file lacks keep their values.
	AllowMissing bool
	// AllowUnused ignores the tensors that name no variable, such as an optimiser's in a graph that only predicts.
	AllowUnused bool
	// AllowMismatched lets a variable keep its value if the file's has another dtype or shape.
	AllowMismatched bool
}

// Report compares a file with a graph. Its lists are sorted by name.
type Report struct {
	// ID is the checkpoint's identity, or uuid.Nil for a plain file of tensors.
	ID uuid.UUID
	// Metadata is what was given to Save, or a plain file's own.
	Metadata map[string]string
	// Matched names the variables for which the file has a value of the right dtype and shape.
	Matched []string
	// Missing names the variables that the file lacks, and Unused its tensors that name no variable.
	Missing, Unused []string
	Mismatched      []Mismatch
}

// Mismatch is a variable whose saved value has another dtype or shape.
type Mismatch struct {
	Name              string
	DType, SavedDType tensor.DType
	Shape, SavedShape []int
}

// String describes m on one line.
func (m Mismatch) String() string {
	return fmt.Sprintf("%q is %v%v in the graph and %v%v in the file", m.Name, m.DType, m.Shape, m.SavedDType, m.SavedShape)
}

// String sums r up on one line, with the first few of each kind of difference.
func (r *Report) String() string {
	if r == nil {
		return "no report"
	}
	return strings.Join(append([]string{fmt.Sprint(len(r.Matched), " matched")}, r.differences(RestoreOptions{})...), "; ")
}

// differences describes those that are not allowed.
func (r *Report) differences(o RestoreOptions) (parts []string) {
	if len(r.Missing) > 0 && !o.AllowMissing {
		parts = append(parts, firstFew("missing from the file", "%q", r.Missing))
	}
	if len(r.Unused) > 0 && !o.AllowUnused {
		parts = append(parts, firstFew("unused by the graph", "%q", r.Unused))
	}
	if len(r.Mismatched) > 0 && !o.AllowMismatched {
		parts = append(parts, firstFew("mismatched", "%v", r.Mismatched))
	}
	return parts
}

func firstFew[T any](what, verb string, items []T) string {
	const most = 8
	var texts []string
	for _, item := range items[:min(len(items), most)] {
		texts = append(texts, fmt.Sprintf(verb, item))
	}
	if len(items) > most {
		texts = append(texts, "...")
	}
	return fmt.Sprintf("%d %s: %s", len(items), what, strings.Join(texts, ", "))
}

// Restore gives rt's variables the values that a file holds under their full names, all as one update.
// The file is a checkpoint, whose graph it ignores, or any other that [tensorio.Read] reads.
//
// After an error no variable has changed. With [ErrMismatch] it also returns the report, which lists every difference.
func Restore(ctx context.Context, path string, rt *scheduler.Runtime, o *RestoreOptions) (*Report, error) {
	store, err := variables.Of((*variables.Runtime)(rt))
	if err != nil {
		return nil, fmt.Errorf("checkpoint: restore %s: %w", path, err)
	}
	byName := variablesByName(store.Graph())
	f, err := readFor(path, byName)
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	report, err := restore(ctx, f, store, byName, cmp.Or(o, &RestoreOptions{}))
	if err != nil {
		err = fmt.Errorf("checkpoint: restore %s: %w", path, err)
	}
	return report, err
}

func variablesByName(g *ir.Graph) map[string]*ir.Node {
	byName := map[string]*ir.Node{}
	for _, n := range g.Nodes() {
		if n.Op == ir.Var {
			byName[n.Name()] = n
		}
	}
	return byName
}

// readFor reads all of a checkpoint, for its checksum. In a plain file it leaves nil the tensors that name no variable,
// which may be large or of any dtype.
func readFor(path string, byName map[string]*ir.Node) (*tensorio.File, error) {
	header, err := tensorio.Inspect(path)
	if err != nil {
		return nil, err
	}
	if sealed(header.Metadata) {
		return readIfSealed(fromPath(path))
	}
	wanted, unused := []string{}, map[string]*tensor.Tensor{}
	for _, t := range header.Tensors {
		if byName[t.Name] != nil {
			wanted = append(wanted, t.Name)
		} else {
			unused[t.Name] = nil
		}
	}
	f, err := tensorio.Read(path, &tensorio.Options{Names: wanted})
	if err == nil && !sealed(f.Metadata) { // a save may have replaced the file meanwhile
		maps.Copy(f.Tensors, unused)
	}
	return f, err
}

func restore(
	ctx context.Context, f *tensorio.File, store variables.Store, byName map[string]*ir.Node, o *RestoreOptions,
) (*Report, error) {
	report := &Report{Metadata: usersMetadata(f)}
	if sealed(f.Metadata) {
		var err error
		if report.ID, err = checkSeal(f); err != nil {
			return nil, err
		}
		maps.DeleteFunc(f.Tensors, func(name string, _ *tensor.Tensor) bool { return strings.HasPrefix(name, reserved) })
	}
	addAdamSteps(f, store.Graph())
	vars, values := report.match(byName, f.Tensors)
	if differences := report.differences(*o); len(differences) > 0 {
		return report, errorf(ErrMismatch, "%s", strings.Join(differences, "; "))
	}
	if err := store.Replace(ctx, vars, values); err != nil {
		return nil, err
	}
	return report, nil
}

// match fills in the lists, and returns the matched variables with their values.
func (r *Report) match(byName map[string]*ir.Node, saved map[string]*tensor.Tensor) (vars []*ir.Node, values []*tensor.Tensor) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		v, value := byName[name], saved[name]
		switch shape, _ := ir.StaticShape(v.Shape); {
		case value == nil:
			r.Missing = append(r.Missing, name)
		case value.DType() != v.Type || !slices.Equal(value.Shape(), shape):
			r.Mismatched = append(r.Mismatched, Mismatch{name, v.Type, value.DType(), shape, value.Shape()})
		default:
			r.Matched = append(r.Matched, name)
			vars, values = append(vars, v), append(values, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		if byName[name] == nil {
			r.Unused = append(r.Unused, name)
		}
	}
	return vars, values
}

package workspace

import (
	"bytes"
	"maps"
	"slices"

	"furrow/internal/core/state"
)

// PublishOutputs replaces the outputs that dependents use.
func (w *Workspace) PublishOutputs(outputs state.Outputs) {
	first := w.Outputs == nil && outputs != nil
	if first || !maps.EqualFunc(w.Outputs, outputs, sameOutput) {
		w.outputsChanged = true
	}
	w.Outputs = outputs
}

func sameOutput(a, b state.Output) bool {
	return a.Sensitive == b.Sensitive && bytes.Equal(a.Value, b.Value) && bytes.Equal(a.Type, b.Type)
}

// PublishNullOutputs replaces the names of the outputs whose value is null.
func (w *Workspace) PublishNullOutputs(names []string) {
	if !slices.Equal(w.NullOutputs, names) {
		w.outputsChanged = true
	}
	w.NullOutputs = names
}

// OutputsChanged reports whether other outputs have been published since the workspace was read.
// Its dependents must then be made stale.
func (w *Workspace) OutputsChanged() bool { return w.outputsChanged }

// OutputsForDependents returns the published outputs, with the null ones, which a state leaves out.
func (w *Workspace) OutputsForDependents() state.Outputs {
	if len(w.NullOutputs) == 0 {
		return w.Outputs
	}
	all := state.Outputs{}
	for _, name := range w.NullOutputs {
		all[name] = state.Output{Value: []byte("null")}
	}
	maps.Copy(all, w.Outputs)
	return all
}

// TakeOutputsChanged is OutputsChanged for the caller that makes the dependents stale. It forgets the change.
func (w *Workspace) TakeOutputsChanged() bool {
	changed := w.outputsChanged
	w.outputsChanged = false
	return changed
}

package preview

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
)

// Proposal is a workspace as the change would leave it, with all that it would use. It holds secrets, and is kept only
// until its preview ends.
type Proposal struct {
	// Sources has the workspace, and the outputs that its upstreams have today.
	Sources resolve.InputSources `json:"sources"`
	// ProjectID is no part of a workspace's own JSON.
	ProjectID string `json:"projectID"`
	// Code has just the fields of the inputs that say which code is run.
	Code run.Inputs `json:"code"`
	// Destroy is set for a pruned workspace that has something to destroy, and holds the whole inputs of that destroy.
	Destroy *run.Inputs `json:"destroy,omitempty"`
	// Blocker is what is wrong with its code or with the place of its state.
	Blocker *resolve.Blocker `json:"blocker,omitempty"`
	// BlockedToday says that the workspace cannot run without the change either.
	BlockedToday bool `json:"blockedToday,omitempty"`
	// WentBack names the upstreams whose state has returned to an older version.
	WentBack []string `json:"wentBack,omitempty"`
	// StillUsed says that it is pruned, although a workspace that stays names it.
	StillUsed bool `json:"stillUsed,omitempty"`
}

// Workspace returns the workspace as proposed.
func (p *Proposal) Workspace() *workspace.Workspace {
	p.Sources.Workspace.ProjectID = p.ProjectID
	return p.Sources.Workspace
}

// Inputs returns what the workspace's run would be given. planned has, by upstream, the outputs that take the place of
// today's; one that has no value is gone.
func (p *Proposal) Inputs(planned map[string]run.PlannedOutputs) (run.Inputs, *resolve.Blocker) {
	if p.Destroy != nil {
		in := *p.Destroy
		in.Preview = &run.Preview{}
		return in, p.Blocker
	}
	sources := p.Sources
	sources.Outputs = maps.Clone(sources.Outputs)
	for upstream, changed := range planned {
		outputs := state.Outputs{}
		maps.Copy(outputs, sources.Outputs[upstream])
		for name, output := range changed {
			outputs[name] = state.Output{Value: marked(output), Sensitive: output.Sensitive}
			if output.Value == nil {
				delete(outputs, name)
			}
		}
		sources.Outputs[upstream] = outputs
	}
	in, blocker := sources.Inputs()
	in.UseCodeOf(p.Code)
	separateUnknowns(&in)
	if blocker == nil {
		blocker = p.Blocker
	}
	return in, blocker
}

// Applies reports whether the workspace's policy lets its plan be applied at all.
func (p *Proposal) Applies() bool {
	ws := p.Workspace()
	return ws.Spec.Policy.Updates() || ws.Spec.Policy == workspace.CreateOnly && ws.Applied == nil
}

// Verdict says what becomes of a workspace that a blocker keeps from being planned. That is a failure only if it is the
// change's doing.
func (p *Proposal) Verdict(blocker *resolve.Blocker, belowDoubt bool) Result {
	ws := p.Workspace()
	awaitsFirstApply := slices.ContainsFunc(ws.Spec.Upstreams(), func(name string) bool {
		outputs, exists := p.Sources.Outputs[name]
		return exists && outputs == nil && len(ws.Spec.OutputsUsed(name)) > 0
	})
	lacksOutput := blocker.Reason == workspace.ReasonMissingOutput
	if !blocker.Failed && (p.BlockedToday || blocker.Busy || lacksOutput && (awaitsFirstApply || belowDoubt)) {
		return Deferred
	}
	return Failed
}

// Report is what the plan of a preview has found, beyond what any run keeps. It holds secrets, and is kept only until
// the preview ends.
type Report struct {
	Outputs run.PlannedOutputs `json:"outputs,omitempty"`
	// Declared names the module's outputs. The value of one that is not in Outputs would be null.
	Declared []string `json:"declared,omitempty"`
	// Deferred says why the plan is incomplete.
	Deferred   string            `json:"deferred,omitempty"`
	StatesRead []run.RemoteState `json:"statesRead,omitzero"`
	// Place is the claim of the workspace's own backend, as the plan found it.
	Place string `json:"place,omitempty"`
}

// Output returns an output as a spec would get it. It has no value if the module has no such output.
func (r Report) Output(name string) run.PlannedValue {
	output, planned := r.Outputs[name]
	if !planned && slices.Contains(r.Declared, name) {
		return run.PlannedValue{Value: json.RawMessage("null")}
	}
	return output
}

// Changed returns the sorted names of the outputs that would differ from those that are published.
func (r Report) Changed(published state.Outputs) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.Outputs)), maps.Keys(published))
	names = append(names, r.Declared...)
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		output, today := r.Output(name), published[name]
		return output.Known() && output.Sensitive == today.Sensitive && sameJSON(output.Value, today.Value)
	})
}

// SameVars reports whether two inputs give the same values to the same variables, and leave none unknown.
func SameVars(a, b run.Inputs) bool {
	return len(a.Preview.Vars)+len(b.Preview.Vars) == 0 && maps.EqualFunc(a.Vars, b.Vars, sameJSON)
}

func sameJSON(a, b json.RawMessage) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return reflect.DeepEqual(decode(a), decode(b))
}

// decode keeps every digit of a number. It returns nil for no JSON at all.
func decode(encoded json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	// Every value here has been decoded once already, from a request or from the store.
	_ = decoder.Decode(&value)
	return value
}

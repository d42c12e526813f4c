package run

import (
	"bytes"
	"encoding/json"
	"slices"

	"furrow/internal/core/mask"
)

// PlannedValue is a value as a plan foresees it. It may be a secret.
type PlannedValue struct {
	// Value has null in place of each part that is not known.
	Value json.RawMessage `json:"value"`
	// Unknown is shaped like the engines' after_unknown: true for a value that is not known, or else an object or an
	// array of the same for its parts. A part that it leaves out is known, and so is everything if it is empty.
	Unknown json.RawMessage `json:"unknown,omitempty"`
	// Type is written as in a state file. Without one, the value has the type that its JSON implies.
	Type      json.RawMessage `json:"type,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

// UnknownValue returns a value of which nothing is known.
func UnknownValue(sensitive bool) PlannedValue {
	return PlannedValue{Value: json.RawMessage("null"), Unknown: json.RawMessage("true"), Sensitive: sensitive}
}

// Known reports whether every part of the value is known.
func (v PlannedValue) Known() bool {
	tokens := json.NewDecoder(bytes.NewReader(v.Unknown))
	for {
		token, err := tokens.Token()
		if err != nil {
			return true
		}
		if token == true {
			return false
		}
	}
}

// PlannedOutputs are all the outputs that a state would have after a plan's apply, changed or not. As in a state, an
// output that is removed or null is absent.
type PlannedOutputs map[string]PlannedValue

// StateKey names a state that a configuration can read. One of its fields is set.
type StateKey struct {
	// Workspace names a workspace of the run's organization, as tfe_outputs and the remote backend do.
	Workspace string `json:"workspace,omitempty"`
	// Place is the Claim of a backend.Target.
	Place string `json:"place,omitempty"`
}

// RemoteState is one instance of terraform_remote_state or tfe_outputs, and the state that it read.
type RemoteState struct {
	Address string `json:"address"`
	StateKey
	// Location names Place to people, and is the Claim of a target that has no digest.
	Location string `json:"location,omitempty"`
}

// PlannedState stands in for a state that a preview's plan may read.
type PlannedState struct {
	// Workspace is the name of the workspace that owns the state.
	Workspace string `json:"workspace"`
	// FormerNames still lead to the workspace, since a module may keep the name from before a rename.
	FormerNames []string `json:"formerNames,omitempty"`
	// Place is the Claim of the workspace's backend, which is empty for hosted state.
	Place   string         `json:"place,omitempty"`
	Outputs PlannedOutputs `json:"outputs,omitempty"`
}

// ReadBy reports whether this is the state that a data source reads.
func (s PlannedState) ReadBy(read RemoteState) bool {
	if read.Workspace != "" {
		return read.Workspace == s.Workspace || slices.Contains(s.FormerNames, read.Workspace)
	}
	return s.Place != "" && (s.Place == read.Place || s.Place == read.Location)
}

// Preview marks the inputs of a preview's run, and holds what the plans of its upstreams foresee.
type Preview struct {
	// Vars are the variables that have unknown parts. They win over all other values. A variable that is wholly known
	// belongs in Inputs.Vars.
	Vars map[string]PlannedValue `json:"vars,omitempty"`
	// States are read in place of the real ones. Those that the configuration does not read have no effect.
	States []PlannedState `json:"states,omitempty"`
	// LastRead is what the workspace's last plan read. It can spare the run a second plan, and never decides its result.
	LastRead []RemoteState `json:"lastRead,omitempty"`
}

// Secrets returns the known parts of the sensitive values. p may be nil.
func (p *Preview) Secrets() []string {
	if p == nil {
		return nil
	}
	secrets := secretsAmong(p.Vars)
	for _, planned := range p.States {
		secrets = append(secrets, secretsAmong(planned.Outputs)...)
	}
	return secrets
}

func secretsAmong(values map[string]PlannedValue) (secrets []string) {
	for _, value := range values {
		if value.Sensitive {
			secrets = append(secrets, mask.Values(value.Value)...)
		}
	}
	return secrets
}

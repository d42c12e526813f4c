package state

import (
	"encoding/json"
	"fmt"
)

// standInLineage marks a file that StandIn made. Parse refuses it, so it can never become a state.
const standInLineage = "furrow-stand-in"

// standInProvider is a configuration that no module has, of a provider that init need not install. The engines refuse
// to plan on a state that names it, and do so before they look at -target, -destroy or -refresh.
const standInProvider = `provider["terraform.io/builtin/terraform"].furrow_does_not_hold_this_state`

// standInEngineVersion is one that every engine can read. OpenTofu's encryption takes a file without one for no state.
const standInEngineVersion = "1.1.0"

type standInResource struct {
	Mode      string            `json:"mode"`
	Type      string            `json:"type"`
	Name      string            `json:"name"`
	Provider  string            `json:"provider"`
	Instances []standInInstance `json:"instances"`
}

type standInInstance struct {
	Key        string   `json:"index_key"`
	Attributes struct{} `json:"attributes"`
}

// StandIn returns a file for a state that is at a place outside Furrow. An engine can read it and its outputs, but
// cannot plan on it. The address of its one resource names the place, so the engine's error does too.
func StandIn(place string, outputs Outputs) ([]byte, error) {
	resource := standInResource{
		Mode: "managed", Type: "furrow_stand_in", Name: "the_real_state_is_in",
		Provider: standInProvider, Instances: []standInInstance{{Key: place}},
	}
	encoded, err := json.Marshal(struct {
		Version       int               `json:"version"`
		EngineVersion string            `json:"terraform_version"`
		Serial        int64             `json:"serial"`
		Lineage       string            `json:"lineage"`
		Outputs       Outputs           `json:"outputs"`
		Resources     []standInResource `json:"resources"`
	}{4, standInEngineVersion, 0, standInLineage, outputs, []standInResource{resource}})
	if err != nil {
		return nil, fmt.Errorf("encode a stand-in for the state: %w", err)
	}
	return encoded, nil
}

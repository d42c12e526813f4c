package state

import (
	"encoding/json"
	"fmt"
)

// outputsOnlyLineage marks a file that OutputsOnly made. Parse refuses it, so it can never become a state.
const outputsOnlyLineage = "furrow-outputs-only"

// OutputsOnly returns a file from which terraform_remote_state reads the outputs, and which holds nothing else.
func OutputsOnly(v *Version, outputs Outputs) ([]byte, error) {
	encoded, err := json.Marshal(struct {
		Version       int        `json:"version"`
		EngineVersion string     `json:"terraform_version,omitempty"`
		Serial        int64      `json:"serial"`
		Lineage       string     `json:"lineage"`
		Outputs       Outputs    `json:"outputs"`
		Resources     []struct{} `json:"resources"`
	}{4, v.EngineVersion, v.Serial, outputsOnlyLineage, outputs, []struct{}{}})
	if err != nil {
		return nil, fmt.Errorf("encode the outputs as a state: %w", err)
	}
	return encoded, nil
}

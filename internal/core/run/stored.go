package run

import (
	"encoding/json"
	"fmt"
)

// plainRun is a Run without its methods, so that encoding it does not recurse.
type plainRun Run

// storedRun is the stored format of a Run.
type storedRun struct {
	plainRun
	Trigger Trigger `json:"trigger"`
	// UnusualOrigin is set if the trigger implies another.
	UnusualOrigin Origin `json:"origin,omitempty"`
	// InputsHash is the Fingerprint of a managed run, and the UpstreamValuesHash of any other.
	InputsHash string `json:"fingerprint,omitempty"`
}

// MarshalJSON writes the stored format.
func (r Run) MarshalJSON() ([]byte, error) {
	stored := storedRun{plainRun: plainRun(r), Trigger: r.Trigger(), InputsHash: r.UpstreamValuesHash}
	if r.Managed() {
		stored.InputsHash = r.Fingerprint
	}
	if r.Origin != stored.Trigger.UsualOrigin() {
		stored.UnusualOrigin = r.Origin
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return nil, fmt.Errorf("encode run %s: %w", r.ID, err)
	}
	return data, nil
}

// UnmarshalJSON reads the stored format.
func (r *Run) UnmarshalJSON(data []byte) error {
	var stored storedRun
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("decode a run: %w", err)
	}
	*r = Run(stored.plainRun)
	r.Operation = stored.Trigger.Operation()
	r.Origin = stored.Trigger.UsualOrigin()
	if stored.UnusualOrigin != "" {
		r.Origin = stored.UnusualOrigin
	}
	if r.Managed() {
		r.Fingerprint = stored.InputsHash
	} else {
		r.UpstreamValuesHash = stored.InputsHash
	}
	return nil
}

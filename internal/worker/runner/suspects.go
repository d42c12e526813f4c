package runner

import (
	"bytes"
	"encoding/json"
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/terraform/enginelog"
	"furrow/internal/worker/engine"
)

// suspects returns the addresses whose change began, less those that saved state shows to have finished.
// Where the states cannot tell, an address stays on the list.
func suspects(apply engine.Record, prior, saved stateFile) []string {
	// The unmasked output is read, because a masked address would not be found in state.
	var log enginelog.Digest
	apply.Replay(log.Add)
	return unreflected(&log, prior, saved)
}

func unreflected(log *enginelog.Digest, prior, saved stateFile) []string {
	before, after := instances(prior), instances(saved)
	reflected := map[string]bool{}
	for _, change := range log.Completed() {
		reflected[change.Address] = run.ChangeEvidence{
			Action: change.Action, Completed: true,
			Before: sighting(before, change.Address), After: sighting(after, change.Address),
		}.Saved()
	}
	// The first half of a replacement may be in the state, while the second has failed after the cloud acted on it.
	for _, address := range slices.Concat(log.Unfinished(), log.Failed()) {
		reflected[address] = false
	}
	return slices.DeleteFunc(slices.Clone(log.Started()), func(address string) bool { return reflected[address] })
}

type instance struct{ text, id []byte }

func sighting(objects map[string]instance, address string) run.Sighting {
	object, exists := objects[address]
	return run.Sighting{Readable: objects != nil, Exists: exists, ID: string(object.id), Content: string(object.text)}
}

// instances returns a state's objects by address, or nil if they cannot be seen.
func instances(s stateFile) map[string]instance {
	var file struct {
		Resources []struct {
			Instances []json.RawMessage `json:"instances"`
		} `json:"resources"`
	}
	if s.Encrypted || json.Unmarshal(s.raw, &file) != nil {
		return nil
	}
	found := map[string]instance{}
	// The summary lists the same instances in the same order.
	summaries := s.Resources
	for _, resource := range file.Resources {
		for _, raw := range resource.Instances {
			address := summaries[0].Address
			summaries = summaries[1:]
			var object struct {
				Deposed    string `json:"deposed"`
				Attributes struct {
					ID json.RawMessage `json:"id"`
				} `json:"attributes"`
			}
			var text bytes.Buffer
			if json.Unmarshal(raw, &object) != nil || json.Compact(&text, raw) != nil {
				return nil
			}
			if _, current := found[address]; object.Deposed == "" || !current {
				found[address] = instance{text.Bytes(), object.Attributes.ID}
			}
		}
	}
	return found
}

package planjson

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// OnlyChanges takes out of a rendered plan the resources and outputs that it leaves as they are. The
// CLIs draw nothing of those, but they amount to a copy of the state.
func OnlyChanges(rendered []byte) ([]byte, error) {
	var p redactedPlan
	if err := decode(rendered, &p); err != nil {
		return nil, err
	}
	idle := func(c change) bool { return slices.Equal(c.Actions, []string{"no-op"}) && c.Importing == nil }
	p.ResourceChanges = slices.DeleteFunc(p.ResourceChanges, func(r resourceChange) bool {
		return idle(r.Change) && r.PreviousAddress == ""
	})
	maps.DeleteFunc(p.OutputChanges, func(_ string, c change) bool { return idle(c) })
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, fmt.Errorf("encode the plan's changes: %w", err)
	}
	return encoded, nil
}

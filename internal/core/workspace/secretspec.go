package workspace

import (
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/fault"
	"furrow/internal/core/variable"
)

// Secret is named text that is never read back.
type Secret struct {
	Data     map[string]string `json:"data,omitempty" doc:"Plain text, by key."`
	Projects []string          `json:"projects,omitempty" doc:"Projects whose own admins and writers may name this in their workspaces."`
}

// Validate returns everything wrong with the secret.
func (s Secret) Validate() (problems fault.Problems) {
	for _, key := range slices.Sorted(maps.Keys(s.Data)) {
		if key == "" || len(s.Data[key]) > variable.MaxValue {
			problems.Add(fmt.Sprintf("a key must not be empty, nor a value over %d bytes", variable.MaxValue), "data", key)
		}
	}
	return problems
}

// Masked stands where a sensitive value would be shown.
const Masked = "(sensitive)"

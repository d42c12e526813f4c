package state

import (
	"fmt"
	"strings"

	"furrow/internal/core/shortlist"
)

// Describe says what the state is, as the object of a sentence.
func (s Summary) Describe() string {
	const mostNamed = 5
	switch {
	case s.Encrypted:
		return "a state that OpenTofu has encrypted"
	case s.Lineage == "":
		return "no state, so the next plan would create everything"
	case s.Empty():
		return fmt.Sprintf("a state with no resources (serial %d, lineage %s), so the next plan would create everything",
			s.Serial, s.Lineage)
	}
	var addresses []string
	for _, r := range s.Resources {
		if !r.Data && len(addresses) < mostNamed {
			addresses = append(addresses, r.Address)
		}
	}
	if more := s.Managed() - len(addresses); more > 0 {
		addresses = append(addresses, shortlist.More(more))
	}
	noun := "resources"
	if s.Managed() == 1 {
		noun = "resource"
	}
	return fmt.Sprintf("a state with %d %s (serial %d, lineage %s): %s",
		s.Managed(), noun, s.Serial, s.Lineage, strings.Join(addresses, ", "))
}

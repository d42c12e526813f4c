package state

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
)

// Agrees reports whether two summaries have the same resources and output values, however their files were encoded.
func (s Summary) Agrees(other Summary) bool {
	return s.Encrypted == other.Encrypted && slices.Equal(s.sortedAddresses(), other.sortedAddresses()) &&
		maps.EqualFunc(s.Outputs, other.Outputs, sameValue)
}

func (s Summary) sortedAddresses() []string {
	addresses := make([]string, len(s.Resources))
	for i, r := range s.Resources {
		addresses[i] = r.Address
	}
	slices.Sort(addresses)
	return addresses
}

func sameValue(a, b Output) bool {
	// Only the module knows the shape of an output.
	var values [2]any
	if json.Unmarshal(a.Value, &values[0]) != nil || json.Unmarshal(b.Value, &values[1]) != nil {
		return false
	}
	return reflect.DeepEqual(values[0], values[1])
}

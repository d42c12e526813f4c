package hcpapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// decodeStrictly is json.Unmarshal, but refuses a field that the target lacks.
func decodeStrictly(data []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return fmt.Errorf("the attributes cannot be read: %w", err)
	}
	return nil
}

// unknownField names a field of the document, at any depth, that A lacks. encoding/json gives the name only
// in the words of an error, so this finds it by offering A smaller and smaller parts of the document.
func unknownField[A any](document []byte) (string, bool) {
	hasUnknown := func(part []byte) bool {
		return decodeStrictly(part, new(A)) != nil && json.Unmarshal(part, new(A)) == nil
	}
	return findUnknown(document, hasUnknown)
}

// findUnknown searches one value. hasUnknown judges whatever is put in that value's place.
func findUnknown(value []byte, hasUnknown func(part []byte) bool) (string, bool) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) == nil {
		inList := func(part []byte) bool { return hasUnknown(fmt.Appendf(nil, "[%s]", part)) }
		for _, item := range items {
			if inList(item) {
				return findUnknown(item, inList)
			}
		}
		return "", false
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) != nil {
		return "", false
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		key, _ := json.Marshal(name) // A string always encodes.
		inField := func(part []byte) bool { return hasUnknown(fmt.Appendf(nil, "{%s:%s}", key, part)) }
		if inField([]byte("null")) {
			return name, true
		}
		if inField(fields[name]) {
			return findUnknown(fields[name], inField)
		}
	}
	return "", false
}

package planjson

import (
	"bytes"
	"encoding/json"
	"fmt"

	"furrow/internal/core/mask"
)

// markedFields pairs each field of `show -json` that holds a value with the one that marks its sensitive parts.
var markedFields = [][2]string{
	{"before", "before_sensitive"}, {"after", "after_sensitive"}, {"values", "sensitive_values"},
	{"config_values", "config_sensitive"}, {"value", "sensitive"}, {"default", "sensitive"},
}

// Secrets returns the strings and numbers that the output of `show -json` marks as sensitive, anywhere. Mask them in
// the messages of anything that has read that output, such as a policy.
func Secrets(showJSON []byte) ([]string, error) {
	var doc any
	decoder := json.NewDecoder(bytes.NewReader(showJSON))
	decoder.UseNumber()
	if err := decoder.Decode(&doc); err != nil {
		return nil, fmt.Errorf("read the plan's JSON: %w", err)
	}
	secrets := findMarked(nil, doc)
	// A variable's value is in the plan's variables, but its sensitive flag is in the plan's configuration.
	declared := asObject(asObject(asObject(asObject(doc)["configuration"])["root_module"])["variables"])
	for name, given := range asObject(asObject(doc)["variables"]) {
		secrets = appendSensitive(secrets, side{
			value: asObject(given)["value"],
			marks: asObject(declared[name])["sensitive"],
		})
	}
	return secrets, nil
}

func findMarked(secrets []string, tree any) []string {
	object := asObject(tree)
	for _, pair := range markedFields {
		secrets = appendSensitive(secrets, side{value: object[pair[0]], marks: object[pair[1]]})
	}
	for _, child := range object {
		secrets = findMarked(secrets, child)
	}
	for _, child := range asArray(tree) {
		secrets = findMarked(secrets, child)
	}
	return secrets
}

func appendSensitive(secrets []string, s side) []string {
	if s.sensitive() {
		return append(secrets, mask.Values(json.RawMessage(encode(s.value)))...)
	}
	for key := range asObject(s.marks) {
		secrets = appendSensitive(secrets, s.field(key))
	}
	for i := range asArray(s.marks) {
		secrets = appendSensitive(secrets, s.item(i))
	}
	return secrets
}

package variable

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// KeepDigits quotes each number in value that stands where the type wants a string, and that an engine
// would spell differently: it reads 1.10 as "1.1". It reports whether there was any.
func KeepDigits(value json.RawMessage, want cty.Type) (json.RawMessage, bool) {
	value = bytes.TrimSpace(value)
	switch {
	case len(value) == 0 || want == cty.NilType:
		return value, false
	case value[0] == '[':
		return keepDigitsInList(value, want)
	case value[0] == '{':
		return keepDigitsInMap(value, want)
	case want != cty.String:
		return value, false
	}
	if !respelled(string(value)) {
		return value, false
	}
	return Text(string(value)), true
}

// respelled reports whether text is a number that an engine would write otherwise.
func respelled(text string) bool {
	if text[0] != '-' && (text[0] < '0' || text[0] > '9') {
		return false
	}
	// Decide without formatting the number. A commit hash such as 1234e567 reads as a number with hundreds of digits.
	if strings.ContainsAny(text, "eE") {
		return true
	}
	number, err := cty.ParseNumberVal(text)
	if err != nil {
		return false
	}
	spelled, err := convert.Convert(number, cty.String)
	return err == nil && spelled.AsString() != text
}

func keepDigitsInList(value json.RawMessage, want cty.Type) (json.RawMessage, bool) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		return value, false
	}
	changed := false
	for i, item := range items {
		itemType := cty.NilType
		if want.IsListType() || want.IsSetType() {
			itemType = want.ElementType()
		} else if want.IsTupleType() && i < want.Length() {
			itemType = want.TupleElementType(i)
		}
		if kept, ok := KeepDigits(item, itemType); ok {
			items[i] = kept
			changed = true
		}
	}
	if !changed {
		return value, false
	}
	encoded, _ := json.Marshal(items) // Its parts were decoded from JSON.
	return encoded, true
}

func keepDigitsInMap(value json.RawMessage, want cty.Type) (json.RawMessage, bool) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) != nil {
		return value, false
	}
	changed := false
	for name, field := range fields {
		fieldType := cty.NilType
		if want.IsMapType() {
			fieldType = want.ElementType()
		} else if want.IsObjectType() && want.HasAttribute(name) {
			fieldType = want.AttributeType(name)
		}
		if kept, ok := KeepDigits(field, fieldType); ok {
			fields[name] = kept
			changed = true
		}
	}
	if !changed {
		return value, false
	}
	encoded, _ := json.Marshal(fields) // Its parts were decoded from JSON.
	return encoded, true
}

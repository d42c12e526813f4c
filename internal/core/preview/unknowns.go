package preview

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"furrow/internal/core/run"
)

// marker stands for what is not known while a spec's variables are worked out, so that this is done by the very code
// that does it for real runs. Any text that it ends up in is unknown too. A value that happened to contain it would
// only be taken for unknown, which hides no change.
const marker = "furrow-unknown-7f3a9c1e5b2d4680"

// marked returns the value with the marker in place of each unknown part.
func marked(v run.PlannedValue) json.RawMessage {
	if v.Known() {
		return v.Value
	}
	return encode(mark(decode(v.Value), decode(v.Unknown)))
}

func mark(value, unknown any) any {
	switch unknown := unknown.(type) {
	case bool:
		if unknown {
			return marker
		}
	case map[string]any:
		parts, isObject := value.(map[string]any)
		if !isObject {
			return marker
		}
		for key, part := range unknown {
			parts[key] = mark(parts[key], part)
		}
	case []any:
		parts, isArray := value.([]any)
		if !isArray || len(parts) < len(unknown) {
			return marker
		}
		for i, part := range unknown {
			parts[i] = mark(parts[i], part)
		}
	}
	return value
}

// unmark is the reverse of mark. An object is unknown as a whole if one of its keys is.
func unmark(value any) (known, unknown any) {
	switch value := value.(type) {
	case string:
		if strings.Contains(value, marker) {
			return nil, true
		}
	case map[string]any:
		parts := map[string]any{}
		for key, part := range value {
			if strings.Contains(key, marker) {
				return nil, true
			}
			value[key], parts[key] = unmark(part)
		}
		return value, parts
	case []any:
		parts := make([]any, len(value))
		for i, part := range value {
			value[i], parts[i] = unmark(part)
		}
		return value, parts
	}
	return value, false
}

// separateUnknowns marks the inputs as a preview's, and moves there each variable that has the marker.
func separateUnknowns(in *run.Inputs) {
	in.Preview = &run.Preview{Vars: map[string]run.PlannedValue{}}
	for name, value := range in.Vars {
		if !bytes.Contains(value, []byte(marker)) {
			continue
		}
		known, unknown := unmark(decode(value))
		in.Preview.Vars[name] = run.PlannedValue{
			Value: encode(known), Unknown: encode(unknown), Sensitive: slices.Contains(in.SecretVars, name),
		}
		delete(in.Vars, name)
	}
	in.Secrets = slices.DeleteFunc(in.Secrets, func(secret string) bool { return secret == marker })
}

func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // It holds only what decode gives.
	return encoded
}

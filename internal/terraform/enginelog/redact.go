package enginelog

import (
	"bytes"
	"encoding/json"
)

// WithoutSensitiveOutputs returns a line without the values of the sensitive outputs in it.
// Terraform before 1.4 prints those values at the end of `apply -json`.
func WithoutSensitiveOutputs(line []byte) []byte {
	if !bytes.Contains(line, []byte(`"type":"outputs"`)) {
		return line
	}
	e, ok := Parse(line)
	if !ok || e.Type != TypeOutputs {
		return line
	}
	exposed := false
	for name, o := range e.Outputs {
		if o.Sensitive && o.Value != nil {
			e.Outputs[name] = Output{Sensitive: true, Type: o.Type}
			exposed = true
		}
	}
	if !exposed {
		return line
	}
	// The line has just been parsed, so none of these steps can fail.
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(line, &fields)
	fields["outputs"], _ = json.Marshal(e.Outputs)
	redacted, _ := json.Marshal(fields)
	return redacted
}

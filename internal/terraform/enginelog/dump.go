package enginelog

import (
	"bytes"
	"encoding/json"
)

// StateDumpMark is in the line in which an apply prints its whole state, when it can write that
// neither to its backend nor to errored.tfstate. Text that a run prints has its quotes escaped, and cannot match.
const StateDumpMark = `"@message":"Emergency state dump"`

// IsStateDump reports whether a line of a JSON log holds the state, with all its secrets.
func IsStateDump(line []byte) bool { return bytes.Contains(line, []byte(StateDumpMark)) }

// DumpedState returns the state in such a line, or nil if the line is another, or is cut short.
func DumpedState(line []byte) []byte {
	var dump struct {
		State json.RawMessage `json:"state"`
	}
	if !IsStateDump(line) || json.Unmarshal(line, &dump) != nil {
		return nil
	}
	return dump.State
}

package mask

import (
	"bytes"
	"encoding/json"
	"iter"
	"strings"
)

// Line masks one line of an engine's log. In a -json line it masks only string values, and spares structural fields
// such as the type. Any other line is masked as text. The result may be line itself.
func (m *Masker) Line(line []byte) []byte {
	if m == nil {
		return line
	}
	text := string(line)
	if !strings.Contains(text, `\`) && !m.In(text) {
		return line
	}
	if !strings.HasPrefix(text, "{") || !strings.Contains(text, `"@message"`) || !json.Valid(line) {
		return []byte(m.Text(text))
	}
	var masked []byte
	done := 0
	for t := range tokens(line) {
		if t.kind == stringToken && m.In(t.text) && !structural(t.keys) {
			masked = append(append(masked, line[done:t.start]...), jsonQuoted(m.Text(t.text), false)...)
			done = t.end
		}
	}
	return append(masked, line[done:]...)
}

// structural reports whether the field under these keys takes its value from the engine's own vocabulary.
func structural(keys []string) bool {
	if len(keys) >= 3 && keys[0] == "outputs" {
		return keys[2] == "type" || keys[2] == "action"
	}
	switch strings.Join(keys, ".") {
	case "@level", "@module", "@timestamp", "type", "ui", "terraform", "tofu",
		"hook.action", "change.action", "change.reason", "changes.operation", "diagnostic.severity":
		return true
	}
	return false
}

// Contains reports whether any string, key or number in the value holds a secret.
func (m *Masker) Contains(value json.RawMessage) bool {
	if m == nil {
		return false
	}
	if !json.Valid(value) {
		return m.In(string(value))
	}
	for t := range tokens(value) {
		if m.In(t.text) {
			return true
		}
	}
	return false
}

// Values returns the strings and numbers in a sensitive value, for use as secrets. Keys are left out.
func Values(value json.RawMessage) []string {
	if !json.Valid(value) {
		return nil
	}
	var leaves []string
	for t := range tokens(value) {
		if t.kind != keyToken {
			leaves = append(leaves, t.text)
		}
	}
	return leaves
}

type tokenKind int

const (
	stringToken tokenKind = iota
	numberToken
	keyToken
)

type token struct {
	kind tokenKind
	// text is the token without its quotes and escapes.
	text       string
	start, end int
	// keys lead from the top of the document to the token.
	keys []string
}

// tokens yields the strings, numbers and keys of valid JSON. Unlike json.Decoder it gives their
// exact bounds, so that a line can be changed in one place and stay the same in all others.
func tokens(data []byte) iter.Seq[token] {
	return func(yield func(token) bool) {
		var keys []string
		for i := 0; i < len(data); i++ {
			t := token{start: i, keys: keys}
			switch c := data[i]; {
			case c == '{':
				keys = append(keys, "")
				continue
			case c == '}':
				keys = keys[:len(keys)-1]
				continue
			case c == '"':
				t.text, t.end = readString(data, i)
				if bytes.HasPrefix(bytes.TrimSpace(data[t.end:]), []byte(":")) {
					t.kind = keyToken
					keys[len(keys)-1] = t.text
				}
			case c == '-' || '0' <= c && c <= '9':
				t.kind = numberToken
				t.end = len(data) - len(bytes.TrimLeft(data[i:], "0123456789+-.eE"))
				t.text = string(data[i:t.end])
			default:
				continue
			}
			if !yield(t) {
				return
			}
			i = t.end - 1
		}
	}
}

func readString(data []byte, start int) (text string, end int) {
	escaped := false
	for end = start + 1; data[end] != '"'; end++ {
		if data[end] == '\\' {
			escaped = true
			end++
		}
	}
	if !escaped {
		return string(data[start+1 : end]), end + 1
	}
	_ = json.Unmarshal(data[start:end+1], &text) // The whole document is valid.
	return text, end + 1
}

package mask

import (
	"bytes"
	"slices"
	"strings"
)

// Within returns the secrets that text holds, in any spelling. It reads text once, however many they are.
func Within(secrets []string, text string) []string {
	all := New(secrets)
	matches := map[string]bool{}
	var found strings.Builder
	for start, end := all.find(text, 0); start >= 0; start, end = all.find(text, start+1) {
		if match := text[start:end]; !matches[match] {
			matches[match] = true
			found.WriteString(match + "\x00")
		}
	}
	return slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool {
		return !New([]string{secret}).In(found.String())
	})
}

// Log masks the lines of a stored log. Each keeps its length, because readers address a log by offset.
func (m *Masker) Log(data []byte) []byte {
	if m == nil {
		return data
	}
	terse := *m
	terse.placeholder = strings.Repeat("*", MinLength)
	masked := make([]byte, 0, len(data))
	for whole := range bytes.Lines(data) {
		line := bytes.TrimSuffix(whole, []byte("\n"))
		shown := m.Line(line)
		if len(shown) > len(line) {
			shown = terse.Line(line)
		}
		if len(shown) > len(line) {
			shown = nil
		}
		masked = append(masked, shown...)
		masked = append(masked, bytes.Repeat([]byte(" "), len(line)-len(shown))...)
		masked = append(masked, whole[len(line):]...)
	}
	return masked
}

// Document masks the strings and keys of valid JSON. A number that holds a secret becomes null.
func (m *Masker) Document(document []byte) []byte {
	if m == nil {
		return document
	}
	var masked []byte
	done := 0
	for t := range tokens(document) {
		if !m.In(t.text) {
			continue
		}
		shown := "null"
		if t.kind != numberToken {
			shown = jsonQuoted(m.Text(t.text), false)
		}
		masked = append(masked, document[done:t.start]...)
		masked = append(masked, shown...)
		done = t.end
	}
	return append(masked, document[done:]...)
}

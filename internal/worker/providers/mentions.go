package providers

import (
	"bytes"
	"strings"
)

// Mentions returns a test that is true of every type that the initialised root module in dir, or its
// state, can use, and of some others. A type is never computed, so it is enough to look for its name.
func Mentions(dir string, state []byte) func(typeName string) bool {
	everything := func(string) bool { return true }
	needs, err := ReadNeeds(dir)
	if err != nil || bytes.Contains(state, []byte(`"encrypted_data"`)) {
		return everything
	}
	words := map[string]bool{}
	note := func(text []byte) {
		for word := range bytes.FieldsFuncSeq(text, endsName) {
			if !words[string(word)] {
				words[string(word)] = true
			}
		}
	}
	for _, src := range needs.sources {
		// An escape can spell a name.
		if bytes.Contains(src, []byte(`\u`)) || bytes.Contains(src, []byte(`\U`)) {
			return everything
		}
		note(src)
	}
	note(state)
	return func(name string) bool { return words[name] || strings.ContainsFunc(name, endsName) }
}

func endsName(r rune) bool { return r != '_' && (r < 'a' || r > 'z') && (r < '0' || r > '9') }

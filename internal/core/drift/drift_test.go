package drift

import (
	"strings"
	"testing"
	"unicode/utf8"

	"furrow/internal/core/run"
)

// An address with no * is literal text: it covers itself and what is within it, and nothing else.
func FuzzAddressPattern(f *testing.F) {
	f.Add(`module.a["x.y"]`, ".aws_instance.web")
	f.Add("aws_instance.web", "2")
	f.Add(`a.b["(\E|$"]`, "\n")
	f.Fuzz(func(t *testing.T, address, rest string) {
		if address == "" || !utf8.ValidString(address) || !utf8.ValidString(rest) {
			return // Documents and plans hold only UTF-8.
		}
		covers := func(pattern string) bool {
			return len(Filter([]run.Change{{Address: address + rest}}, []Pattern{{Address: pattern}})) == 0
		}
		if !covers(address+"*") || !covers("*"+rest) {
			t.Fatalf("a star does not cover %q and %q", address, rest)
		}
		within := rest == "" || rest[0] == '.' || rest[0] == '['
		if !strings.Contains(address, "*") && covers(address) != within {
			t.Fatalf("%q covers %q: %t", address, address+rest, !within)
		}
	})
}

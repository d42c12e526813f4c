package console

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
)

func TestYAMLKeepsOrderAndDigits(t *testing.T) {
	var out strings.Builder
	err := WriteYAML(
		&out,
		json.RawMessage(`{"z":123456789012345678901234567890,"a":[0.10000000000000000001,{"k":"no","e":{}},[1,[]]],
		"module":"a {\n  b = 1\n}\n\nc\n","n":null,"digits":"007","indented":" x\ny"}`),
	)
	if err != nil {
		t.Fatal(err)
	}
	assertText(t, out.String(), `z: 123456789012345678901234567890
a:
  - 0.10000000000000000001
  - k: "no"
    e: {}
  - - 1
    - []
module: |
  a {
    b = 1
  }

  c
"n": null
digits: "007"
indented: " x\ny"
`)
}

func FuzzYAMLKeepsText(f *testing.F) {
	for _, seed := range []string{
		"", "plain", "true", "1e3", "0x1F", "a: b", "a #b", "- a", "---", "a\n---\nb", "a\n\n", "\ta\n", "a \nb",
		"a\r\nb\r\n", "? a",
		"\x1b[31m", "é\u2028", "<<", "~", "2026-01-14", "./dir", "_1", "a\n  b\n#c",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		want := map[string]any{"k" + text: text, "list": []any{text, map[string]any{"in": text, "next": "x"}}}
		var out strings.Builder
		if err := WriteYAML(&out, want); err != nil {
			t.Fatal(err)
		}
		var got map[string]any
		if err := yaml.Unmarshal([]byte(out.String()), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q was written as\n%s\nand read as %q, %v", text, out.String(), got, err)
		}
	})
}

func assertText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

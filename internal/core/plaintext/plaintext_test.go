package plaintext_test

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"furrow/internal/core/plaintext"
	"furrow/internal/testenv"
)

func TestWhatIsNotTextIsLocated(t *testing.T) {
	for data, line := range map[string]int{
		"a\r\ncaf\xe9":                      2,
		"\xff\xfea\x00\n\x00b":              2, // cut short
		"\xff\xfea\x00\x3d\xd8b\x00":        1, // half a pair
		"\xfe\xff\x00\n\x00\n\xde\x00\x00a": 3,
		"a\x00\n\x00":                       1, // UTF-16 without a mark
		"\x00a\x00\n":                       1,
		"\xff\xfe\x00\x00a\x00\x00\x00":     1, // UTF-32
		"\ufeffa\n\xe9":                     2,
		"\ufffd\n\n\x00":                    3,
	} {
		_, err := plaintext.Decode([]byte(data))
		if bad, ok := errors.AsType[*plaintext.Error](err); !ok || bad.Line != line {
			t.Errorf("%q gives %#v, want an error on line %d", data, err, line)
		}
	}
}

func TestLinesAreReadOneAtATime(t *testing.T) {
	// In UTF-16, Ċ and ਅ each hold the byte of a line feed.
	want := []string{"oĊਅld\n", "new\n"}
	for name, data := range testenv.Spellings(strings.Join(want, "")) {
		r := plaintext.LineReader{Source: strings.NewReader(data)}
		for i := 0; i < len(want) && name != "CR"; i++ {
			line, _ := r.ReadLine(100)
			if got, err := plaintext.Decode(line); got != want[i] || err != nil {
				t.Errorf("%s: line %d is %q, %v", name, i+1, got, err)
			}
		}
	}
}

func FuzzSpellings(f *testing.F) {
	f.Add("a: é😀\n\nb\n", "more")
	f.Add("b \ufffd\n", "")
	f.Fuzz(func(t *testing.T, text, more string) {
		got, err := plaintext.Decode([]byte(text))
		isText := func(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
		if err == nil && !isText(got) || err != nil && isText(text) {
			t.Fatalf("%q gives %q, %v", text, got, err)
		}
		text, more = "##"+text, "#"+more
		if !isText(text) || !isText(more) || strings.ContainsAny(text+more, "\r\ufeff\ufffd") {
			return
		}
		for name, data := range testenv.Spellings(text) {
			longer := append([]byte(data), plaintext.EncodeLike([]byte(data), more)...)
			if got, err := plaintext.Decode(longer); got != text+more || err != nil {
				t.Fatalf("%s: %q came back as %q, %v", name, text+more, got, err)
			}
		}
	})
}

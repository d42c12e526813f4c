package engine

import (
	"strings"
	"testing"

	"furrow/internal/core/fault"
)

var spellings = []string{
	"1.15.5",
	"v1.15.5\r\n",
	"1.15.5  \t\n\n",
	"\ufeff1.15.5\r\n",
	"# pinned\r\r1.15.5 # why\r",
	"\xff\xfe1\x00.\x001\x005\x00.\x005\x00\r\x00\n\x00",
	"\xfe\xff\x001\x00.\x001\x005\x00.\x005",
}

func TestVersionFileSpellings(t *testing.T) {
	for _, content := range spellings {
		r, err := ParseVersionFile(".terraform-version", []byte(content))
		if got, _ := r.Exact(); got != "1.15.5" {
			t.Errorf("%q = %q, %v", content, got, err)
		}
	}
}

func TestVersionFileErrorsNameTheFile(t *testing.T) {
	for content, want := range map[string]string{
		"":                         "v: holds no version",
		"1\x00.\x001\x005\x00":     "v:1: the file is neither UTF-8 nor UTF-16",
		"# nothing\n":              "v: holds no version",
		"\r\nstable\r\n":           `v:2: engine version "stable"`,
		"1.9.0\n1.10.0\n":          "v:2: a second version",
		"\xff\xfe1":                "v:1:",
		strings.Repeat(" ", 20000): "v: larger than",
	} {
		if _, err := ParseVersionFile("v", []byte(content)); !fault.Is(err, fault.Invalid) ||
			!strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", content, err, want)
		}
	}
}

func FuzzParseVersionFile(f *testing.F) {
	for _, content := range append(spellings, "latest:^1.7", "~> 1.9") {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		r, err := ParseVersionFile("name", content)
		if err != nil {
			if !fault.Is(err, fault.Invalid) || !strings.HasPrefix(err.Error(), "name:") {
				t.Fatalf("bad error: %v", err)
			}
			return
		}
		if again, err := ParseRequest(r.String()); err != nil || again.String() != r.String() {
			t.Fatalf("%q reads back as %q, %v", r, again, err)
		}
	})
}

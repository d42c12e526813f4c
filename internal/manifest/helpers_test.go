package manifest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/fault"
)

// files is a tree by slash-separated path. Content of the form "-> TARGET" makes a link.
type files map[string]string

// enter writes the tree and makes it the working directory.
func enter(t *testing.T, tree files) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, tree)
}

func write(t *testing.T, tree files) {
	t.Helper()
	for name, content := range tree {
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if target, link := strings.CutPrefix(content, "-> "); err == nil && link {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func load(t *testing.T, paths ...string) *Bundle {
	t.Helper()
	b, err := Load(paths, Options{})
	if err != nil {
		t.Fatalf("Load(%q):\n%v", paths, err)
	}
	return b
}

func loadText(t *testing.T, text string) *Bundle {
	t.Helper()
	enter(t, files{"f.yaml": text})
	return load(t, "f.yaml")
}

func wantJSON(t *testing.T, got any, want string) {
	t.Helper()
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(got); err != nil {
		t.Fatal(err)
	}
	if got := strings.TrimSpace(out.String()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// wantLines checks that there are as many lines as prefixes, and that each starts with its own.
func wantLines(t *testing.T, got []string, prefixes ...string) {
	t.Helper()
	same := len(got) == len(prefixes)
	for i := 0; same && i < len(got); i++ {
		same = strings.HasPrefix(got[i], prefixes[i])
	}
	if !same {
		t.Errorf("got:\n%s\nwant lines that start with:\n%s", strings.Join(got, "\n"), strings.Join(prefixes, "\n"))
	}
}

func refusal(t *testing.T, paths ...string) []string {
	t.Helper()
	_, err := Load(paths, Options{})
	if !fault.Is(err, fault.Invalid) {
		t.Fatalf("Load(%q) = %v, want a refusal", paths, err)
	}
	return strings.Split(err.Error(), "\n")
}

// testRefusals loads each text as f.yaml, and expects exactly one error with the given start.
func testRefusals(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		t.Run(c[1], func(t *testing.T) {
			enter(t, files{"f.yaml": c[0]})
			wantLines(t, refusal(t, "f.yaml"), c[1])
		})
	}
}

// native returns the three lines that start a document.
func native(kind, name string) string {
	return "apiVersion: furrow/v1\nkind: " + kind + "\nmetadata: {name: " + name + "}\n"
}

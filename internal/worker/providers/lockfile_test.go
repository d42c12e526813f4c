package providers

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"furrow/internal/worker/sandbox"
)

const sample = `provider "example.com/a/b" {
  version     = "1.2.3"
  constraints = "~> 1.0"
  hashes      = ["h1:one"]
}
provider "../../x" { version = "1.0.0" }
provider "example.com/a/c" { version = ".." }
`

func TestHashesAreReadAndReplaced(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, LockFile), []byte(sample), 0o600); err != nil {
		t.Fatal(err)
	}
	want := []string{"h1:one", "zh:two"}
	if err := setHashes(sandbox.Dir(dir), dir, []Locked{{Address: "example.com/a/b", Hashes: want}}); err != nil {
		t.Fatal(err)
	}
	if got := ReadLock(dir); len(got) != 1 || got[0].Version != "1.2.3" || !slices.Equal(got[0].Hashes, want) {
		t.Errorf("ReadLock = %+v", got)
	}
}

func FuzzParseLock(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(`provider "a/b/c" { version = null }`))
	f.Fuzz(func(t *testing.T, src []byte) {
		for _, l := range parseLock(src) {
			if !filepath.IsLocal(l.slot()) {
				t.Errorf("%+v leads outside", l)
			}
		}
	})
}

package seal

import (
	"os"
	"path/filepath"
	"testing"

	"furrow/internal/testenv"
)

func TestAKeyFileIsReadAndExtendedHoweverItWasSaved(t *testing.T) {
	key, line := generate()
	for name, text := range testenv.Spellings(line) {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "key")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			ring, err := LoadRing(path, false)
			if err != nil {
				t.Fatal(err)
			}
			added, err := ring.Add()
			if err != nil {
				t.Fatal(err)
			}
			if keys, err := readKeys(path); len(keys) != 2 || keys[0].ID() != key.ID() || keys[1].ID() != added.ID() {
				t.Errorf("the file has %d keys, or the wrong ones: %v", len(keys), err)
			}
		})
	}
}

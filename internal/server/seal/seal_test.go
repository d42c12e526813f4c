package seal

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyTheSameKeyAndLabelOpenAnUntouchedValue(t *testing.T) {
	key, other := NewKey([32]byte{1}), NewKey([32]byte{2})
	for _, data := range [][]byte{[]byte("a secret"), bytes.Repeat([]byte("a secret"), 100_000)} {
		sealed := key.Seal("row", data)
		if opened, err := key.Open("row", sealed); err != nil || !bytes.Equal(opened, data) {
			t.Fatalf("%d bytes did not come back: %v", len(data), err)
		}
		if bytes.Contains(sealed, []byte("secret")) || len(sealed) > 1000 || bytes.Equal(sealed, key.Seal("row", data)) {
			t.Errorf("%d bytes are not hidden, compressed and salted", len(data))
		}
		refused := func(what string, k *Key, label string, sealed []byte) {
			if _, err := k.Open(label, sealed); err == nil {
				t.Errorf("opened with %s", what)
			}
		}
		refused("another key", other, "row", sealed)
		refused("another label", key, "other", sealed)
		for i := range sealed {
			damaged := bytes.Clone(sealed)
			damaged[i] ^= 3
			refused("a changed byte", key, "row", damaged)
			refused("its end cut off", key, "row", sealed[:i])
		}
	}
}

func TestLoadRing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	if _, err := LoadRing(path, false); err == nil {
		t.Fatal("a missing key was made up")
	}
	made, err := LoadRing(path, true)
	if err != nil {
		t.Fatal(err)
	}
	info, _ := os.Stat(path)
	if again, err := LoadRing(path, true); err != nil || again.Newest().ID() != made.Newest().ID() ||
		info.Mode() != 0o600 {
		t.Fatalf("the key was not kept in private: %v, %v", err, info.Mode())
	}
	if err := os.WriteFile(path, []byte("abcd"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadRing(path, true); err == nil {
		t.Error("a short key was accepted")
	}
}

package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"furrow/internal/core/fault"
)

func TestAHugeSparseFileIsNotRead(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "terraform.tfstate")
	err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, largestFile+1))
	if err != nil {
		t.Fatal(err)
	}
	_, err = Dir(dir).ReadFile(path)
	if !fault.Is(err, fault.TooLarge) {
		t.Errorf("got %v, want a refusal", err)
	}
}

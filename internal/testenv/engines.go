package testenv

import (
	"path/filepath"
	"testing"
)

// The old engines that `make tools` installs beside the newest ones.
const (
	OldTerraform = "1.5.7"
	OldTofu      = "1.9.1"
)

// Engine returns the path of "terraform" or "tofu" at a version that `scripts/tools.sh BINARY@VERSION` has installed.
// No other engine is in its directory, so putting that directory first on PATH makes it the one that a worker finds.
func Engine(t testing.TB, binary, version string) string {
	t.Helper()
	return mustExist(t, filepath.Join(Root(), ".tools", "installed", binary+"-"+version, "bin", binary))
}

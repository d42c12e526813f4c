package limit

import (
	"os"
	"path/filepath"
)

// recordName is the file in a worker's data directory that says what limits the worker last started with.
const recordName = "limits"

// Record notes a worker's limits, and how it enforces them, for `furrow doctor`.
func Record(dataDir string, limits Limits, means string) error {
	return os.WriteFile(filepath.Join(dataDir, recordName), []byte(limits.String()+", enforced "+means), 0o600)
}

// Recorded returns what Record last noted in a data directory.
func Recorded(dataDir string) (string, error) {
	text, err := os.ReadFile(filepath.Join(dataDir, recordName))
	return string(text), err
}

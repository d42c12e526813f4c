package workdir

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const tempPrefix = "furrow-tmp-"

// TempRoot returns where scratch directories belong. Providers put sockets in them, whose paths are
// limited to about 100 bytes, so the work root serves only if its own is short.
func TempRoot(workRoot string) string {
	const longest = 40
	if len(workRoot) > longest {
		return fmt.Sprintf("/tmp/furrow-%d", os.Geteuid())
	}
	return workRoot
}

// Temp returns the scratch directory, which holds a run's home, temporary files and sockets.
// Like the work directory, it has the same path from run to run, and belongs to whoever holds the lock.
func (w Dir) Temp() string {
	root := TempRoot(filepath.Dir(string(w)))
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	sum := sha256.Sum256([]byte(w))
	name := base32.HexEncoding.EncodeToString(sum[:])[:10]
	return filepath.Join(root, tempPrefix+strings.ToLower(name))
}

// MakeTemp makes the scratch directory, empty.
func (w Dir) MakeTemp() (string, error) {
	if _, err := PrivateDir(TempRoot(filepath.Dir(string(w)))); err != nil {
		return "", err
	}
	dir := w.Temp()
	if err := RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o700)
}

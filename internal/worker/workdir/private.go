package workdir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// PrivateDir makes a directory if need be, and returns its absolute path, free of symlinks. It refuses one
// that another user could have prepared or could look into, as is possible under /var/tmp.
func PrivateDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", fmt.Errorf("locate the work root: %w", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	var info fs.FileInfo
	// If dir is a link, whoever owns the link decides where it leads.
	for _, stat := range []func(string) (fs.FileInfo, error){os.Lstat, os.Stat} {
		info, err = stat(dir)
		if err != nil {
			return "", err
		}
		if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
			return "", fmt.Errorf("the work root %s belongs to another user (%d); remove it, or choose another", dir, owner)
		}
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		return "", fmt.Errorf("the work root %s is open to other users (mode %o); run `chmod 700` on it, or choose another",
			dir, mode)
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", fmt.Errorf("resolve the work root: %w", err)
	}
	return resolved, nil
}

package providers

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Program returns the program that the engine would start for a provider of the initialised root
// module in dir. Its directory is free of symlinks.
func (l Locked) Program(dir string) (string, error) {
	pkg, err := filepath.EvalSymlinks(l.installed(dir))
	if err != nil {
		return "", fmt.Errorf("%s is not installed for %s", l.Address, Platform)
	}
	entries, err := os.ReadDir(pkg)
	if err != nil {
		return "", err
	}
	for _, e := range entries {
		rest, ok := strings.CutPrefix(e.Name(), "terraform-provider-"+path.Base(l.Address))
		if ok && !e.IsDir() && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			return filepath.Join(pkg, e.Name()), nil
		}
	}
	return "", fmt.Errorf("the package of %s holds no program", l.Address)
}

func (l Locked) installed(dir string) string {
	return filepath.Join(dir, ".terraform", "providers", l.slot())
}

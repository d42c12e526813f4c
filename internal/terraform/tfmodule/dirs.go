package tfmodule

import (
	"encoding/json"
	"io/fs"
	"path"
	"slices"
)

// InstalledDirs returns the directories of an initialised root module and of every module that it calls, each once.
// root and the results are paths in tree.
func InstalledDirs(tree fs.FS, root string) []string {
	var manifest struct{ Modules []installedModule }
	if src, err := fs.ReadFile(tree, path.Join(root, ".terraform/modules/modules.json")); err == nil {
		_ = json.Unmarshal(src, &manifest) // The engine has just written it.
	}
	dirs := []string{path.Clean(root)}
	for _, m := range manifest.Modules {
		dirs = append(dirs, path.Join(root, m.Dir))
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

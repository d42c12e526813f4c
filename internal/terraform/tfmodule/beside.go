package tfmodule

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/core/state"
)

// Reader reads a file that a module's author may have named or linked to.
type Reader func(path string) ([]byte, error)

// StateFiles lists, relative to the root module's dir, the files in which the plain CLI has kept state with resources.
func (r *Root) StateFiles(dir string, read Reader) []string {
	const stateFile, workspaces = "terraform.tfstate", "terraform.tfstate.d"
	candidates := []string{stateFile}
	if r.StatePath != "" && filepath.Clean(r.StatePath) != stateFile {
		candidates = append(candidates, r.StatePath)
	}
	entries, _ := os.ReadDir(filepath.Join(dir, workspaces)) // Most modules have none.
	for _, e := range entries {
		candidates = append(candidates, workspaces+"/"+e.Name()+"/"+stateFile)
	}
	return slices.DeleteFunc(candidates, func(name string) bool {
		path := filepath.FromSlash(name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		raw, err := read(path)
		if err != nil || len(strings.TrimSpace(string(raw))) == 0 {
			return true
		}
		// A file in a format that is too old to read may well hold resources.
		summary, err := state.Parse(raw)
		return err == nil && summary.Empty()
	})
}

// NamesInVarFiles lists the variables that are set in the files which the engine reads unasked, and in those named.
func NamesInVarFiles(dir string, named []string, read Reader) []string {
	files := slices.Clone(named)
	entries, _ := os.ReadDir(dir) // The engine reports a directory that cannot be read.
	for _, e := range entries {
		name := strings.TrimSuffix(e.Name(), ".json")
		if name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars") {
			files = append(files, e.Name())
		}
	}
	names := map[string]bool{}
	for _, file := range files {
		src, err := read(filepath.Join(dir, file))
		if err != nil {
			continue
		}
		body, _ := parse(file, src) // The engine reports a file that is not valid.
		if body == nil {
			continue
		}
		for _, name := range argumentNames(body) {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

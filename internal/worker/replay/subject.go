package replay

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"furrow/internal/terraform/tfmodule"
	"furrow/internal/worker/trace"
)

// subject names what a call is about. Of all values it gives only a resource's id, as a plan's log does.
func (s *session) subject(c trace.Call) string {
	const nameField, stateField, movedTypeField = 1, 2, 5
	name := string(single(c.Request, nameField))
	provider := s.hosts[c.Instance].provider.Address
	switch trace.KindOf(c.Method) {
	case trace.Configure, trace.ValidateProvider:
		return "the configuration of " + provider
	case trace.Function:
		return fmt.Sprintf("the function %s of %s", name, provider)
	case trace.ReadDataSource:
		return "data." + s.address("data", name)
	case trace.Validate:
		if strings.Contains(c.Method, "Data") {
			return "data." + s.address("data", name)
		}
	case trace.Move:
		name = string(single(c.Request, movedTypeField))
	case trace.ReadResource, trace.PlanResource:
		if id := attribute(single(single(c.Request, stateField), msgpackField), "id"); id != "" {
			return fmt.Sprintf("%s [id=%s]", s.address("resource", name), id)
		}
	}
	return s.address("resource", name)
}

var declaration = regexp.MustCompile(`(?m)^[ \t]*(resource|data)[ \t]+"?([\w-]+)"?[ \t]+"?([\w-]+)"?[ \t]*\{`)

// address adds a block's name to its type, if the modules declare just one of that type. Providers are never told
// addresses.
func (s *session) address(mode, typeName string) string {
	tree, err := os.OpenRoot(s.tree)
	if err != nil {
		return typeName
	}
	defer tree.Close()
	root, _ := filepath.Rel(s.tree, s.root)
	var found []string
	for _, dir := range tfmodule.InstalledDirs(tree.FS(), root) {
		entries, _ := fs.ReadDir(tree.FS(), dir) // Without them, the address is only the type.
		for _, entry := range entries {
			if !entry.Type().IsRegular() || !tfmodule.IsConfiguration(entry.Name()) {
				continue
			}
			content, _ := tree.ReadFile(filepath.Join(dir, entry.Name()))
			for _, m := range declaration.FindAllSubmatch(content, -1) {
				if string(m[1]) != mode || string(m[2]) != typeName {
					continue
				}
				address := typeName + "." + string(m[3])
				if fromRoot, _ := filepath.Rel(root, dir); fromRoot != "." {
					address += " in " + fromRoot
				}
				found = append(found, address)
			}
		}
	}
	if len(found) != 1 {
		return typeName
	}
	return found[0]
}

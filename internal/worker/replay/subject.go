package replay

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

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

// address adds a block's name to its type, if the tree declares just one of that type. Providers are never told
// addresses.
func (s *session) address(mode, typeName string) string {
	var found []string
	_ = filepath.WalkDir(s.tree, func(file string, entry fs.DirEntry, err error) error {
		if ext := filepath.Ext(file); err != nil || !entry.Type().IsRegular() || ext != ".tf" && ext != ".tofu" {
			return err
		}
		content, err := os.ReadFile(file)
		for _, m := range declaration.FindAllSubmatch(content, -1) {
			if string(m[1]) != mode || string(m[2]) != typeName {
				continue
			}
			address := typeName + "." + string(m[3])
			if dir, _ := filepath.Rel(s.root, filepath.Dir(file)); dir != "." {
				address += " in " + dir
			}
			found = append(found, address)
			if len(found) > 1 {
				return fs.SkipAll
			}
		}
		return err
	}) // If the walk fails, the address is only the type.
	if len(found) != 1 {
		return typeName
	}
	return found[0]
}

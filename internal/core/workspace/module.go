package workspace

import (
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
)

// RegistryModule is what `terraform test -cloud-run` names. Furrow keeps no versions of it, only a workspace
// for its tests, which holds their variables, rights, runs and holds.
type RegistryModule struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
}

// ParseRegistryModule reads NAME/PROVIDER.
func ParseRegistryModule(text string) (RegistryModule, error) {
	name, provider, _ := strings.Cut(text, "/")
	m := RegistryModule{name, provider}
	return m, m.Validate()
}

func (m RegistryModule) String() string { return m.Name + "/" + m.Provider }

// ModulePrefix begins the name of every module's workspace.
const ModulePrefix = "module."

// Workspace returns the name of the module's workspace.
func (m RegistryModule) Workspace() string { return ModulePrefix + m.Name + "." + m.Provider }

// Validate returns an error unless the engine could write the module in an address.
func (m RegistryModule) Validate() error {
	const longest, lowerAndDigits = 64, "abcdefghijklmnopqrstuvwxyz0123456789"
	badName := ident.CheckName(m.Name) != nil || len(m.Name) > longest || strings.Contains(m.Name, ".") ||
		strings.Trim(m.Name, "-_") != m.Name
	if badName || m.Provider == "" || strings.Trim(m.Provider, lowerAndDigits) != "" {
		return fault.New(fault.Invalid,
			"%q is not a module; write NAME/PROVIDER, as in vpc/aws, with letters, digits, '-' and '_' in the name, "+
				"and lower-case letters and digits in the provider",
			m)
	}
	return ident.CheckName(m.Workspace())
}

// ModuleError returns the refusal of a plan or query in a module's workspace, or nil for any other.
func (w *Workspace) ModuleError() error {
	if w.TestedModule == nil {
		return nil
	}
	return fault.New(fault.Forbidden,
		"workspace %s only runs the tests of module %s; use `terraform test -cloud-run`, or another workspace", w.Name,
		w.TestedModule)
}

package providers

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/worker/spool"
)

const builtin = "terraform.io/builtin/terraform"

// Schemas holds the output of `providers schema -json` for one engine and set of packages.
type Schemas struct {
	dir string
	// vouched are the providers that the key describes: the engine runs a package
	// only if it has one of the hashes that the lock file lists.
	vouched []string
}

// Schemas returns the stored schemas for the initialised root module in dir. view names the exact
// engine, and whatever else decides what it is told of the providers.
func (s Store) Schemas(view, dir string) Schemas {
	key, vouched := view, []string{builtin}
	for _, l := range ReadLock(dir) {
		if len(l.Hashes) > 0 {
			key += fmt.Sprintf("\n%q %q %q", l.Address, l.Version, l.Hashes)
			vouched = append(vouched, l.Address)
		}
	}
	return Schemas{s.path("schemas", digest(key)), vouched}
}

// Stored reports whether Get is likely to do without the engine.
func (s Schemas) Stored() bool { return isDir(s.dir) }

// Get returns schemas that cover the needed providers, from the store or else from ask.
func (s Schemas) Get(needed []string, ask func() ([]byte, error)) ([]byte, error) {
	if slices.ContainsFunc(needed, func(p string) bool { return !slices.Contains(s.vouched, p) }) {
		return ask()
	}
	// The engine leaves out a provider that is there but unused, so the answer depends on needed too.
	path := filepath.Join(s.dir, digest(strings.Join(needed, " ")))
	if data, err := os.ReadFile(path); err == nil && json.Valid(data) {
		return data, nil
	}
	data, err := ask()
	if err == nil && os.MkdirAll(s.dir, 0o700) == nil {
		_ = spool.WriteFile(path, data, false) // A cache that cannot be written only costs time.
	}
	return data, err
}

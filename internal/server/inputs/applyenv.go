package inputs

import (
	"fmt"

	"furrow/internal/core/resolve"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// LoadEnvSources reads the Profiles, Secrets and variables from which a workspace's environment is made.
func LoadEnvSources(tx *store.Tx, ws *workspace.Workspace) (resolve.InputSources, error) {
	l := newLoader(tx, ws)
	if err := l.loadProfiles(); err != nil {
		return l.Sources, fmt.Errorf("read the Profiles: %w", err)
	}
	if err := l.loadSecrets(); err != nil {
		return l.Sources, fmt.Errorf("read the Secrets: %w", err)
	}
	if err := l.loadVariables(); err != nil {
		return l.Sources, fmt.Errorf("read the variables: %w", err)
	}
	return l.Sources, nil
}

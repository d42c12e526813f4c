package run

import (
	"encoding/json"
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
)

// Inputs is a run's snapshot of everything but state that decides its result. It holds secrets.
type Inputs struct {
	// Archive is the digest of the configuration, a tar.gz.
	Archive string `json:"archive"`
	// Subdir is the root module's directory within the archive.
	Subdir string `json:"subdir,omitempty"`
	// Revision is the commit or object version that the archive was made from.
	Revision string `json:"revision,omitempty"`
	// Files are added to the root module's directory, by relative path.
	Files  map[string]string `json:"files,omitempty"`
	Engine engine.Choice     `json:"engine"`
	// LockFile, if set, is the dependency lock file to use: that of an earlier run.
	LockFile string                     `json:"lockFile,omitempty"`
	Vars     map[string]json.RawMessage `json:"vars,omitempty"`
	// TextVars are read as `-var NAME=TEXT` would be, by the type that the module declares.
	TextVars map[string]string `json:"textVars,omitempty"`
	// SecretVars names the variables that hold a Secret or a sensitive output.
	SecretVars []string          `json:"secretVars,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	// Providers is HCL to add to the root module.
	Providers string         `json:"providers,omitempty"`
	Backend   backend.Target `json:"backend,omitzero"`
	// Secrets are the values to mask wherever the run's logs, plan or outputs are shown.
	Secrets []string `json:"secrets,omitempty"`
	// Timeout bounds each phase.
	Timeout time.Duration `json:"timeout"`
}

// Options are the engine's planning options.
type Options struct {
	Destroy     bool     `json:"destroy,omitempty"`
	RefreshOnly bool     `json:"refreshOnly,omitempty"`
	SkipRefresh bool     `json:"skipRefresh,omitempty"`
	Targets     []string `json:"targets,omitempty"`
	Replace     []string `json:"replace,omitempty"`
}

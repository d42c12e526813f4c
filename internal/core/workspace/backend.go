package workspace

import (
	"net/url"
	"path"
	"strconv"
	"strings"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
)

// BackendChoice says whose backend keeps a workspace's state.
type BackendChoice string

// The choices. With none, a Profile's backend comes first, then the module's own, then hosted state.
const (
	ModuleBackend  BackendChoice = "module"
	ProfileBackend BackendChoice = "profile"
	HostedBackend  BackendChoice = "hosted"
)

// maxBackendFiles limits spec.backendConfigFiles.
const maxBackendFiles = 16

// FoundBackend is the place that the latest plan of a workspace's own code led to.
type FoundBackend struct {
	Target backend.Target `json:"target"`
	// Fingerprint is the plan's. Other inputs may lead to another place.
	Fingerprint string `json:"fingerprint"`
	// Engine is the one whose init read the backend.
	Engine engine.Choice `json:"engine,omitzero"`
}

// OnlySeenState reports whether the state is pinned only because a plan found resources there.
// Furrow has then applied nothing to it, so those resources are somebody else's work.
func (w *Workspace) OnlySeenState() bool { return w.State.Seen && w.Applied == nil }

// OnlyPlansError returns a refusal of the stock CLI's work on the state, if the workspace is declared and Furrow does
// not hold its state. The CLI can then only plan, and read outputs.
func (w *Workspace) OnlyPlansError() error {
	if !w.Spec.Declared() || w.State.Hosted() {
		return nil
	}
	return fault.New(fault.Forbidden,
		"the state of workspace %s is in %s, not in Furrow; use the engine with that backend", w.Name, w.State.Pinned)
}

// ConfiguresBackend reports whether the spec has settings for the module's own backend.
func (s Spec) ConfiguresBackend() bool {
	return len(s.BackendConfig) > 0 || len(s.BackendConfigFiles) > 0
}

func (s Spec) validateBackend(problems *fault.Problems) {
	problems.Check(fault.OneOf(s.Backend, ModuleBackend, ProfileBackend, HostedBackend), "backend")
	problems.Nest(s.BackendConfig.Validate(), "backendConfig")
	s.validateBackendFiles(problems)

	settings := "backendConfig"
	if len(s.BackendConfig) == 0 {
		settings = "backendConfigFiles"
	}
	const undeclared = "this needs source or module, since the stock CLI uploads a cloud or remote block; remove it"
	adopts := s.StateKey != "" || s.StateID != ""
	switch {
	case s.Backend == ModuleBackend && !s.Declared():
		problems.Add(undeclared, "backend")
	case s.ConfiguresBackend() && !s.Declared():
		problems.Add(undeclared, settings)
	case s.ConfiguresBackend() && (s.Backend == ProfileBackend || s.Backend == HostedBackend):
		problems.Add(
			"this completes the module's own backend block, which backend: "+string(s.Backend)+
				" does not use; remove one of the two",
			settings,
		)
	case adopts && s.ConfiguresBackend():
		problems.Add("this is for the module's own backend, and stateKey and stateID are for a Profile's; keep one kind",
			settings)
	case adopts && (s.Backend == ModuleBackend || s.Backend == HostedBackend):
		problems.Add("stateKey and stateID name state in a Profile's backend; remove them, or this", "backend")
	}

	// The engines have the same rule.
	name := s.TerraformWorkspace
	switch {
	case name == "":
	case name != url.PathEscape(name) || name == "." || name == ".." || strings.HasPrefix(name, "-") || len(name) > 128:
		problems.Add("give a name as `workspace list` prints it: at most 128 letters, digits, '-', '_' and '.'",
			"terraformWorkspace")
	case !s.Declared():
		problems.Add(undeclared, "terraformWorkspace")
	}
}

func (s Spec) validateBackendFiles(problems *fault.Problems) {
	if len(s.BackendConfigFiles) > maxBackendFiles {
		problems.Add("the limit is "+strconv.Itoa(maxBackendFiles)+" files", "backendConfigFiles")
	}
	for i, name := range s.BackendConfigFiles {
		switch {
		case name == "" || path.IsAbs(name) || strings.ContainsAny(name, "\\\x00"):
			problems.Add("give a path relative to the root module, with forward slashes", "backendConfigFiles", strconv.Itoa(i))
		case strings.Contains(name, "="):
			problems.Add("the engine takes a name with '=' for a setting; give settings in backendConfig",
				"backendConfigFiles", strconv.Itoa(i))
		}
	}
}

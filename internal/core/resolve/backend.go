package resolve

import (
	"cmp"
	"strings"

	"furrow/internal/core/backend"
	"furrow/internal/core/workspace"
)

// Moved returns a blocker if target is not where the workspace's state is.
// It returns nil where only a plan can tell: the worker then makes the same check.
func (s InputSources) Moved(target backend.Target) *Blocker {
	ws := s.Workspace
	pinned := ws.State.Pinned
	if pinned == nil || target.Lookup != nil || pinned.Same(target) {
		return nil
	}
	// A key that named the wrong state may be corrected, provided that a plan finds state at the new one.
	if ws.OnlySeenState() && !target.Hosted() {
		return nil
	}
	return failed(workspace.ReasonStateMoved, "%s", backend.MovedAdvice(ws.Name, *pinned, target))
}

// Known replaces a lookup by the place of the state, if there is one yet. It is for runs whose code is
// not today's: the backend block of an earlier commit may name a place that the state has since left.
func (s InputSources) Known(target backend.Target) backend.Target {
	pinned := s.Workspace.State.Pinned
	if target.Lookup == nil || pinned == nil {
		return target
	}
	return *pinned
}

// backend decides whose backend the workspace uses. env is the run's own environment.
func (r *resolver) backend(env map[string]string) backend.Target {
	spec := r.Workspace.Spec
	config, rawFrom := r.profileBackend()
	inProfile := config != backend.Config{}
	hosted := backend.Target{Workspace: spec.TerraformWorkspace}
	switch {
	case spec.Backend == workspace.HostedBackend:
		return hosted
	case spec.Backend == workspace.ModuleBackend, spec.ConfiguresBackend() && !inProfile:
		hosted.Lookup = &backend.Lookup{Required: true, Files: spec.BackendConfigFiles, Config: spec.BackendConfig}
	case spec.ConfiguresBackend():
		r.stop(failed(
			workspace.ReasonInvalidBackend,
			"The spec has settings for the module's own backend, but a Profile's backend comes first. "+
				"Add `backend: module` to the spec, or remove backendConfig and backendConfigFiles.",
		))
	case inProfile:
		return r.profileTarget(config, rawFrom).In(spec.TerraformWorkspace, env)
	case spec.StateKey != "" || spec.StateID != "":
		r.stop(waiting(workspace.ReasonMissingBackend,
			"Waiting for a Profile with a backend, in which to find the state that the spec adopts."))
	case spec.Backend == workspace.ProfileBackend:
		r.stop(waiting(workspace.ReasonMissingBackend,
			"Waiting for a Profile with a backend, since the spec has `backend: profile`."))
	case followsModule(r.Workspace):
		hosted.Lookup = &backend.Lookup{}
	}
	return hosted
}

// followsModule reports whether the module's backend block counts although the spec does not ask for it.
// It never does once the workspace has state elsewhere.
func followsModule(ws *workspace.Workspace) bool {
	pinned := ws.State.Pinned
	switch {
	case !ws.Spec.Declared():
		return false
	case pinned != nil && pinned.FromModule:
		return true
	}
	return ws.State.MayFollowModule && (pinned == nil || ws.OnlySeenState())
}

// profileBackend merges the profiles' backends, and returns the profile that gives the raw one.
func (r *resolver) profileBackend() (config backend.Config, rawFrom workspace.Profile) {
	for _, p := range r.Profiles {
		if p.Backend == nil {
			continue
		}
		config = config.Merge(*p.Backend)
		if p.Backend.Raw != "" {
			rawFrom = p
		}
	}
	return config, rawFrom
}

func (r *resolver) profileTarget(config backend.Config, rawFrom workspace.Profile) backend.Target {
	ws := r.Workspace
	key := config.Key(ws.Spec.ClassName(), cmp.Or(ws.Spec.StateID, ws.UID))
	target, err := config.Target(cmp.Or(ws.Spec.StateKey, key))
	if err != nil {
		r.stop(failed(workspace.ReasonInvalidBackend, "In profiles %s, %v.", strings.Join(ws.Spec.Profiles, ", "), err))
	}
	if config.Raw != "" {
		target.HCL = r.fill(target.HCL, rawFrom)
	}
	return target
}

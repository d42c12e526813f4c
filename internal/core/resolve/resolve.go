// Package resolve turns a workspace's spec, profiles, secrets and upstream outputs into a run's inputs.
package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
	"furrow/internal/core/state"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
)

// DefaultTimeout bounds a phase when neither spec nor profile does.
const DefaultTimeout = 12 * time.Hour

// Blocker is why a workspace cannot run yet.
type Blocker struct {
	Reason  workspace.Reason
	Message string
	// Failed says that only an edit ends it. Other blockers end when something appears.
	Failed bool
	// Busy says that it will end unaided.
	Busy bool
	// IgnoreIfConverged says that it does not matter to a workspace that has nothing to apply.
	IgnoreIfConverged bool
}

func waiting(reason workspace.Reason, format string, args ...any) *Blocker {
	return &Blocker{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func failed(reason workspace.Reason, format string, args ...any) *Blocker {
	return &Blocker{Reason: reason, Message: fmt.Sprintf(format, args...), Failed: true}
}

// InputSources is everything that a workspace's inputs are made of, apart from its code.
type InputSources struct {
	Workspace *workspace.Workspace
	// Profiles are in order: later ones win.
	Profiles        []workspace.Profile
	MissingProfiles []string
	// NoPool is why no worker may have the workspace's jobs, if that is so.
	NoPool    *Blocker
	Secrets   map[string]workspace.Secret
	Variables variable.List
	Sets      []variable.AppliedSet
	// Outputs holds the published outputs of each upstream.
	Outputs map[string]state.Outputs
	// Revoked lists, by upstream, the outputs that the workspace's teams may no longer read.
	Revoked map[string][]string
}

// Engine returns the engine to run with.
func (s InputSources) Engine() engine.Choice {
	choice := s.NamedEngine()
	choice.Binary = cmp.Or(choice.Binary, engine.Tofu)
	return choice
}

// NamedEngine returns what the spec, the profiles and the stock CLI have said about the engine, without any default.
func (s InputSources) NamedEngine() engine.Choice {
	recorded := s.Workspace.Settings.Engine
	if s.Workspace.Spec.Declared() {
		recorded = s.Workspace.KeptEngine
	}
	choice := recorded
	overlay := func(over engine.Choice) {
		if over.Binary != "" && choice.Binary != "" && over.Binary != choice.Binary && choice == recorded {
			// The version that one CLI recorded means nothing to the other.
			choice.Version = ""
		}
		choice = engine.Choice{Binary: cmp.Or(over.Binary, choice.Binary), Version: cmp.Or(over.Version, choice.Version)}
	}
	for _, p := range s.Profiles {
		overlay(p.Engine)
	}
	overlay(s.Workspace.Spec.Engine)
	for _, p := range s.Profiles {
		if p.EnforceEngine {
			overlay(p.Engine)
		}
	}
	return choice
}

// setting returns own, or else the last profile's value.
func setting[T comparable](s InputSources, own T, of func(workspace.Profile) T) T {
	for _, p := range slices.Backward(s.Profiles) {
		own = cmp.Or(own, of(p))
	}
	return own
}

// Sync returns the workspace's sync settings, or nil if it has none.
func (s InputSources) Sync() *workspace.Sync {
	return setting(s, s.Workspace.Spec.Sync, func(p workspace.Profile) *workspace.Sync { return p.Sync })
}

// MaxAttempts returns how many failures in a row are retried, or 0 for all.
func (s InputSources) MaxAttempts() int {
	retry := setting(s, s.Workspace.Spec.Retry, func(p workspace.Profile) *workspace.Retry { return p.Retry })
	return ptr.Deref(retry, workspace.Retry{}).MaxAttempts
}

// Inputs returns the inputs for a new configuration, whose archive the caller fills in.
func (s InputSources) Inputs() (run.Inputs, *Blocker) {
	in := run.Inputs{
		Engine:      s.Engine(),
		Files:       s.Workspace.Spec.Files,
		VarFiles:    s.Workspace.Spec.VarFiles,
		TypedDigits: true,
	}
	if blocker := s.Credentials(&in); blocker != nil {
		return in, blocker
	}
	if blocker := s.variables(&in); blocker != nil {
		return in, blocker
	}
	// There is no point in a plan that could not be applied.
	if _, blocker := s.ApplyEnv(); blocker != nil {
		return in, blocker
	}
	return in, s.Moved(in.Backend)
}

// Credentials replaces the parts of in that say how to reach the cloud, the state and private modules.
// On a blocker it leaves in as it was.
func (s InputSources) Credentials(in *run.Inputs) *Blocker {
	r := resolver{InputSources: s}
	env, providers := r.profileEnv(), ""
	for _, v := range s.stored(variable.Env) {
		env[v.Key] = v.Value
		if v.Sensitive {
			r.secrets = append(r.secrets, v.Value)
		}
	}
	target := r.backend(env)
	for _, p := range s.Profiles {
		if p.Providers != "" {
			providers += r.fill(p.Providers, p) + "\n"
		}
	}
	if r.blocker != nil {
		return r.blocker
	}
	timeout := setting(s, s.Workspace.Spec.Timeout, func(p workspace.Profile) workspace.Duration { return p.Timeout })
	in.Env = env
	in.HasApplyEnv = s.HasApplyEnv()
	in.Providers = providers
	in.Backend = target
	in.GitCredentials = s.gitCredentials()
	in.Timeout = timeout.Or(DefaultTimeout)
	in.Secrets = union(in.Secrets, r.secrets)
	return nil
}

// Given returns the variables, environment and secrets that a run would get now, as far as they can be worked out.
// It is for telling secrets from other values, which must not wait for a blocker to be removed.
func (s InputSources) Given() run.Inputs {
	var in run.Inputs
	_ = s.Credentials(&in)
	_ = s.variables(&in)
	return in
}

// Fetching returns the environment and the Secret with which the workspace's source is fetched.
func (s InputSources) Fetching() (env map[string]string, git source.Credentials, blocker *Blocker) {
	r := resolver{InputSources: s}
	env = r.profileEnv()
	if name := s.Workspace.Spec.SourceSecret; name != "" {
		git = source.CredentialsIn(r.secret(name).Data)
		if !git.Usable() {
			r.stop(failed(workspace.ReasonInvalidSecret,
				"Secret %s needs the key token, password or sshKey to be a sourceSecret.", name))
		}
	}
	return env, git, r.blocker
}

// resolver gathers the secrets that it uses, and the first blocker that it meets.
type resolver struct {
	InputSources
	secrets []string
	blocker *Blocker
}

func (r *resolver) stop(blocker *Blocker) {
	if r.blocker == nil {
		r.blocker = blocker
	}
}

func (r *resolver) secret(name string) workspace.Secret {
	secret, ok := r.Secrets[name]
	if !ok {
		r.stop(waiting(workspace.ReasonMissingSecret, "Waiting for Secret %s, which does not exist. Apply it.", name))
	}
	return secret
}

func (r *resolver) secretValue(name, key string) string {
	value, ok := r.secret(name).Data[key]
	if !ok {
		r.stop(waiting(workspace.ReasonMissingSecret, "Waiting for Secret %s to have the key %s.", name, key))
	}
	r.secrets = append(r.secrets, value)
	return value
}

func (r *resolver) requireProfiles() {
	if len(r.MissingProfiles) > 0 {
		name, remedy := r.MissingProfiles[0], "Apply it."
		if !slices.Contains(r.Workspace.Spec.Profiles, name) {
			remedy = "It was a default: apply it again, or go on without it by `furrow retry " + r.Workspace.Name + "`."
		}
		r.stop(waiting(workspace.ReasonMissingProfile, "Waiting for Profile %s, which does not exist. %s", name, remedy))
	}
}

func (r *resolver) profileEnv() map[string]string {
	r.stop(r.NoPool)
	r.requireProfiles()
	env := map[string]string{}
	for _, p := range r.Profiles {
		for name, value := range p.Env {
			env[name] = value
		}
		for _, name := range sortedKeys(p.EnvFrom) {
			env[name] = r.secretValue(p.EnvFrom[name].Secret, p.EnvFrom[name].Key)
		}
	}
	return env
}

// fill replaces the secret placeholders in a profile's HCL.
func (r *resolver) fill(text string, p workspace.Profile) string {
	return backend.SecretPlaceholder.ReplaceAllStringFunc(text, func(match string) string {
		ref := p.Secrets[backend.SecretPlaceholder.FindStringSubmatch(match)[1]]
		return backend.Escape(r.secretValue(ref.Secret, ref.Key))
	})
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

package resolve

import (
	"maps"
	"slices"

	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
)

// ApplyEnv is the environment that Profiles give to applies only. It is no part of a run's inputs, so no plan, trace
// or fingerprint can hold it.
type ApplyEnv struct {
	Env map[string]string
	// Secrets are the values that come from Secrets.
	Secrets []string
}

// ApplyEnv returns what an apply gets on top of its plan's environment.
func (s InputSources) ApplyEnv() (ApplyEnv, *Blocker) {
	r := resolver{InputSources: s}
	r.requireProfiles()
	env := map[string]string{}
	givers := s.applyEnvGivers()
	for _, name := range sortedKeys(givers) {
		env[name] = givers[name].ApplyEnv[name]
		if from, ok := givers[name].ApplyEnvFrom[name]; ok {
			env[name] = r.secretValue(from.Secret, from.Key)
		}
	}
	return ApplyEnv{Env: env, Secrets: union(r.secrets, nil)}, r.blocker
}

// HasApplyEnv reports whether the workspace's applies get any variable that its plans do not.
func (s InputSources) HasApplyEnv() bool { return len(s.applyEnvGivers()) > 0 }

// applyEnvGivers returns, by name, the Profile whose variable for applies counts.
//
// Such a variable ranks just above its own Profile's env, and so loses to all that wins over that. Otherwise a
// workspace that overrides a default Profile's account would plan in its own account, and apply in the default one.
func (s InputSources) applyEnvGivers() map[string]workspace.Profile {
	givers := map[string]workspace.Profile{}
	for _, p := range s.Profiles {
		maps.DeleteFunc(givers, func(name string, _ workspace.Profile) bool {
			return has(p.Env, name) || has(p.EnvFrom, name)
		})
		for _, name := range slices.Concat(sortedKeys(p.ApplyEnv), sortedKeys(p.ApplyEnvFrom)) {
			givers[name] = p
		}
	}
	if len(givers) == 0 {
		return nil
	}
	for _, v := range s.stored(variable.Env) {
		if v.SetID == "" || v.Priority {
			delete(givers, v.Key)
		}
	}
	return givers
}

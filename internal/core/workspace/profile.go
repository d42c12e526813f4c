package workspace

import (
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/variable"
)

// Profile is the settings that many workspaces share.
type Profile struct {
	Backend   *backend.Config      `json:"backend,omitempty"`
	Providers string               `json:"providers,omitempty" doc:"HCL provider blocks to add to the root module."`
	Secrets   map[string]SecretKey `json:"secrets,omitempty" doc:"Values for ${{ secrets.NAME }} in the quoted strings of providers and backend.raw."`
	Env       map[string]string    `json:"env,omitempty"`
	EnvFrom   map[string]SecretKey `json:"envFrom,omitempty" doc:"Environment variables that come from a Secret."`

	ApplyEnv     map[string]string    `json:"applyEnv,omitempty" doc:"Environment variables that only applies get, over env and envFrom."`
	ApplyEnvFrom map[string]SecretKey `json:"applyEnvFrom,omitempty" doc:"The same, from a Secret: credentials that no plan may have."`

	Engine        engine.Choice `json:"engine,omitzero"`
	EnforceEngine bool          `json:"enforceEngine,omitempty" doc:"This profile's engine wins over the workspace's."`
	DefaultFor    string        `json:"defaultFor,omitempty" doc:"A class whose workspaces all use this profile, beneath those they name."`

	Timeout Duration    `json:"timeout,omitempty"`
	Retry   *Retry      `json:"retry,omitempty"`
	Sync    *Sync       `json:"sync,omitempty" doc:"For workspaces with no sync block of their own."`
	Checks  CheckLimits `json:"checks,omitzero"`

	Projects []string `json:"projects,omitempty" doc:"Projects whose own admins and writers may name this in their workspaces."`
}

// SecretKey names one key of a Secret.
type SecretKey struct {
	Secret string `json:"secret"`
	Key    string `json:"key"`
}

// CheckLimits caps the scheduled checks of all a profile's workspaces together. Zero is no cap.
type CheckLimits struct {
	MaxConcurrent int `json:"maxConcurrent,omitempty"`
	MaxPerMinute  int `json:"maxPerMinute,omitempty"`
}

// Validate returns everything wrong with the profile.
func (p Profile) Validate() (problems fault.Problems) {
	if p.Backend != nil {
		problems.Nest(p.Backend.Validate(), "backend")
		p.checkPlaceholders(&problems, p.Backend.Raw, "backend", "raw")
	}
	p.checkPlaceholders(&problems, p.Providers, "providers")
	for _, name := range slices.Sorted(maps.Keys(p.Secrets)) {
		problems.Check(p.Secrets[name].Validate(), "secrets", name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		problems.Check(variable.CheckEnv(name, p.Env[name]), "env", name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.EnvFrom)) {
		err := variable.CheckEnv(name, "")
		if err == nil {
			err = p.EnvFrom[name].Validate()
		}
		problems.Check(err, "envFrom", name)
		if _, twice := p.Env[name]; twice {
			problems.Add("this variable is also in env; keep one", "envFrom", name)
		}
	}
	p.validateApplyEnv(&problems)
	if p.DefaultFor != "" {
		problems.Check(ident.CheckName(p.DefaultFor), "defaultFor")
	}
	if p.Checks.MaxConcurrent < 0 || p.Checks.MaxPerMinute < 0 {
		problems.Add("give positive numbers, or 0 for no cap", "checks")
	}
	validateRunSettings(&problems, p.Engine, p.Timeout, p.Retry, p.Sync)
	return problems
}

func (p Profile) checkPlaceholders(problems *fault.Problems, text string, path ...string) {
	for _, match := range backend.SecretPlaceholder.FindAllStringSubmatch(text, -1) {
		if _, ok := p.Secrets[match[1]]; !ok {
			problems.Add(fmt.Sprintf("Secret %s not found in secrets", match[1]), path...)
		}
	}
}

// SecretKeys returns the keys of Secrets that the profile uses, in no particular order.
func (p Profile) SecretKeys() []SecretKey {
	return slices.AppendSeq(p.PlanSecretKeys(), maps.Values(p.ApplyEnvFrom))
}

// SecretNames returns the Secrets that the profile uses.
func (p Profile) SecretNames() []string {
	var names []string
	for _, key := range p.SecretKeys() {
		names = append(names, key.Secret)
	}
	return names
}

// WithoutCredentials returns what a module's tests get of a default profile. Tests make resources, and no policy
// judges them, so they get no credentials that their workspace has not asked for.
func (p Profile) WithoutCredentials() Profile {
	return Profile{Engine: p.Engine, EnforceEngine: p.EnforceEngine, Timeout: p.Timeout}
}

// Validate returns an error unless both parts are given.
func (k SecretKey) Validate() error {
	if k.Secret == "" || k.Key == "" {
		return fault.New(fault.Invalid, "give both secret and key")
	}
	return ident.CheckName(k.Secret)
}

package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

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
		problems.Check(cmp.Or(variable.CheckEnv(name, ""), p.EnvFrom[name].Validate()), "envFrom", name)
		if _, twice := p.Env[name]; twice {
			problems.Add("this variable is also in env; keep one", "envFrom", name)
		}
	}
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

// SecretNames returns the Secrets that the profile uses.
func (p Profile) SecretNames() []string {
	var names []string
	for _, keys := range []map[string]SecretKey{p.Secrets, p.EnvFrom} {
		for _, k := range keys {
			names = append(names, k.Secret)
		}
	}
	return names
}

// Validate returns an error unless both parts are given.
func (k SecretKey) Validate() error {
	if k.Secret == "" || k.Key == "" {
		return fault.New(fault.Invalid, "give both secret and key")
	}
	return ident.CheckName(k.Secret)
}

// Secret is named text that is never read back.
type Secret struct {
	Data     map[string]string `json:"data,omitempty" doc:"Plain text, by key."`
	Projects []string          `json:"projects,omitempty" doc:"Projects whose own admins and writers may name this in their workspaces."`
}

// Validate returns everything wrong with the secret.
func (s Secret) Validate() (problems fault.Problems) {
	for _, key := range slices.Sorted(maps.Keys(s.Data)) {
		if key == "" || len(s.Data[key]) > variable.MaxValue {
			problems.Add(fmt.Sprintf("a key must not be empty, nor a value over %d bytes", variable.MaxValue), "data", key)
		}
	}
	return problems
}

// Stack is a group of workspaces that are declared, judged and deleted together.
type Stack struct {
	Workspaces []Child `json:"workspaces"`
}

// Child is a workspace that a stack owns.
type Child struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Spec   Spec              `json:"spec"`
}

// Validate returns everything wrong with the stack.
func (s Stack) Validate() (problems fault.Problems) {
	for i, child := range s.Workspaces {
		index := strconv.Itoa(i)
		problems.Check(ident.CheckName(child.Name), "workspaces", index, "name")
		problems.Check(CheckLabels(child.Labels), "workspaces", index, "labels")
		problems.Nest(child.Spec.Validate(), "workspaces", index, "spec")
	}
	return problems
}

// The limits on labels.
const (
	maxLabels     = 64
	maxLabelBytes = 256
)

// CheckLabels returns an error unless the labels are within their limits.
func CheckLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return fault.New(fault.Invalid, "there are %d labels; the limit is %d", len(labels), maxLabels)
	}
	for key, value := range labels {
		if key == "" || len(key) > maxLabelBytes || len(value) > maxLabelBytes {
			return fault.New(fault.Invalid, "a label needs a key, and its key and value are each limited to %d bytes",
				maxLabelBytes)
		}
	}
	return nil
}

// HasLabels reports whether labels holds every one of wanted.
func HasLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// Masked stands where a sensitive value would be shown.
const Masked = "(sensitive)"

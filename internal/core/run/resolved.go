package run

import (
	"fmt"

	"furrow/internal/core/engine"
)

// Modules are what init installed in .terraform/modules. No lock file covers modules, so Furrow keeps their files.
type Modules struct {
	// Tree names the files of the downloaded modules, as Inputs.Archive names code. It is empty if none are kept.
	Tree string `json:"tree,omitempty"`
	// Installed stands for modules.json. It is not part of the tree, because a source may hold credentials.
	Installed []Module `json:"installed,omitempty"`
}

// Module is one call of a module, as init resolved it.
type Module struct {
	// Key is the names of the calls that lead to the module, joined by dots.
	Key    string `json:"key"`
	Source string `json:"source,omitempty"`
	// Version is set for a module of a registry.
	Version string `json:"version,omitempty"`
	// Dir is relative to the root module.
	Dir string `json:"dir"`
	// Commit is set for a module that git fetched.
	Commit string `json:"commit,omitempty"`
	// Content is the digest of a downloaded module's files. It is empty for a local module.
	Content string `json:"content,omitempty"`
}

// Resolved is what init chose for an earlier run. A plan compares its own choices with it.
type Resolved struct {
	Engine   engine.Binary `json:"engine,omitempty"`
	LockFile string        `json:"lockFile,omitempty"`
	Modules  []Module      `json:"modules,omitempty"`
	// KeepProviders holds each provider at its version in LockFile, unless the code's own lock file
	// or a constraint demands another.
	KeepProviders bool `json:"keepProviders,omitempty"`
}

// Resolved returns what init chose, given the inputs of a run that has been planned.
func (in Inputs) Resolved() *Resolved {
	return &Resolved{Engine: in.Engine.Binary, LockFile: in.LockFile, Modules: in.Modules.Installed}
}

// DependencyKind is the kind of thing that init resolves.
type DependencyKind string

// The kinds of dependency.
const (
	ModuleDependency   DependencyKind = "module"
	ProviderDependency DependencyKind = "provider"
)

// VersionChange is a module or provider of which a plan uses another version than the last apply did.
type VersionChange struct {
	Kind DependencyKind `json:"kind" enum:"module,provider"`
	Name string         `json:"name" doc:"A module's address, or a provider's source address."`
	From string         `json:"from" doc:"A version, a commit, or a digest of the files."`
	To   string         `json:"to"`
}

// String returns the change on one line.
func (c VersionChange) String() string {
	if c.Kind == ModuleDependency {
		return fmt.Sprintf("%s: %s -> %s", c.Name, c.From, c.To)
	}
	return fmt.Sprintf("%s %s: %s -> %s", c.Kind, c.Name, c.From, c.To)
}

// Package document holds the table of the kinds of document, which client and server share.
// docs/architecture.md says how to add a kind.
package document

import (
	"reflect"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/notify"
	"furrow/internal/core/repository"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
)

// Kind is the kind of a document.
type Kind string

// The kinds.
const (
	Workspace    Kind = "Workspace"
	Stack        Kind = "Stack"
	Profile      Kind = "Profile"
	Secret       Kind = "Secret"
	Notification Kind = "Notification"
	PolicySet    Kind = "PolicySet"
	RunTask      Kind = "RunTask"
	Repository   Kind = "Repository"
)

// Types has a row for each kind, in the order in which help and the schema list them.
var Types = []Type{
	define(Workspace, InProject, access.Write, public[workspace.Spec]),
	define(Stack, InProject, access.Write, public[workspace.Stack]),
	define(Profile, Lendable, access.Admin, public[workspace.Profile]),
	define(Secret, Lendable, access.Admin, redactSecret),
	define(Repository, Lendable, access.Admin, public[repository.Spec]),
	define(Notification, InOrganization, access.Admin, notify.Spec.Redacted),
	define(PolicySet, Rule, access.ManagePolicies, public[stage.PolicySet]),
	define(RunTask, Rule, access.ManageRunTasks, stage.RunTask.Redacted),
}

// Noun returns the kind as a word in a sentence.
func (k Kind) Noun() string { return strings.ToLower(string(k)) }

// Collection returns the kind's plural, which is the path segment under which its documents are served.
func (k Kind) Collection() string {
	if k == Repository {
		return "repositories"
	}
	return k.Noun() + "s"
}

// Spec is the spec of a document of any kind, as a value and not a pointer.
type Spec interface {
	// Validate returns what is wrong with the spec, as far as that needs no server to see.
	Validate() fault.Problems
}

// Scope says what a kind's documents belong to, and how they reach workspaces.
type Scope string

// The scopes.
const (
	// InProject documents are workspaces or hold them, so access to them follows those workspaces.
	InProject Scope = "project"
	// InOrganization documents belong to the organization as a whole.
	InOrganization Scope = "organization"
	// Lendable documents belong to the organization, which may lend them to projects. Workspaces name them.
	Lendable Scope = "lendable"
	// Rule documents belong to the organization, and select the workspaces whose runs they check.
	Rule Scope = "rule"
)

// Type describes a kind.
type Type struct {
	Kind  Kind
	Scope Scope
	// Right is the least that a change takes: on the workspaces for InProject, and otherwise on the organization.
	Right access.Right
	// Spec is the Go type of its spec.
	Spec reflect.Type
	// Redact returns a copy of a spec of that type, with its secrets masked.
	Redact func(Spec) Spec
}

// TypeOf returns a kind's row, if it has one.
func TypeOf(kind Kind) (Type, bool) {
	for _, t := range Types {
		if t.Kind == kind {
			return t, true
		}
	}
	return Type{}, false
}

func define[S Spec](kind Kind, scope Scope, right access.Right, redact func(S) S) Type {
	return Type{
		Kind: kind, Scope: scope, Right: right, Spec: reflect.TypeFor[S](),
		Redact: func(spec Spec) Spec { return redact(spec.(S)) },
	}
}

// public is the redaction of a spec that holds no secret.
func public[S Spec](spec S) S { return spec }

func redactSecret(secret workspace.Secret) workspace.Secret {
	masked := map[string]string{}
	for key := range secret.Data {
		masked[key] = workspace.Masked
	}
	secret.Data = masked
	return secret
}

// Package protocol holds the wire types of the native and worker APIs, and their client.
package protocol

import (
	"encoding/json"
	"time"

	"furrow/internal/core/document"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// APIVersion is the apiVersion of every native document.
const APIVersion = "furrow/v1"

// Kind is the kind of a document.
type Kind = document.Kind

// The kinds.
const (
	KindWorkspace    = document.Workspace
	KindStack        = document.Stack
	KindProfile      = document.Profile
	KindSecret       = document.Secret
	KindNotification = document.Notification
	KindPolicySet    = document.PolicySet
	KindRunTask      = document.RunTask
	KindRepository   = document.Repository
)

// Header begins every document.
type Header struct {
	APIVersion string   `json:"apiVersion"`
	Kind       Kind     `json:"kind"`
	Metadata   Metadata `json:"metadata"`
}

// Metadata names a document. The server sets all but Name and Labels.
// On apply, the ID, UID and Generation tell it which version of the document was edited.
type Metadata struct {
	Name       string            `json:"name"`
	Labels     map[string]string `json:"labels,omitempty"`
	ID         string            `json:"id,omitempty"`
	UID        string            `json:"uid,omitempty" doc:"The UUID in a workspace's state key."`
	Generation int64             `json:"generation,omitempty"`
	Stack      string            `json:"stack,omitempty" doc:"The stack that owns the workspace."`
	CreatedAt  time.Time         `json:"createdAt,omitzero"`
}

// Workspace is a Workspace document.
type Workspace struct {
	Header
	Spec   workspace.Spec   `json:"spec"`
	Status *WorkspaceStatus `json:"status,omitempty"`
}

// Stack is a Stack document.
type Stack struct {
	Header
	Spec   workspace.Stack `json:"spec"`
	Status *StackStatus    `json:"status,omitempty"`
}

// Profile is a Profile document.
type Profile struct {
	Header
	Spec workspace.Profile `json:"spec"`
}

// Secret is a Secret document. Read back, each value is masked.
type Secret struct {
	Header
	Spec workspace.Secret `json:"spec"`
}

// Notification is a Notification document.
type Notification struct {
	Header
	Spec   notify.Spec         `json:"spec"`
	Status *NotificationStatus `json:"status,omitempty"`
}

// Documents are documents that are applied together. It has a list for each kind of document.Types.
type Documents struct {
	Secrets       []Secret       `json:"secrets,omitempty"`
	Profiles      []Profile      `json:"profiles,omitempty"`
	Repositories  []Repository   `json:"repositories,omitempty"`
	Notifications []Notification `json:"notifications,omitempty"`
	PolicySets    []PolicySet    `json:"policySets,omitempty"`
	RunTasks      []RunTask      `json:"runTasks,omitempty"`
	Workspaces    []Workspace    `json:"workspaces,omitempty"`
	Stacks        []Stack        `json:"stacks,omitempty"`
	Translated    []string       `json:"translated,omitempty" doc:"The workspaces that were written for converge or Firestartr, which ignore a module's own backend block."`
}

// Validate returns everything wrong with the documents that needs no server to see.
// Each problem's path starts at the top of its document.
func (d Documents) Validate() (problems fault.Problems) {
	type key struct {
		kind Kind
		name string
	}
	seen, upstreams := map[key]bool{}, map[string][]string{}
	declare := func(own *fault.Problems, kind Kind, name string, path ...string) {
		if seen[key{kind, name}] {
			own.Add(string(kind)+" "+name+" is declared twice; rename or remove one", path...)
		}
		seen[key{kind, name}] = true
	}
	for _, doc := range d.All() {
		kind, name := doc.Type.Kind, doc.Metadata.Name
		ofSpec := doc.Spec.Validate()
		switch spec := doc.Spec.(type) {
		case workspace.Spec:
			upstreams[name] = spec.Upstreams()
		case workspace.Stack:
			for _, child := range spec.Workspaces {
				declare(&ofSpec, KindWorkspace, child.Name, "workspaces")
				upstreams[child.Name] = child.Spec.Upstreams()
			}
		}
		var own fault.Problems
		if doc.APIVersion != APIVersion || doc.Kind != kind {
			own.Add("expected apiVersion "+APIVersion+" and kind "+string(kind), "apiVersion")
		}
		own.Check(ident.CheckName(name), "metadata", "name")
		own.Check(workspace.CheckLabels(doc.Metadata.Labels), "metadata", "labels")
		declare(&own, kind, name, "metadata", "name")
		own.Nest(ofSpec, "spec")
		problems.In(string(kind), name, own)
	}
	if cycle := workspace.FindCycle(upstreams); cycle != nil {
		problems = append(problems, fault.Problem{
			Kind:    string(KindWorkspace),
			Name:    cycle[0],
			Path:    []string{"spec"},
			Message: cycle.String(),
		})
	}
	return problems
}

// WorkspaceStatus is what the server knows of a workspace.
type WorkspaceStatus struct {
	workspace.Status
	Applied  bool                       `json:"applied" doc:"An apply has succeeded."`
	Revision string                     `json:"revision,omitempty" doc:"The commit or object version last applied."`
	Engine   engine.Choice              `json:"engine,omitzero" doc:"The engine of the last apply, or the one recorded by init."`
	Outputs  map[string]json.RawMessage `json:"outputs" doc:"Sensitive values are masked."`
	// CurrentRevision is ahead of Revision once commits have been passed over.
	CurrentRevision string `json:"currentRevision,omitempty" doc:"The newest revision that changes nothing which the last apply, or under observe the last plan, read."`
	Reads           *Reads `json:"reads,omitempty" doc:"The files whose change starts a run. Only when one workspace is read."`
	// ReadsStateOf is inferred from plans, where Upstreams is declared.
	ReadsStateOf []string `json:"readsStateOf,omitempty" doc:"The workspaces whose state its plans read, as far as the caller may read them."`
	// Upstreams are the workspaces that this one comes after.
	Upstreams []string           `json:"upstreams,omitempty"`
	Run       *Run               `json:"run,omitempty" doc:"The run under way, or else the latest. Checks are left out."`
	RetryAt   time.Time          `json:"retryAt,omitzero"`
	Paused    bool               `json:"paused,omitempty"`
	LockedBy  string             `json:"lockedBy,omitempty" doc:"A run's ID, or a user's name."`
	State     StateStatus        `json:"state"`
	Sync      *SyncStatus        `json:"sync,omitempty"`
	Drift     *workspace.Drift   `json:"drift,omitempty"`
	Failure   *workspace.Failure `json:"failure,omitempty" doc:"The run that failed, until an apply makes that good."`
	NoEffect  string             `json:"noEffect,omitempty" doc:"Only in the answer to an action that had no effect: why, and what to do instead."`

	Request *workspace.RunRequest `json:"request,omitempty" doc:"The last run that a person has asked for."`
}

// StateStatus says where a workspace's state is.
type StateStatus struct {
	Location  string `json:"location" doc:"Furrow, or the place in your own backend."`
	Serial    int64  `json:"serial"`
	Lineage   string `json:"lineage,omitempty"`
	Resources int    `json:"resources"`
}

// SyncStatus describes a workspace's drift checks.
type SyncStatus struct {
	Last    time.Time         `json:"last,omitzero"`
	Next    time.Time         `json:"next,omitzero"`
	Method  workspace.Method  `json:"method,omitempty"`
	Why     *run.Miss         `json:"why,omitempty" doc:"Why the last check needed a full plan."`
	Verdict workspace.Verdict `json:"verdict,omitempty"`
	History []workspace.Check `json:"history,omitempty" doc:"The latest checks, newest first."`
	Running *RunningCheck     `json:"running,omitempty"`
}

// RunningCheck is a check that is queued for a worker, or has one.
type RunningCheck struct {
	Method workspace.Method `json:"method"`
	RunID  string           `json:"runID,omitempty" doc:"A replay has no run."`
	Due    time.Time        `json:"due,omitzero" doc:"When a scheduled check was to begin."`
}

// StackStatus rolls up the phases of a stack's workspaces.
type StackStatus struct {
	workspace.Status
	Workspaces []workspace.Member `json:"workspaces"`
}

// NotificationStatus describes a notification's undelivered events.
type NotificationStatus struct {
	Pending   int    `json:"pending"`
	Failed    int    `json:"failed" doc:"Events that ran out of retries."`
	LastError string `json:"lastError,omitempty"`
}

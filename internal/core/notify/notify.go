// Package notify defines the events of a workspace, and which receivers get each of them.
package notify

import (
	"net/url"
	"slices"
	"strconv"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// EventType is a change of state that people want to hear of.
type EventType string

// The event types.
const (
	DriftFound     EventType = "drift-found"
	DriftRepaired  EventType = "drift-repaired"
	ApprovalNeeded EventType = "approval-needed"
	RunFailed      EventType = "run-failed"
	WorkspaceHeld  EventType = "workspace-held"
	CheckOverdue   EventType = "check-overdue"
	// AssertionFailed and AssertionPassed are about a check block.
	AssertionFailed EventType = "assertion-failed"
	AssertionPassed EventType = "assertion-passed"
)

// Event is the body of a webhook.
type Event struct {
	// ID is the same in every retry, so a receiver can drop repeats.
	ID           string          `json:"id"`
	Type         EventType       `json:"event"`
	Time         time.Time       `json:"time"`
	Organization string          `json:"organization"`
	Workspace    string          `json:"workspace"`
	Phase        workspace.Phase `json:"phase"`
	Message      string          `json:"message"`
	RunID        string          `json:"run,omitempty"`
	Changes      []run.Change    `json:"changes,omitempty"`
}

// Format is how an event is written for its receiver.
type Format string

// The formats.
const (
	Webhook Format = "webhook"
	Slack   Format = "slack"
)

// Spec is a Notification document's spec.
type Spec struct {
	Type       Format               `json:"type,omitempty" doc:"webhook (default) or slack."`
	URL        string               `json:"url,omitempty" doc:"Read back without its path and query, which may be secret."`
	URLFrom    *workspace.SecretKey `json:"urlFrom,omitempty" doc:"The URL, from a Secret."`
	SigningKey *workspace.SecretKey `json:"signingKey,omitempty" doc:"The HMAC key of a webhook, from a Secret."`
	Events     []EventType          `json:"events,omitempty" doc:"Default: all"`
	Workspaces []string             `json:"workspaces,omitempty" doc:"Default: all"`
	Labels     map[string]string    `json:"labels,omitempty" doc:"Only workspaces with all these labels."`
}

// Validate returns everything wrong with the spec.
func (s Spec) Validate() (problems fault.Problems) {
	problems.Check(fault.OneOf(s.Type, Webhook, Slack), "type")
	if (s.URL == "") == (s.URLFrom == nil) {
		problems.Add("give exactly one of url and urlFrom", "url")
	} else if s.URL != "" {
		problems.Check(CheckURL(s.URL), "url")
	}
	if s.URLFrom != nil {
		problems.Check(s.URLFrom.Validate(), "urlFrom")
	}
	if s.SigningKey != nil {
		problems.Check(s.SigningKey.Validate(), "signingKey")
		if s.Type == Slack {
			problems.Add("Slack checks no signature; remove signingKey", "signingKey")
		}
	}
	for i, event := range s.Events {
		problems.Check(
			fault.OneOf(
				event, DriftFound, DriftRepaired, ApprovalNeeded, RunFailed, WorkspaceHeld, CheckOverdue,
				AssertionFailed, AssertionPassed,
			),
			"events", strconv.Itoa(i),
		)
	}
	return problems
}

// CheckURL returns an error unless target is an HTTP URL. The error does not quote it.
func CheckURL(target string) error {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return fault.New(fault.Invalid, "give a URL that begins with https:// or http://")
	}
	return nil
}

// Wants reports whether an event of the named workspace is to be sent.
func (s Spec) Wants(event EventType, name string, labels map[string]string) bool {
	return (len(s.Events) == 0 || slices.Contains(s.Events, event)) &&
		(len(s.Workspaces) == 0 || slices.Contains(s.Workspaces, name)) &&
		workspace.HasLabels(labels, s.Labels)
}

// Redacted returns the spec as it may be read back.
func (s Spec) Redacted() Spec {
	if u, err := url.Parse(s.URL); err == nil && s.URL != "" {
		s.URL = u.Scheme + "://" + u.Host + "/" + workspace.Masked
	}
	return s
}

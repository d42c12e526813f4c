package stage

import (
	"slices"

	"furrow/internal/core/run"
)

// Managed holds the extra fields of a rule that was made through HCP Terraform's API, which links things by ID. The
// names in such a rule's Scope are only for people to read.
type Managed struct {
	// PolicyIDs are the stored policies from which a set's policies and modules are made.
	PolicyIDs    []string `json:"policyIDs,omitempty"`
	WorkspaceIDs []string `json:"workspaceIDs,omitempty"`
	ExceptIDs    []string `json:"exceptIDs,omitempty"`

	HMACKey     string       `json:"hmacKey,omitempty"`
	Disabled    bool         `json:"disabled,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
}

// Attachment has one workspace call a run task, with its own stages and enforcement.
type Attachment struct {
	ID          string          `json:"id"`
	WorkspaceID string          `json:"workspaceID"`
	Stages      []run.StageName `json:"stages"`
	Enforcement run.Enforcement `json:"enforcement"`
	// Voluntary says that the workspace's own admins chose the attachment, and so may weaken it.
	Voluntary bool `json:"voluntary,omitempty"`
}

// StoredPolicy is a policy that stands by itself, with its one module, to be put into sets.
type StoredPolicy struct {
	Policy
	Source string `json:"source,omitempty"`
}

// AttachmentTo returns the task's attachment to a workspace, or nil.
func (m *Managed) AttachmentTo(workspaceID string) *Attachment {
	if m == nil {
		return nil
	}
	if i := slices.IndexFunc(m.Attachments, func(a Attachment) bool { return a.WorkspaceID == workspaceID }); i >= 0 {
		return &m.Attachments[i]
	}
	return nil
}

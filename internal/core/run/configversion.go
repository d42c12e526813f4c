package run

import "time"

// ConfigVersion is a configuration that a client uploads for its runs.
type ConfigVersion struct {
	ID          string `json:"id"`
	WorkspaceID string `json:"workspaceID"`
	// Speculative versions may only be planned. Provisional ones are for a saved plan.
	Speculative bool `json:"speculative,omitempty"`
	Provisional bool `json:"provisional,omitempty"`
	// AutoQueue starts a run as soon as the upload is complete.
	AutoQueue bool `json:"autoQueue,omitempty"`
	// ByCLI says that the stock CLI made the version. The CLI starts one run of a version, and RunID is that run.
	ByCLI     bool   `json:"byCLI,omitempty"`
	RunID     string `json:"runID,omitempty"`
	CreatedBy string `json:"createdBy"`
	CreatorID string `json:"creatorID,omitempty"`
	// Archive is the digest of the upload. If that was refused, Refusal says why.
	Archive string `json:"archive,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	// CreatedAt may be zero in data of the first release. ArchivedAt is when the upload was deleted.
	CreatedAt  time.Time `json:"createdAt,omitzero"`
	ArchivedAt time.Time `json:"archivedAt,omitzero"`
}

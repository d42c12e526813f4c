package store

import (
	"time"

	"furrow/internal/core/notify"
	"furrow/internal/core/repository"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// Document is a stored document of any kind but Workspace.
type Document struct {
	ID         string            `json:"id"`
	OrgID      string            `json:"orgID"`
	Kind       protocol.Kind     `json:"kind"`
	Name       string            `json:"name"`
	Labels     map[string]string `json:"labels,omitempty"`
	Set        string            `json:"set,omitempty"`
	Generation int64             `json:"generation"`
	CreatedAt  time.Time         `json:"createdAt"`
	// KeptBy are the sets that have applied the document without owning it.
	KeptBy []string `json:"keptBy,omitempty"`
	// Deleting is true for a stack that goes when its last workspace does, and for any other
	// document that was pruned while workspaces on their way out still needed it.
	Deleting bool `json:"deleting,omitempty"`
	// StillJudges are the IDs of the workspaces that one apply both pruned and took out of this rule's scope.
	StillJudges []string `json:"stillJudges,omitempty"`
	// Borrowed has, for each Secret that a RunTask names without the word of an organization's admin,
	// the ID of the project whose loan it relies on.
	Borrowed map[string]string `json:"borrowed,omitempty"`
	Spec     Spec              `json:"spec"`
	// Progress is that of a Repository.
	Progress repository.Progress `json:"progress,omitzero"`
}

// Spec has the one field that a document's kind calls for.
type Spec struct {
	Stack        *workspace.Stack   `json:"stack,omitempty"`
	Profile      *workspace.Profile `json:"profile,omitempty"`
	Secret       *workspace.Secret  `json:"secret,omitempty"`
	Notification *notify.Spec       `json:"notification,omitempty"`
	PolicySet    *stage.PolicySet   `json:"policySet,omitempty"`
	RunTask      *stage.RunTask     `json:"runTask,omitempty"`
	Repository   *repository.Spec   `json:"repository,omitempty"`
	// TeamID is that of the team that a Repository named when it was applied.
	TeamID string `json:"teamID,omitempty"`
	// ProjectIDs are those of the projects that the scope of either named when it was applied.
	ProjectIDs []string `json:"projectIDs,omitempty"`
	// Only HCP Terraform's API sets these two.
	Managed *stage.Managed      `json:"managed,omitempty"`
	Policy  *stage.StoredPolicy `json:"policy,omitempty"`
}

// documents fails if any of them is damaged.
func (tx *Tx) documents(where string, args ...any) ([]*Document, error) {
	return tx.intactDocuments(tx.listDocuments(where, args...))
}

// listDocuments has a placeholder for each that is damaged.
func (tx *Tx) listDocuments(where string, args ...any) ([]*Document, error) {
	return listed(tx, tx.documentPlaceholder, `SELECT id, body FROM documents WHERE `+where, args...)
}

// LockDocumentOrPlaceholder is LockDocument, but has a placeholder for one that is damaged.
func (tx *Tx) LockDocumentOrPlaceholder(orgID string, kind protocol.Kind, name string) (*Document, error) {
	return first(tx.listDocuments(`org_id = $1 AND kind = $2 AND name = $3`+tx.forUpdate(), orgID, string(kind), name))
}

// Document finds a document by name.
func (tx *Tx) Document(orgID string, kind protocol.Kind, name string) (*Document, error) {
	return first(tx.documents(`org_id = $1 AND kind = $2 AND name = $3`, orgID, string(kind), name))
}

// LockDocument is Document, and keeps others from changing it until the transaction ends.
func (tx *Tx) LockDocument(orgID string, kind protocol.Kind, name string) (*Document, error) {
	return first(tx.documents(`org_id = $1 AND kind = $2 AND name = $3`+tx.forUpdate(), orgID, string(kind), name))
}

// DocumentByID finds a document.
func (tx *Tx) DocumentByID(id string) (*Document, error) { return first(tx.documents(`id = $1`, id)) }

// DocumentsAfter reads a page of documents, by name.
func (tx *Tx) DocumentsAfter(orgID string, kind protocol.Kind, after string, limit int) ([]*Document, error) {
	return tx.listDocuments(`org_id = $1 AND kind = $2 AND name > $3 ORDER BY name LIMIT $4`,
		orgID, string(kind), after, limit)
}

// Documents reads all of an organization's documents of a kind.
func (tx *Tx) Documents(orgID string, kind protocol.Kind) ([]*Document, error) {
	return tx.listDocuments(`org_id = $1 AND kind = $2`, orgID, string(kind))
}

// AllDocuments reads an organization's documents of every kind.
func (tx *Tx) AllDocuments(orgID string) ([]*Document, error) {
	return tx.listDocuments(`org_id = $1 ORDER BY kind, name`, orgID)
}

// DocumentsInSet reads the documents that were applied from a set.
func (tx *Tx) DocumentsInSet(orgID, set string) ([]*Document, error) {
	return tx.listDocuments(`org_id = $1 AND `+inSet+` ORDER BY kind, name`, orgID, set)
}

// DefaultProfiles reads the profiles that every workspace of a class uses.
func (tx *Tx) DefaultProfiles(orgID, class string) ([]*Document, error) {
	return tx.documents(`org_id = $1 AND default_for = $2`, orgID, class)
}

// SaveDocument stores a document.
func (tx *Tx) SaveDocument(d *Document) error {
	var profile workspace.Profile
	if d.Spec.Profile != nil {
		profile = *d.Spec.Profile
	}
	err := tx.save(
		`INSERT INTO documents (id, body, org_id, kind, name, apply_set, default_for) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (id) DO UPDATE SET body = $2, name = $5, apply_set = $6, default_for = $7`,
		d.ID, d, d.OrgID, string(d.Kind), d.Name, d.Set, profile.DefaultFor,
	)
	if err != nil {
		return err
	}
	if profile.Checks == (workspace.CheckLimits{}) {
		return tx.exec(`DELETE FROM gates WHERE profile_id = $1`, d.ID)
	}
	if err := tx.limitChecks(d); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO gates (profile_id, max_concurrent, max_per_minute) VALUES ($1, $2, $3)
		ON CONFLICT (profile_id) DO UPDATE SET max_concurrent = $2, max_per_minute = $3`,
		d.ID, profile.Checks.MaxConcurrent, profile.Checks.MaxPerMinute)
}

// DeleteDocument deletes a document, and the messages that wait for it.
func (tx *Tx) DeleteDocument(id string) error {
	if err := tx.dropMessagesTo(id); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM documents WHERE id = $1`, id)
}

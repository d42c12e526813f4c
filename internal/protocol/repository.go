package protocol

import "furrow/internal/core/repository"

// Repository is a Repository document.
type Repository struct {
	Header
	Spec   repository.Spec    `json:"spec"`
	Status *repository.Status `json:"status,omitempty"`
}

// WebhookPath returns the path at which a Repository takes its host's events.
func WebhookPath(org, name string) string { return "/hooks/repositories/" + org + "/" + name }

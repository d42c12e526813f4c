package repository

import (
	"slices"
	"strings"
)

// ForgeSecrets returns the values in the Repository's Secret with which comments and statuses can be written.
// With apiToken or a GitHub App, what git signs in with is not among them.
func (s Spec) ForgeSecrets(secret map[string]string) []string {
	if s.KnownForge() == "" {
		return nil
	}
	app, isApp := AppIn(secret)
	values := []string{secret["apiToken"], app.PrivateKey}
	if !isApp && strings.TrimSpace(secret["apiToken"]) == "" {
		values = append(values, secret["token"], secret["password"])
	}
	return slices.DeleteFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" })
}

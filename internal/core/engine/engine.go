// Package engine names the program that does a run's work, and the rules for choosing its version.
package engine

// Binary is one of the two engines.
type Binary string

// The engines.
const (
	Tofu      Binary = "tofu"
	Terraform Binary = "terraform"
)

// Choice asks for an engine. Once a worker has resolved the choice, Version is exact.
type Choice struct {
	Binary  Binary `json:"binary,omitempty" enum:"tofu,terraform"`
	Version string `json:"version,omitempty" doc:"An exact version, a constraint, latest, latest:REGEX, min-required or latest-allowed."`
}

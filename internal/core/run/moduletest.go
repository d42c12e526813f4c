package run

import (
	"fmt"
	"path/filepath"
	"slices"

	"furrow/internal/core/fault"
)

// TestOptions are those of `terraform test`.
type TestOptions struct {
	Filters   []string `json:"filters,omitempty"`
	Directory string   `json:"directory,omitempty"`
	Verbose   bool     `json:"verbose,omitempty"`
	// Parallelism is 0 for the engine's default.
	Parallelism int `json:"parallelism,omitempty"`
	// Untyped names the variables that the stock CLI gave. It sends each -var as a string, whatever the declared type.
	Untyped []string `json:"untyped,omitempty"`
}

// MaxParallelism is HCP Terraform's limit.
const MaxParallelism = 256

// Validate returns an error for options that the engine would refuse, or that lead outside the module.
func (o TestOptions) Validate() error {
	switch {
	case o.Directory != "" && !filepath.IsLocal(o.Directory):
		return fault.New(fault.Invalid, "the test directory %q is not inside the module; give a relative path", o.Directory)
	case slices.Contains(o.Filters, ""):
		return fault.New(fault.Invalid, "a filter is empty; give the path of a test file")
	case o.Parallelism < 0 || o.Parallelism > MaxParallelism:
		return fault.New(fault.Invalid, "parallelism must be between 1 and %d", MaxParallelism)
	}
	return nil
}

// TestSummary is the engine's verdict on a module's tests.
type TestSummary struct {
	// Status is pass, fail, error, skip or pending.
	Status  string `json:"status"`
	Passed  int    `json:"passed"`
	Failed  int    `json:"failed"`
	Errored int    `json:"errored"`
	Skipped int    `json:"skipped"`
}

func (s TestSummary) String() string {
	return fmt.Sprintf("%d passed, %d failed, %d errored, %d skipped", s.Passed, s.Failed, s.Errored, s.Skipped)
}

// TestsConcluded reports whether the run ended by its tests' own verdict, good or bad.
func (r *Run) TestsConcluded() bool {
	if r.Test == nil {
		return false
	}
	failed := r.Test.Status == "fail" || r.Test.Status == "error"
	return r.Status == Applied || r.Status == Errored && failed
}

// defaultTestParallelism is what the stock CLI sends when its user has asked for none.
const defaultTestParallelism = 10

// SetsParallelism reports whether the engine must be told how many run blocks to do at once.
func (o TestOptions) SetsParallelism() bool {
	return o.Parallelism != 0 && o.Parallelism != defaultTestParallelism
}

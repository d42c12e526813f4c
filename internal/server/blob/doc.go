// Package blob stores content that is too large for a row: archives, states, plans and what belongs to a run.
package blob

package run

import "slices"

// The limits on the log of one plan, apply or test, in bytes.
const (
	// LogHead is how much of its start is kept, and LogTail how much of its end.
	LogHead = 64 << 20
	LogTail = 4 << 20
	// MaxLogLine is the longest line that is kept.
	MaxLogLine = 16 << 20
	// MaxLog is the most that a server takes. A worker that keeps to the other limits stays below it.
	MaxLog = 128 << 20
)

// Reader is a way for the stock CLI to follow a run that needs logs in text.
type Reader string

// The readers. The remote backend reads nothing but logs. A cloud block whose workspace has
// structured output turned off still draws a saved plan, and prints warnings.
const (
	RemoteBackend Reader = "remote-backend"
	PlainCloud    Reader = "plain-cloud"
)

// LogNotes returns the lines for the top of the plan's log. A cloud block gets the warnings as run events.
func (r *Run) LogNotes() []string {
	notes := slices.Clone(r.Notes)
	if r.Origin != FromCLI || r.Reader == RemoteBackend {
		for _, warning := range r.Warnings {
			notes = append(notes, "Warning: "+warning)
		}
	}
	return notes
}

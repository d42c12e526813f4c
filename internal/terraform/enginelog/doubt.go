package enginelog

import "strings"

// Doubts are the errors after which an engine that ends in good order may still have lost track of a change.
type Doubts struct {
	// ProviderLost says that a provider died, or was given up, in mid-call.
	ProviderLost bool
	// StateUnsaved says that the engine could not write its state.
	StateUnsaved bool
}

func (d *Doubts) note(summary string) {
	begins := func(prefixes ...string) bool {
		for _, prefix := range prefixes {
			if strings.HasPrefix(summary, prefix) {
				return true
			}
		}
		return false
	}
	d.ProviderLost = d.ProviderLost || begins("Plugin did not respond", "Plugin error", "Request cancelled")
	d.StateUnsaved = d.StateUnsaved ||
		begins("Failed to save state", "Failed to persist state", "Failed to serialize state")
}

// Doubts returns the doubts that the log's errors raise.
func (d *Digest) Doubts() Doubts {
	doubts := d.doubts
	if d.open != nil {
		doubts.note(d.open.Summary)
	}
	return doubts
}

// CreatedIDs returns the ID of each object that an apply is known to have created, by address.
func (d *Digest) CreatedIDs() map[string]string {
	ids := map[string]string{}
	for _, r := range d.resources {
		if r.createdID != "" {
			ids[r.address] = r.createdID
		}
	}
	return ids
}

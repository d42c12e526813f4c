package run

import "time"

// Event is one step of a run's timeline.
type Event struct {
	Status Status    `json:"status"`
	At     time.Time `json:"at"`
	By     string    `json:"by,omitempty"`
}

// Times counts how often the run has had the status.
func (r *Run) Times(s Status) int {
	n := 0
	for _, e := range r.Timeline {
		if e.Status == s {
			n++
		}
	}
	return n
}

// Reached reports whether the run has ever had the status.
func (r *Run) Reached(s Status) bool { return r.Times(s) > 0 }

// CreatedAt returns when the run began.
func (r *Run) CreatedAt() time.Time { return r.Timeline[0].At }

// CreatedBy returns who started the run.
func (r *Run) CreatedBy() string { return r.Timeline[0].By }

// Last returns the latest step at which the run had the status. Its time is zero if there was none.
func (r *Run) Last(s Status) (last Event) {
	for _, e := range r.Timeline {
		if e.Status == s {
			last = e
		}
	}
	return last
}

// People lists the names of those who started, decided on or commented on the run.
func (r *Run) People() (names []string) {
	for _, e := range r.Timeline {
		// A phase is begun by a worker, which may have any name.
		if e.By != "" && e.Status != Planning && e.Status != Applying {
			names = append(names, e.By)
		}
	}
	for _, comment := range r.Comments {
		names = append(names, comment.By)
	}
	return names
}

package queue

import "time"

// Affinity is how long a scheduled check waits for the worker that has its providers warm, before any may take it.
const Affinity = 2 * time.Second

// RatePeriod is the time in which CheckLimit.MaxPerMinute counts checks.
const RatePeriod = time.Minute

// CheckLimit is a Profile's caps on scheduled checks, and how much of them is used. A cap of zero is none.
type CheckLimit struct {
	ProfileID                   string
	MaxConcurrent, MaxPerMinute int
	Running, InLastMinute       int
}

// Exhausted returns the IDs of the Profiles that allow no further check.
func Exhausted(limits []CheckLimit) []string {
	var ids []string
	for _, l := range limits {
		if reached(l.Running, l.MaxConcurrent) || reached(l.InLastMinute, l.MaxPerMinute) {
			ids = append(ids, l.ProfileID)
		}
	}
	return ids
}

func reached(used, limit int) bool { return limit > 0 && used >= limit }

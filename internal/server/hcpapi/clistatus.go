package hcpapi

import (
	"net/http"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/server/views"
)

// catchUpTime is how long a run's failure is hidden from a CLI that has not yet begun to follow the apply.
const catchUpTime = time.Minute

// aheadOfCLI reports whether the run has confirmed itself and failed, while the stock CLI may still be at the plan.
func aheadOfCLI(r views.Run) bool {
	failed := r.Status == run.Errored || r.Status == run.Canceled
	return failed && r.Origin == run.FromCLI && r.AutoApply && r.Reached(run.Confirmed) && !r.CLIReadFailure
}

// statusForCLI is the status that makes the stock CLI tell its user what is happening.
func (a api) statusForCLI(r *http.Request, found views.Run) (run.Status, error) {
	// If the CLI sees a failure straight after the plan, it exits without a word of the cause.
	if aheadOfCLI(found) && a.Now().Sub(found.Timeline[len(found.Timeline)-1].At) < catchUpTime {
		return run.Applying, nil
	}
	phase, queued := found.Queued()
	if !queued {
		return found.Status, nil
	}
	// Only for these two statuses does the CLI say how many runs are ahead. Otherwise it waits in silence.
	switch waiting, err := a.Runs.AwaitsWorker(r.Context(), caller(r), found.ID); {
	case !waiting:
		return found.Status, err
	case phase == run.ApplyPhase:
		return run.Confirmed, err
	default:
		return run.Pending, err
	}
}

// catchUp lets the stock CLI see a run's failure from now on. The CLI reads the apply when its log
// has ended, and only then the run, for its exit code.
func (a api) catchUp(r *http.Request, found views.Run) error {
	if client(r).Binary == "" || !aheadOfCLI(found) {
		return nil
	}
	return a.Runs.NoteFailureRead(r.Context(), caller(r), found)
}

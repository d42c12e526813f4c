package worker

import (
	"context"
	"fmt"
	"time"

	"furrow/internal/protocol"
)

// claimAnswer is how a request for a job ended.
type claimAnswer struct {
	job *protocol.Job
	// checks is what the request said.
	checks bool
}

// claimJobs keeps the slots filled. The last free one is never offered to a check. The server holds the
// request for that slot for seconds, in which many replays could run, so another may be made beside it.
func (w *worker) claimJobs() {
	answers := make(chan claimAnswer)
	// open holds the way to withdraw each open request, by whether it takes checks.
	open := map[bool]context.CancelFunc{}
	for w.draining.Err() == nil || len(open) > 0 {
		free := w.free()
		checks := w.Slots == 1 || free > 1
		if withdraw := open[true]; withdraw != nil && !checks {
			withdraw()
		}
		if free > len(open) && open[checks] == nil && w.draining.Err() == nil {
			ctx, withdraw := context.WithCancel(w.draining)
			open[checks] = withdraw
			go func() { answers <- claimAnswer{w.claim(ctx, checks), checks} }()
		}
		// Open requests end by themselves when the worker drains.
		var draining <-chan struct{}
		if len(open) == 0 {
			draining = w.draining.Done()
		}
		select {
		case answer := <-answers:
			open[answer.checks]()
			delete(open, answer.checks)
			if answer.job != nil {
				w.launch(*answer.job, (*job).begin)
			}
		case <-w.freed:
		case <-draining:
		}
	}
}

// claim returns nil if there is no job.
func (w *worker) claim(ctx context.Context, checks bool) (claimed *protocol.Job) {
	asked := time.Now()
	err := w.retry(ctx, "claim a job", claimTimeout, func(ctx context.Context) (err error) {
		claimed, err = w.Client.Claim(ctx, protocol.ClaimRequest{Worker: w.Name, Checks: checks})
		return err
	})
	if refused(err) {
		w.abort(fmt.Errorf("the server refuses this worker: %w", err))
	} else if claimed == nil {
		// A server that is shutting down answers at once.
		sleep(ctx, firstBackoff-time.Since(asked))
	}
	return claimed
}

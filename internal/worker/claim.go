package worker

import (
	"context"
	"fmt"
	"time"

	"furrow/internal/protocol"
)

// claimPause is the least time between requests that get nothing, unless a job ends meanwhile.
const claimPause = 200 * time.Millisecond

// claimJobs keeps the slots filled. The last free slot is never offered to a drift check.
// A claim is never canceled: the server may have assigned a job, which would then wait for its lease to lapse.
func (w *worker) claimJobs() {
	w.jobs.Go(w.reportFullDisk)
	for w.draining.Err() == nil {
		var again <-chan time.Time
		if w.roomForJobs() != nil {
			again = time.After(time.Second)
		} else if free := w.free(); free > 0 {
			again = time.After(claimPause)
			if claimed := w.claim(w.Slots == 1 || free > 1); claimed != nil {
				w.launch(*claimed, (*job).begin)
				continue
			}
		}
		select {
		case <-again:
		case <-w.freed:
		case <-w.draining.Done():
		}
	}
}

// claim returns nil if there is no job.
func (w *worker) claim(checks bool) (claimed *protocol.Job) {
	err := w.retry(w.draining, "claim a job", claimTimeout, func(ctx context.Context) (err error) {
		claimed, err = w.Client.Claim(ctx, protocol.ClaimRequest{
			Worker:  w.Name,
			Version: w.Version,
			Slots:   w.Slots,
			Checks:  checks,
		})
		return err
	})
	if refused(err) {
		w.abort(fmt.Errorf("the server refuses this worker: %w", err))
	}
	return claimed
}

// leave tells the server that this worker has stopped. If the request is lost, the server soon notices the silence.
func (w *worker) leave() {
	ctx, cancel := context.WithTimeout(w.alive, 2*time.Second)
	defer cancel()
	if err := w.Client.Leave(ctx, protocol.Farewell{Worker: w.Name}); err != nil {
		w.Log.Debug("cannot tell the server that this worker has stopped", "error", err)
	}
}

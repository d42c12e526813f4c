package worker

import (
	"context"
	"errors"
	"time"

	"furrow/internal/disk"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
)

// roomForJobs returns an error if a job would only fail here.
// A worker with a full disk fails jobs quickly, and so would take more of them than healthy workers do.
func (w *worker) roomForJobs() error {
	return errors.Join(disk.Require(w.settings.DataDir, disk.MinFree), disk.Require(w.settings.WorkRoot, disk.MinFree))
}

// reportFullDisk tells the server, every second that it lasts, that this worker has no room.
// Claims cannot carry this report: a claim may be waiting in a long poll, and a busy worker sends no claims.
func (w *worker) reportFullDisk() {
	var wasFull bool
	for sleep.For(w.draining, time.Second) {
		err := w.roomForJobs()
		if err != nil {
			w.checkouts.Shed()
			err = w.roomForJobs()
		}
		if err != nil && !wasFull {
			w.Log.Error("the disk is nearly full; taking no jobs until there is room", "error", err, "neededBytes", disk.MinFree)
		}
		wasFull = err != nil
		if !wasFull {
			continue
		}
		ctx, cancel := context.WithTimeout(w.draining, claimTimeout)
		_ = w.Client.ReportFullDisk(ctx, protocol.FullDiskReport{Worker: w.Name}) // If it is lost, the next one follows.
		cancel()
	}
}

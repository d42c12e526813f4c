package worker

import (
	"context"

	"furrow/internal/core/run"
	"furrow/internal/sleep"
	"furrow/internal/worker/runner"
	"furrow/internal/worker/spool"
)

// await returns the job's result once its runner, and its engine, have ended; or nil if ctx ends first.
// exit waits for a runner that is our child, and says how it ended.
func (j *job) await(ctx context.Context, s *spool.Spool, exit func() string) *run.Result {
	crash := exit()
	for {
		result, err := salvage(ctx, s, crash)
		if err != nil && ctx.Err() == nil {
			j.log.Error("cannot wind up a job", "error", err)
		}
		if result != nil || !sleep.For(ctx, maxBackoff) || j.worker.draining.Err() != nil {
			return result
		}
	}
}

func salvage(ctx context.Context, s *spool.Spool, crash string) (*run.Result, error) {
	lock, err := s.Lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return runner.Salvage(ctx, s, crash)
}

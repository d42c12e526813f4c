package worker

import (
	"context"
	"fmt"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/sleep"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 3 * time.Second
	// These bound one request, so that a connection which has silently died is given up.
	claimTimeout    = 45 * time.Second
	callTimeout     = time.Minute
	transferTimeout = 15 * time.Minute
)

// refused reports whether err is the server's own verdict, which repeating the request will not change.
func refused(err error) bool { return fault.CodeOf(err) != "" && !fault.Is(err, fault.RateLimited) }

// unwanted reports whether the server has given the job to someone else, or does not know it.
func unwanted(err error) bool {
	return fault.Is(err, fault.LeaseLost) || fault.Is(err, fault.NotFound)
}

// retry makes a request until it succeeds or is refused, or until ctx ends. A refused token
// says nothing about the job, so it stops the worker and is not returned as a refusal.
func (w *worker) retry(
	ctx context.Context, what string, timeout time.Duration, request func(context.Context) error,
) error {
	backoff := sleep.Backoff{First: firstBackoff, Max: maxBackoff}
	for first := true; ; first = false {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := request(attempt)
		cancel()
		switch {
		case fault.Is(err, fault.Unauthenticated):
			w.abort(fmt.Errorf("the server refuses this worker's token: %w", err))
			return context.Canceled
		case err == nil || refused(err):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case first:
			w.Log.Warn("cannot "+what+"; trying again until the server answers", "error", err)
		}
		backoff.Wait(ctx)
	}
}

package vcs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/pullrequest"
	"furrow/internal/forge"
	"furrow/internal/server/store"
)

const (
	// firstRetry is the least time between a failure and the next try. It lets a write that got no answer arrive,
	// so that the next try finds it.
	firstRetry = 5 * time.Second
	lastRetry  = 5 * time.Minute
)

// troubleOf returns what a failure adds to the earlier trouble. It reports false for a failure of the server itself.
func troubleOf(err error, earlier pullrequest.Trouble, now time.Time) (pullrequest.Trouble, bool) {
	trouble := pullrequest.Trouble{At: now.UTC(), Count: earlier.Count + 1}
	_, ofForge := errors.AsType[*forge.Error](err)
	switch {
	case ofForge:
		trouble.Message = err.Error()
	case errors.Is(err, context.DeadlineExceeded):
		trouble.Message = fmt.Sprintf("the git host has not answered within %s", workTime)
	case fault.CodeOf(err) != "":
		trouble.Message = fault.Message(err)
	default:
		return earlier, false
	}
	return trouble, true
}

// retryAt returns when to try again unasked.
func retryAt(trouble pullrequest.Trouble) time.Time {
	const mostDoublings = 10
	return trouble.At.Add(min(firstRetry<<min(trouble.Count-1, mostDoublings), lastRetry))
}

// obeyRateLimit has every server leave the forge alone for as long as err asks.
func obeyRateLimit(tx *store.Tx, repositoryID string, err error) error {
	until, limited := forge.RetryAt(err)
	if !limited {
		return nil
	}
	if err := tx.PauseForge(repositoryID, until); err != nil {
		return fmt.Errorf("note the rate limit: %w", err)
	}
	return nil
}

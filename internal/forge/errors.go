package forge

import (
	"errors"
	"time"
)

// The kinds of Error, for errors.Is.
var (
	// ErrRateLimited asks for no more requests until RetryAt.
	ErrRateLimited = errors.New("the git host limits the rate of requests")
	// ErrDown means that no usable answer came. The request may have had its effect all the same.
	ErrDown = errors.New("the git host cannot be reached")
	// ErrNotFound is also how hosts answer about a repository that the token may not see.
	ErrNotFound = errors.New("not found at the git host")
	// ErrRefused means that the same request will fail again until someone changes a token, a right or the request.
	ErrRefused = errors.New("the git host refuses the request")
	// ErrCannotTell means that the host's records do not settle the question. Assume the worst.
	ErrCannotTell = errors.New("the git host cannot tell")
)

// An Error is a failed call to a host. Its text holds no credentials, and may be shown to users.
type Error struct {
	// Kind is one of the errors above.
	Kind   error
	Detail string
	// Status is the HTTP status of the host's answer, if it gave one.
	Status int
	// RetryAt is set for ErrRateLimited.
	RetryAt time.Time
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return e.Kind.Error()
	}
	return e.Kind.Error() + ": " + e.Detail
}

func (e *Error) Unwrap() error { return e.Kind }

// RetryAt returns the time until which err asks for no more requests, if it is a rate limit.
func RetryAt(err error) (time.Time, bool) {
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.RetryAt.IsZero() {
		return time.Time{}, false
	}
	return failure.RetryAt, true
}

// Answered reports whether err is an answer of the host with that HTTP status.
func Answered(err error, status int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == status
}

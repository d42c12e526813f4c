// Package fault is the error that may be shown to a user. Every other error is logged, not shown.
package fault

import (
	"errors"
	"fmt"
)

// Code says what kind of refusal an error is. Each HTTP face maps codes to statuses.
type Code string

// The codes.
const (
	Invalid         Code = "invalid"
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	NotFound        Code = "not_found"
	Conflict        Code = "conflict"
	TooLarge        Code = "too_large"
	// RateLimited is the only refusal after which the same request can succeed just by waiting.
	RateLimited Code = "rate_limited"
	// LeaseLost tells a worker that its job now belongs to someone else, or to nobody.
	LeaseLost Code = "lease_lost"
	// Damaged means that something stored cannot be read. It must never be taken for NotFound.
	Damaged Code = "damaged"
)

// Cause says which conflict occurred, where a program needs to know. Most conflicts have no Cause.
type Cause string

// The causes, each of which is a condition of a workspace.
const (
	Locked           Cause = "locked"
	Unlocked         Cause = "unlocked"
	ManagesResources Cause = "manages_resources"
	Restored         Cause = "restored"
)

// Error is a refusal that repeating the same request will not cure.
// Its message gives the cause and the remedy, and holds no secret.
type Error struct {
	Code    Code
	Cause   Cause
	Message string
	// Problems locates the causes, when they lie in documents.
	Problems Problems
}

func (e *Error) Error() string { return e.Message }

// New returns an Error with a formatted message.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NewConflict returns a Conflict with a cause.
func NewConflict(cause Cause, format string, args ...any) error {
	return &Error{Code: Conflict, Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the Error in err's chain, or "" if there is none.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// Message returns the text to show or store for err. If err's chain holds an Error, that is the Error's own message,
// without the steps that internal code has wrapped around it. Otherwise it is all of err's text.
func Message(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Message
	}
	return err.Error()
}

// Is reports whether err's chain holds an Error with the given code.
func Is(err error, code Code) bool { return CodeOf(err) == code }

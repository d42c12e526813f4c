package hcpapi

import (
	"errors"
	"slices"

	"furrow/internal/core/fault"
)

// keepMessage turns a conflict into a 403, unless it has one of the given causes. On some routes go-tfe replaces
// the message of every 409 with one of its own, which is true only of those causes.
func keepMessage(err error, understood ...fault.Cause) error {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok || refusal.Code != fault.Conflict || slices.Contains(understood, refusal.Cause) {
		return err
	}
	return fault.New(fault.Forbidden, "%s", refusal.Message)
}

// deleteRefusal is keepMessage for the delete of a workspace.
func deleteRefusal(err error) error { return keepMessage(err, fault.Locked, fault.ManagesResources) }

// restoreRefusal turns the refusal of a restored workspace into a 403, whose message the stock CLI shows.
// It is for the routes of locks and states, on which the CLI must see every other conflict as a 409.
func restoreRefusal(err error) error {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok || refusal.Cause != fault.Restored {
		return err
	}
	return fault.New(fault.Forbidden, "%s", refusal.Message)
}

package store

import (
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"furrow/internal/core/access"
)

// eventCount orders the events that one server records within a millisecond.
var eventCount atomic.Uint32

// AddEvent appends to the audit log.
func (tx *Tx) AddEvent(e access.Event) error {
	var salt [4]byte
	_, _ = rand.Read(salt[:]) // It never fails.
	e.ID = fmt.Sprintf("ae-%012x%08x%x", e.At.UnixMilli(), eventCount.Add(1), salt)
	return tx.save(
		`INSERT INTO audit_events (id, body, org_id, at, actor, action, target) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		e.ID, e, e.Scope.Org, e.At.UnixMilli(), e.Actor, e.Action, e.Target,
	)
}

// EventFilter selects audit events. A zero field selects all.
type EventFilter struct {
	OrgID, Actor, Target string
	// Action is a whole action, or its noun.
	Action       string
	Since, Until time.Time
	// After is the last ID of the page before.
	After string
}

// Events reads a page of the audit log, newest first.
func (tx *Tx) Events(f EventFilter, limit int) ([]*access.Event, error) {
	where := binding(limit)
	where.equal("org_id", f.OrgID)
	where.equal("actor", f.Actor)
	where.equal("target", f.Target)
	if f.Action != "" {
		prefix := where.arg(f.Action + ".")
		where.require(`substr(action || '.', 1, length(CAST(` + prefix + ` AS TEXT))) = ` + prefix)
	}
	if !f.Since.IsZero() {
		where.require("at >= " + where.arg(f.Since.UnixMilli()))
	}
	if !f.Until.IsZero() {
		where.require("at < " + where.arg(f.Until.UnixMilli()))
	}
	if f.After != "" {
		where.require("id < " + where.arg(f.After))
	}
	query := `SELECT id, body FROM audit_events WHERE ` + where.String() + ` ORDER BY id DESC LIMIT $1`
	return listed(tx, tx.eventPlaceholder, query, where.args...)
}

// HasEventLike reports whether the audit log has, since a time, an event that differs from e only in ID and time.
func (tx *Tx) HasEventLike(e access.Event, since time.Time) (bool, error) {
	// An ID begins with its time, which lets the index bound the search.
	const query = `SELECT id, body FROM audit_events
		WHERE org_id = $1 AND target = $2 AND id >= $3 AND actor = $4 AND action = $5`
	least := fmt.Sprintf("ae-%012x", since.UnixMilli())
	earlier, err := bodies[access.Event](tx, query, e.Scope.Org, e.Target, least, e.Actor, e.Action)
	if err != nil {
		return false, err
	}
	for _, other := range earlier {
		if other.TokenID == e.TokenID && other.Detail == e.Detail && other.Scope == e.Scope {
			return true, nil
		}
	}
	return false, nil
}

package store

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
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
	where, args := "TRUE", []any{limit}
	and := func(given bool, condition string, value any) {
		if given {
			args = append(args, value)
			where += " AND " + strings.ReplaceAll(condition, "?", "$"+strconv.Itoa(len(args)))
		}
	}
	and(f.OrgID != "", `org_id = ?`, f.OrgID)
	and(f.Actor != "", `actor = ?`, f.Actor)
	and(f.Target != "", `target = ?`, f.Target)
	and(f.Action != "", `substr(action || '.', 1, length(CAST(? AS TEXT))) = ?`, f.Action+".")
	and(!f.Since.IsZero(), `at >= ?`, f.Since.UnixMilli())
	and(!f.Until.IsZero(), `at < ?`, f.Until.UnixMilli())
	and(f.After != "", `id < ?`, f.After)
	query := `SELECT id, body FROM audit_events WHERE ` + where + ` ORDER BY id DESC LIMIT $1`
	return listed(tx, tx.eventPlaceholder, query, args...)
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

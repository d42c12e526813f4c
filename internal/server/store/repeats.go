package store

import (
	"fmt"
	"time"

	"furrow/internal/core/access"
)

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

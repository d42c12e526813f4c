package store

import (
	"database/sql"
	"time"

	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
)

// AddSession stores the hash of a session's secret.
func (tx *Tx) AddSession(secret, userID string, expires time.Time) error {
	return tx.exec(`INSERT INTO sessions (id, user_id, expires_at) VALUES ($1, $2, $3)`,
		ident.Hash(secret), userID, expires.UnixMilli())
}

// SessionUser returns the ID of the user whose live session it is.
func (tx *Tx) SessionUser(secret string, now time.Time) (string, error) {
	return first(column[string](tx, `SELECT user_id FROM sessions WHERE id = $1 AND expires_at > $2`,
		ident.Hash(secret), now.UnixMilli()))
}

// EndSession deletes a session, and returns the ID of its user.
func (tx *Tx) EndSession(secret string) (string, error) {
	return first(column[string](tx, `DELETE FROM sessions WHERE id = $1 RETURNING user_id`, ident.Hash(secret)))
}

// EndSessions deletes a user's sessions, and the tickets that could begin one.
func (tx *Tx) EndSessions(userID string) error {
	if err := tx.exec(`DELETE FROM tickets WHERE user_id = $1`, userID); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM sessions WHERE user_id = $1`, userID)
}

// Ticket is what a secret that works once stands for.
type Ticket struct {
	UserID string `json:"userId"`
	// Authorization and TokenLife are an authorization code's. A sign-in link has neither.
	Authorization *signin.Authorization `json:"authorization,omitempty"`
	TokenLife     time.Duration         `json:"tokenLife,omitempty"`
}

// AddTicket stores a ticket under the hash of its secret.
func (tx *Tx) AddTicket(secret string, t Ticket, expires time.Time) error {
	return tx.save(`INSERT INTO tickets (id, body, user_id, expires_at) VALUES ($1, $2, $3, $4)`,
		ident.Hash(secret), t, t.UserID, expires.UnixMilli())
}

// TakeTicket deletes a live ticket and returns it. Of any number of takers, one gets it.
func (tx *Tx) TakeTicket(secret string, now time.Time) (*Ticket, error) {
	return first(bodies[Ticket](tx, `DELETE FROM tickets WHERE id = $1 AND expires_at > $2 RETURNING id, body`,
		ident.Hash(secret), now.UnixMilli()))
}

// Failures is a count against a limit.
type Failures struct {
	Count int
	// Until is when the count starts again.
	Until time.Time
}

// failureKey hides what was typed as a name, which is now and then a password.
func (tx *Tx) failureKey(l signin.Limit) string {
	return tx.store.Fingerprint("sign-in limit", []byte(l.Key))
}

// CountFailure adds one to a count, and returns it.
func (tx *Tx) CountFailure(l signin.Limit, now time.Time) (Failures, error) {
	return first(collect(tx, func(rows *resultRows) (f Failures, err error) {
		var until sql.NullInt64
		err = rows.Scan(&f.Count, &until)
		f.Until = fromMillis(until)
		return f, err
	}, `INSERT INTO signin_failures AS f (id, failures, expires_at) VALUES ($1, 1, $3) ON CONFLICT (id) DO UPDATE SET
		failures = CASE WHEN f.expires_at > $2 THEN f.failures + 1 ELSE 1 END,
		expires_at = CASE WHEN f.expires_at > $2 THEN f.expires_at ELSE $3 END
		RETURNING failures, expires_at`, tx.failureKey(l), now.UnixMilli(), now.Add(signin.FailureWindow).UnixMilli()))
}

// UncountFailure takes one back.
func (tx *Tx) UncountFailure(l signin.Limit) error {
	return tx.exec(`UPDATE signin_failures SET failures = failures - 1 WHERE id = $1 AND failures > 0`, tx.failureKey(l))
}

// ForgetFailures clears a count.
func (tx *Tx) ForgetFailures(l signin.Limit) error {
	return tx.exec(`DELETE FROM signin_failures WHERE id = $1`, tx.failureKey(l))
}

// SweepSignIns deletes the sessions, tickets and counts that have expired.
func (tx *Tx) SweepSignIns(now time.Time) error {
	for _, table := range []string{"signin_failures", "tickets", "sessions"} {
		if err := tx.exec(`DELETE FROM `+table+` WHERE expires_at <= $1`, now.UnixMilli()); err != nil {
			return err
		}
	}
	return nil
}

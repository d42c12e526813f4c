package dispatch

import (
	"time"

	"furrow/internal/server/usecase"
)

// presence tells another party's silence from the server's own absence. A worker cannot renew its lease, nor a CLI
// poll its run, while the server is stopped, suspended or without its database. After such a gap, each of them gets
// its whole time again.
type presence struct {
	// patience is how long the other party may be silent.
	patience time.Duration
	// last is when the database last answered, and since is when it began to do so without a gap.
	last, since time.Time
}

// answered notes that the database has answered. It reports whether the server has now been present for long enough
// to judge a silence.
func (p *presence) answered(now time.Time) bool {
	// The monotonic clock stops while a machine is suspended, so the wall clock is asked too.
	gap := max(now.Sub(p.last), now.Round(0).Sub(p.last))
	// A shorter gap still leaves the other party enough time.
	if gap > usecase.PollEvery+p.patience/3 {
		p.since = now
	}
	p.last = now
	return now.Sub(p.since) >= p.patience
}

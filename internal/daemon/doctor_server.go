//go:build unix

package daemon

import (
	"context"
	"net"
	"net/url"
	"strings"
	"time"

	"furrow/internal/buildinfo"
	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func (f *findings) checkServer(ctx context.Context, client *protocol.Client) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if err := client.Ready(ctx); err != nil {
		f.add(verdictProblem, "server", "%v. Check that it runs, FURROW_URL, and its log.", err)
		return
	}
	f.add(verdictOK, "server", "%s is ready.", client.URL)
	if u, err := url.Parse(client.URL); err == nil && u.Scheme == "http" && u.Hostname() != "localhost" &&
		!net.ParseIP(u.Hostname()).IsLoopback() {
		f.add(verdictWarning, "tls",
			"Tokens and state cross the network in clear. Give the server --tls-cert, or put a TLS proxy before it.")
	}
	asked := time.Now()
	health, err := client.Health(ctx)
	switch {
	case fault.Is(err, fault.Forbidden):
		f.add(verdictOK, "token", "It is valid. With a site admin's, the database, workers and queues are checked too.")
	case err != nil:
		f.add(verdictProblem, "token", "%v", err)
	default:
		f.checkHealth(health, asked, time.Now())
	}
}

// checkHealth judges a server's health report. The server made the report at some moment between asked and answered.
func (f *findings) checkHealth(h protocol.Health, asked, answered time.Time) {
	if own := buildinfo.Version(); h.Version != own {
		f.add(verdictWarning, "version",
			"The server is %s, and this program is %s. Upgrade servers first, then workers and clients.", h.Version, own)
	}
	if skew := max(asked.Sub(h.Time), h.Time.Sub(answered)); skew > 5*time.Second {
		f.add(verdictWarning, "clock",
			"This machine's differs from the server's by %s. Leases need the servers' clocks to agree; run NTP.",
			console.ShortDuration(skew))
	}
	total := 0
	for _, n := range h.Workspaces {
		total += n
	}
	f.add(verdictOK, "database", "%s, with %s, encrypted with key %s.",
		h.Database, console.CountOf(total, "workspace"), h.Keys[0])
	f.checkRotation(h.Keys)
	if !h.RestoredFrom.IsZero() {
		f.add(verdictProblem, "restore",
			"Paused since a backup of %s was restored. Check what was applied later, then run `furrow resume --all`.",
			h.RestoredFrom.Format(time.RFC3339))
	}
	if n := h.Workspaces[string(workspace.Held)]; n > 0 {
		f.add(verdictProblem, "holds", "Resources may exist outside the state of %s: %s. Run `furrow recover NAME`.",
			console.CountOf(n, "workspace"), strings.Join(h.Held, ", "))
	}
	if n := h.Workspaces[string(workspace.Failed)]; n > 0 {
		f.add(verdictWarning, "failures", "%s failed. `furrow list workspaces` says why.", console.CountOf(n, "workspace"))
	}
	if lag := h.Time.Sub(h.OverdueFrom); !h.OverdueFrom.IsZero() && lag > time.Minute {
		f.add(verdictProblem, "reconciling",
			"It is %s behind. Look for errors in the servers' logs, and at the database's load.", console.ShortDuration(lag))
	}
	if h.Undelivered > 0 {
		f.add(verdictWarning, "notifications", "%s ran out of retries. `furrow get notification NAME` says why.",
			console.CountOf(h.Undelivered, "event"))
	}
	for _, p := range h.Pools {
		f.checkPool(console.JoinSet("/", p.Organization, p.Pool.Name), p.Pool, h.Time)
		for _, worker := range p.FullDisks {
			f.add(verdictProblem, "worker "+worker,
				"Its disk is full, so it takes no jobs. Free some room under its --data and --work-root.")
		}
	}
}

func (f *findings) checkRotation(keys []string) {
	if len(keys) > 1 && !f.has("rotation") {
		f.add(verdictWarning, "rotation",
			"The one from key %s to %s is unfinished. If it is not running now, run `furrow key rotate` again.",
			keys[1], keys[0])
	}
}

func (f *findings) checkPool(name string, p protocol.Pool, now time.Time) {
	switch check, waited := "pool "+name, now.Sub(p.QueuedSince); {
	case p.Outdated > 0:
		f.add(verdictProblem, check,
			"It has %s too old to be given jobs. `furrow worker list` names them; restart them on this version.",
			console.CountOf(p.Outdated, "worker"))
	case p.Workers == 0 && p.Queued > 0:
		f.add(verdictProblem, check, "It has %s waiting, and no live worker. Start `furrow worker` with one of its tokens.",
			console.CountOf(p.Queued, "job"))
	case p.Workers == 0:
		f.add(verdictWarning, check, "It has no live worker. Start `furrow worker` with one of its tokens.")
	case p.Queued > 0 && waited > 5*time.Minute:
		f.add(verdictWarning, check, "It has %s waiting, the oldest for %s. Add workers, or raise --workers.",
			console.CountOf(p.Queued, "job"), console.ShortDuration(waited))
	default:
		f.add(verdictOK, check, "%s, with %d of %d slots busy and %s waiting.",
			console.CountOf(p.Workers, "live worker"), p.Busy, p.Slots, console.CountOf(p.Queued, "job"))
	}
}

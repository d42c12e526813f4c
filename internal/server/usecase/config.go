package usecase

import (
	"log/slog"
	"time"

	"furrow/internal/archive"
	"furrow/internal/server/notifier"
)

// Retention says how long each kind of history is kept. Zero is for ever.
type Retention struct {
	// Logs and Plans count from a run's end, States from when a version was replaced,
	// and Archives from the last use of an archive.
	Logs, Plans, States, Archives time.Duration
}

// Interval is how often history is looked through: often enough for the shortest period, and at least daily.
func (r Retention) Interval() time.Duration {
	interval := 24 * time.Hour
	for _, period := range []time.Duration{r.Logs, r.Plans, r.States, r.Archives} {
		if period > 0 {
			interval = min(interval, period/4)
		}
	}
	return interval
}

// Config is what an operator can set.
type Config struct {
	// LeaseTime is how long a worker may be silent before its jobs lapse.
	LeaseTime time.Duration
	// PollInterval is how often each source is asked for a new revision.
	PollInterval time.Duration
	// FullPlanInterval is the longest that a workspace's checks go without a full plan.
	FullPlanInterval time.Duration
	// MaxUpload is the size of the largest state or packed archive, in bytes.
	MaxUpload int64
	Retention Retention
	Notifier  *notifier.Sender
	Log       *slog.Logger
	// Hostnames are what configurations may call the server, in terraform_remote_state.
	Hostnames []string
	// SessionLife is how long a browser stays signed in. The default is signin.DefaultSessionLife.
	SessionLife time.Duration
	// Now is the clock.
	Now func() time.Time
}

// ArchiveLimits returns the limits on an uploaded or fetched archive.
func (env *Env) ArchiveLimits() archive.Limits {
	limits := archive.DefaultLimits
	limits.Packed = env.MaxUpload
	return limits
}

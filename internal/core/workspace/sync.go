package workspace

import (
	"hash/fnv"
	"strconv"
	"time"

	"furrow/internal/core/drift"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/schedule"
)

// Sync says when a workspace is checked for drift, and whether drift is repaired.
type Sync struct {
	Enabled  *bool           `json:"enabled"`
	Period   Duration        `json:"period,omitempty" doc:"Default, without a schedule: 1m"`
	Schedule string          `json:"schedule,omitempty" doc:"A cron expression."`
	Timezone string          `json:"timezone,omitempty" doc:"The schedule's zone. Default: UTC"`
	Policy   Policy          `json:"policy,omitempty" doc:"Exactly apply repairs; every other policy reports. Default: observe"`
	Timeout  Duration        `json:"timeout,omitempty" doc:"The longest that a check's plan, or its replay, may take. Default: 30m"`
	Ignore   []drift.Pattern `json:"ignore,omitempty" doc:"Differences that are not reported and start no repair."`
}

// On reports whether checks are scheduled.
func (s *Sync) On() bool { return s != nil && s.Enabled != nil && *s.Enabled }

// DefaultCheckTimeout leaves room for the refresh of some thousands of resources.
const DefaultCheckTimeout = 30 * time.Minute

// TimeLimit returns how long a check's plan, or its replay, may take.
func (s *Sync) TimeLimit() time.Duration {
	if s == nil {
		return DefaultCheckTimeout
	}
	return s.Timeout.Or(DefaultCheckTimeout)
}

// Repairs reports whether drift is repaired. An alias of apply only reports.
func (s *Sync) Repairs() bool { return s.On() && s.Policy == ApplyOnly }

// Drift returns those of a check's changes that are not ignored.
func (s *Sync) Drift(changes []run.Change) []run.Change {
	if s == nil {
		return changes
	}
	return drift.Filter(changes, s.Ignore)
}

// Cadence is equal for two Syncs that fire at the same times.
func (s *Sync) Cadence() string {
	if !s.On() {
		return ""
	}
	return string(s.Period) + "|" + s.Schedule + "|" + s.Timezone
}

// Next returns the first time after now at which the workspace is due, or zero if there is none.
// Periods fall on a grid that the ID shifts, so workspaces declared together do not fire together.
func (s *Sync) Next(id string, now time.Time) time.Time {
	if !s.On() {
		return time.Time{}
	}
	if s.Schedule != "" {
		cron, err := schedule.Parse(s.Schedule, s.Timezone)
		if err != nil {
			return time.Time{}
		}
		return cron.Next(now).UTC()
	}
	period := s.Period.Or(time.Minute)
	offset := time.Duration(Spread(id) * float64(period)).Truncate(time.Millisecond)
	return now.Add(-offset).Truncate(period).Add(period + offset).UTC()
}

// Spread maps a key evenly onto [0, 1).
func Spread(key string) float64 {
	h := fnv.New64a()
	h.Write([]byte(key))
	// FNV mixes its last bytes poorly into the high bits.
	return float64((h.Sum64()*0x9E3779B97F4A7C15)>>11) / (1 << 53)
}

func (s *Sync) validate() (problems fault.Problems) {
	if s.Enabled == nil {
		problems.Add("sync.enabled is required; write true or false", "enabled")
	}
	problems.Check(s.Period.validate(), "period")
	problems.Check(s.Timeout.validate(), "timeout")
	switch {
	case s.Period != "" && s.Schedule != "":
		problems.Add("give period or schedule, not both", "schedule")
	case s.Schedule == "" && s.Timezone != "":
		problems.Add("timezone goes with schedule; a period has none", "timezone")
	case s.Schedule != "":
		if _, err := schedule.Zone(s.Timezone); err != nil {
			problems.Check(err, "timezone")
		} else {
			_, err := schedule.Parse(s.Schedule, s.Timezone)
			problems.Check(err, "schedule")
		}
	}
	problems.Check(s.Policy.validate(), "policy")
	for i, pattern := range s.Ignore {
		problems.Check(pattern.Validate(), "ignore", strconv.Itoa(i))
	}
	return problems
}

func (s *Sync) allowedBy(general Policy) error {
	if s.Policy.strength() > general.strength() {
		return fault.New(fault.Invalid, "sync policy %s is stronger than policy %s; raise policy or lower sync.policy",
			s.Policy, general)
	}
	return nil
}

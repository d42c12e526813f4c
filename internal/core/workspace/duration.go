package workspace

import (
	"regexp"
	"strconv"
	"time"

	"furrow/internal/core/fault"
)

// Duration is a whole number of seconds, minutes, hours or days, such as 90s or 1d.
type Duration string

const (
	day         = 24 * time.Hour
	maxDuration = 3650 * day
)

var (
	durationPattern = regexp.MustCompile(`^([0-9]+)([smhd])$`)
	durationUnits   = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day}
)

// Or returns the duration, or fallback if it is empty or invalid.
func (d Duration) Or(fallback time.Duration) time.Duration {
	match := durationPattern.FindStringSubmatch(string(d))
	if match == nil {
		return fallback
	}
	unit := durationUnits[match[2]]
	n, err := strconv.ParseInt(match[1], 10, 64)
	if err != nil || n == 0 || n > int64(maxDuration/unit) {
		return fallback
	}
	return time.Duration(n) * unit
}

func (d Duration) validate() error {
	if d != "" && d.Or(0) == 0 {
		return fault.New(fault.Invalid,
			"%q is not a duration; give a whole number above zero and one of s, m, h or d, such as 5m, up to 3650d", d)
	}
	return nil
}

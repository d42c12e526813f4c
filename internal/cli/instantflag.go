package cli

import (
	"time"

	"furrow/internal/console"
	"furrow/internal/core/fault"
)

// instantFlag is a flag that takes a time or a duration. sign says whether a duration counts forward or back from now.
type instantFlag struct {
	value *time.Time
	sign  time.Duration
}

func (instantFlag) String() string { return "" }
func (instantFlag) Type() string   { return "when" }

func (f instantFlag) Set(text string) error {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			*f.value = t
			return nil
		}
	}
	distance, err := console.ParseDuration(text)
	if err != nil || distance <= 0 {
		return fault.New(fault.Invalid, "give a duration such as 12h or 30d, a date such as 2027-01-31, or an RFC 3339 time")
	}
	*f.value = time.Now().Add(f.sign * distance)
	return nil
}

package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/core/fault"
)

// parseDuration reads what time.ParseDuration does, and a whole number of days, as documents have it.
func parseDuration(text string) (time.Duration, error) {
	length, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		length = time.Duration(n) * 24 * time.Hour
	}
	if err != nil {
		return 0, errors.New("give a duration such as 90s, 1h30m or 7d")
	}
	return length, nil
}

// durationFlag is the flag package's duration, with days.
type durationFlag time.Duration

func durationVar(cmd *cobra.Command, value *time.Duration, name string, fallback time.Duration, usage string) {
	*value = fallback
	cmd.Flags().Var((*durationFlag)(value), name, usage)
}

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0" // Help shows no default for this.
	}
	return time.Duration(*d).String()
}

func (d *durationFlag) Set(text string) error {
	length, err := parseDuration(text)
	*d = durationFlag(length)
	return err
}

// instantFlag is a time, given either as such or as a distance from now in the direction of sign.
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
	distance, err := parseDuration(text)
	if err != nil || distance <= 0 {
		return fault.New(fault.Invalid, "give a duration such as 12h or 30d, a date such as 2027-01-31, or an RFC 3339 time")
	}
	*f.value = time.Now().Add(f.sign * distance)
	return nil
}

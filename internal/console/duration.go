package console

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// ParseDuration reads what time.ParseDuration does, and a whole number of days, as documents have it.
func ParseDuration(text string) (time.Duration, error) {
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

// DurationVar adds a flag that takes a duration, which may be in days.
func DurationVar(cmd *cobra.Command, value *time.Duration, name string, fallback time.Duration, usage string) {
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
	length, err := ParseDuration(text)
	*d = durationFlag(length)
	return err
}

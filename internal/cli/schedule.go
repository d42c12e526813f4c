package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/schedule"
)

const maxScheduleCount = 100_000

type scheduleOptions struct {
	zone, from string
	count      int
	utc        bool
}

func scheduleCommand() *cobra.Command {
	var opts scheduleOptions
	cmd := &cobra.Command{
		Use:   "schedule EXPR",
		Short: "Print the next times at which a cron expression fires",
		Example: `  furrow schedule '0 9 * * MON-FRI' --timezone Europe/Madrid
  furrow schedule @daily --from 2026-03-28T00:00:00Z --count 3 --utc`,
		Args: console.Takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return printSchedule(cmd.OutOrStdout(), args[0], opts, time.Now())
		},
	}
	cmd.Flags().StringVar(&opts.zone, "timezone", "UTC", "the schedule's `ZONE`, such as Europe/Madrid")
	cmd.Flags().StringVar(&opts.from, "from", "",
		"start after this RFC 3339 `TIME`, not now; with no offset it is in the schedule's zone")
	cmd.Flags().IntVar(&opts.count, "count", 5, "how many times to print")
	cmd.Flags().BoolVar(&opts.utc, "utc", false, "print in UTC, not in the schedule's zone")
	return cmd
}

func printSchedule(w io.Writer, expr string, opts scheduleOptions, at time.Time) error {
	if opts.count < 1 || opts.count > maxScheduleCount {
		return fault.New(fault.Invalid, "--count must be from 1 to %d", maxScheduleCount)
	}
	zone, err := schedule.Zone(opts.zone)
	if err != nil {
		return err
	}
	cron, err := schedule.Parse(expr, opts.zone)
	if err != nil {
		return err
	}
	if opts.from != "" {
		at, err = parseMoment(opts.from, zone)
		if err != nil {
			return err
		}
	}
	if opts.utc {
		zone = time.UTC
	}
	for range opts.count {
		next := cron.Next(at)
		if next.IsZero() {
			return fault.New(fault.Invalid, "the schedule does not fire after %s", at.In(zone).Format(time.RFC3339))
		}
		at = next
		fmt.Fprintln(w, at.In(zone).Format(time.RFC3339))
	}
	return nil
}

func parseMoment(text string, zone *time.Location) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fault.New(fault.Invalid, "--from %q is not a time; write it as 2026-03-28T09:00:00Z", text)
}

//go:build unix

package daemon

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/server/usecase"
)

func retentionFlags(cmd *cobra.Command, r *usecase.Retention) {
	flags := cmd.Flags()
	flags.Var((*period)(&r.Logs), "retain-logs", "how long the logs of ended runs are kept, such as 90d")
	flags.Var((*period)(&r.Plans), "retain-plans", "how long the plans of ended runs are kept")
	flags.Var((*period)(&r.Archives), "retain-archives", "how long a configuration is kept once nothing needs it")
	flags.Var((*period)(&r.States), "retain-states",
		"how long a replaced state version is kept; the newest ten always are")
}

// period is a flag's value, such as 90d. Zero is for ever.
type period time.Duration

const forever = "forever"

func (p *period) Type() string { return "period" }

func (p *period) String() string {
	if *p == 0 {
		return forever
	}
	return time.Duration(*p).String()
}

func (p *period) Set(text string) error {
	length, err := console.ParseDuration(text)
	if (err != nil || length < time.Second) && text != forever {
		return errors.New("write forever, or a duration of at least 1s, such as 90d")
	}
	*p = period(length)
	return nil
}

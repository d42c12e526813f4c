package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
)

func stateAdoptCommand() *cobra.Command {
	var version string
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "adopt NAME [FILE]",
		Short: "Give a new workspace a state that exists",
		Long: `Give a workspace that manages nothing yet a state file, or with --version the state that a
deleted workspace left behind. It is then planned again. If that plan changes resources, it
waits for approval.

` + waitHelp,
		Example: `  furrow state adopt network terraform.tfstate --wait
  furrow state adopt network --version sv-x7k2m4q6s3t5v7w2`,
		Args: takesName(1, 2),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			if (len(args) == 2) == (version != "") {
				return fault.New(fault.Invalid, "give a state file or --version, and not both")
			}
			var file string
			if len(args) == 2 {
				file = args[1]
			}
			return s.adopt(ctx, args[0], file, version, wait)
		}),
	}
	cmd.Flags().StringVar(&version, "version", "", "the `ID` of a deleted workspace's state version")
	wait.addTo(cmd)
	return cmd
}

func (s *session) adopt(ctx context.Context, name, file, version string, wait waitFlags) error {
	var raw []byte
	if file != "" {
		text, err := console.ReadText(file)
		if err != nil {
			return err
		}
		raw = []byte(text)
	}
	goal, err := s.goalLive(ctx, name, wait)
	if err != nil {
		return err
	}
	adopted, err := s.client.AdoptState(ctx, name, raw, version)
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Code == fault.Invalid && file != "" {
		return fmt.Errorf("%s: %w", file, err)
	}
	if err != nil {
		return err
	}
	s.say("%s now has a state with %s, as %s.", name, console.CountOf(adopted.Resources, "resource"), adopted.ID)
	if file != "" {
		s.say("Furrow keeps it from now on. Remove %s, so that nobody applies from that copy.", file)
	}
	return s.await(ctx, goal, wait)
}

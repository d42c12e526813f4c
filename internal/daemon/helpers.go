//go:build unix

package daemon

import (
	"github.com/spf13/cobra"

	"furrow/internal/opa"
	"furrow/internal/worker/runner"
)

// helperCommands returns the commands that furrow starts as child processes. They are not meant for people.
func helperCommands() []*cobra.Command {
	return []*cobra.Command{runnerCommand(), policiesCommand(), cliConfigCommand()}
}

func policiesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     runner.PolicyCommand,
		Short:   "Evaluate a policy set; a runner starts this",
		Example: "  furrow " + runner.PolicyCommand + " < request.json",
		Hidden:  true,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return opa.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}

func runnerCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "runner SPOOL",
		Short:   "Run one job; a worker starts this",
		Example: "  furrow runner DIR/spool/JOB",
		Hidden:  true,
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return runner.Main(args[0]) },
	}
}

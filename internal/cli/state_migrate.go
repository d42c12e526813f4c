package cli

import (
	"context"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

func stateMigrateCommand() *cobra.Command {
	var req protocol.MigrateRequest
	cmd := &cobra.Command{
		Use:   "migrate NAME",
		Short: "Move a workspace's state to where its profiles or module now say",
		Long: `Copy a workspace's state to where its spec, its profiles or its module's backend block now say,
and follow the copy's log. With --accept, copy nothing: say what is at the new place, and go on with that.
Exits 1 if it fails.`,
		Example: `  furrow state migrate network
  furrow state migrate network --accept --dry-run
  furrow state migrate network --accept`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error { return s.migrate(ctx, args[0], req) }),
	}
	cmd.Flags().BoolVar(&req.Accept, "accept", false,
		"copy nothing, and accept whatever is at the new place, even no state")
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "with --accept, only say what is at the new place")
	cmd.Flags().BoolVar(&req.DespiteRestore, "despite-restore", false, "go on although a restore has paused the workspace")
	return cmd
}

func (s *session) migrate(ctx context.Context, name string, req protocol.MigrateRequest) error {
	answer, err := s.client.Migrate(ctx, name, req)
	if err != nil {
		return err
	}
	if answer.Found != "" {
		s.say("%s", answer.Found)
	}
	if answer.Run != nil {
		if err := s.followMigration(ctx, answer.Run.ID); err != nil {
			return err
		}
	}
	if req.DryRun {
		s.say("Nothing was changed: %s still keeps its state in %s.", name, answer.From)
		return nil
	}
	s.say("%s now keeps its state in %s.", name, answer.To)
	return nil
}

func (s *session) followMigration(ctx context.Context, runID string) error {
	s.say("%s started", runID)
	if err := s.printLog(ctx, runID, run.ApplyPhase, true); err != nil {
		return err
	}
	r, err := s.rereadRun(ctx, runID)
	if err != nil {
		return err
	}
	if r.Status != run.Applied {
		return fault.New(
			fault.Conflict, "%s", console.JoinSet(": ", "the migration, "+r.ID+", is "+string(r.Status), r.Message),
		)
	}
	return nil
}

package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func retryCommand() *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use:     "retry NAME",
		Short:   "Try a failed workspace again now, with a fresh plan",
		Long:    "Try a failed workspace again now, with a fresh plan.\n\n" + waitHelp,
		Example: "  furrow retry network --wait",
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			name := args[0]
			ws, err := s.act(ctx, name, protocol.Retry, "retrying")
			if err != nil {
				return err
			}
			if orZero(ws.Status).Phase == workspace.Deleting {
				return s.await(ctx, goalGone(name), wait)
			}
			return s.await(ctx, goalReady(name), wait)
		}),
	}
	wait.addTo(cmd)
	return cmd
}

func pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "pause NAME",
		Short:   "Stop reconciling a workspace and checking it for drift",
		Example: "  furrow pause network",
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			_, err := s.act(ctx, args[0], protocol.Pause, "paused")
			return err
		}),
	}
}

func (s *session) act(ctx context.Context, name string, action protocol.WorkspaceAction, outcome string) (protocol.Workspace, error) {
	ws, err := s.client.Act(ctx, name, action)
	if err == nil {
		s.say("%s %s", documentRef(protocol.KindWorkspace, name), outcome)
	}
	return ws, err
}

func recoverCommand() *cobra.Command {
	var release bool
	cmd := &cobra.Command{
		Use:   "recover NAME",
		Short: "Show what a held workspace may have changed outside its state",
		Long: `A workspace is held when an apply ended without a result. This lists every planned change
that the saved state does not show. Look for each in the real infrastructure, then lift
the hold with --release.`,
		Example: `  furrow recover network
  furrow recover network --release`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			name := args[0]
			recovery, err := s.client.Recovery(ctx, name)
			if err != nil {
				return err
			}
			s.say("%s has been held since %s, by %s.", name, moment(recovery.Since, time.Now()), recovery.RunID)
			printMessage(s.stdout, recovery.Reason)
			printSuspects(s.stdout, recovery.Suspects)
			if release {
				_, err = s.act(ctx, name, protocol.Release, "released")
				return err
			}
			s.say("\nOnce the engine is surely gone and you have looked for these, run `furrow recover %s --release`.", name)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&release, "release", false, "lift the hold; state that the lost apply sends later is kept, but not made current")
	return cmd
}

func printSuspects(w io.Writer, suspects []protocol.Suspect) {
	var rows [][]string
	for _, suspect := range suspects {
		rows = append(rows, []string{string(suspect.Action), suspect.Address, textIf(suspect.Started, "(started)")})
	}
	if len(rows) == 0 {
		rows = [][]string{{"none"}}
	}
	printSection(w, "Planned changes that the saved state does not show", rows)
}

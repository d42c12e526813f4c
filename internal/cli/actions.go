package cli

import (
	"context"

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

package cli

import (
	"context"
	"errors"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func retryCommand() *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "retry NAME",
		Short: "Try a failed workspace again now, with a fresh plan",
		Long: "Try a failed workspace again now, with a fresh plan. If there is nothing to retry, this says\n" +
			"what to do instead, and exits 2 unless the workspace is Ready or at work.\n\n" + waitHelp,
		Example: "  furrow retry network --wait",
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			name := args[0]
			goal, err := s.goalLive(ctx, name, wait)
			if err != nil {
				return err
			}
			ws, err := s.act(ctx, name, protocol.Retry, "retrying")
			if err != nil {
				return err
			}
			status := orZero(ws.Status)
			if status.Phase == workspace.Deleting {
				goal = goalGone(name)
			}
			atWork := status.Phase == workspace.Reconciling || status.Busy && status.Phase != workspace.Drifted
			if status.NoEffect != "" && !wait.on && status.Phase != workspace.Ready && !atWork {
				return console.ExitAttention
			}
			return s.await(ctx, goal, wait)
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

func (s *session) act(
	ctx context.Context, name string, action protocol.WorkspaceAction, outcome string,
) (protocol.Workspace, error) {
	ws, err := s.client.Act(ctx, name, action)
	if err != nil {
		return ws, err
	}
	if why := orZero(ws.Status).NoEffect; why != "" {
		outcome = "unchanged: " + string(action) + " has no effect. " + why
	}
	s.say("%s %s", documentRef(protocol.KindWorkspace, name), outcome)
	return ws, nil
}

func resumeCommand() *cobra.Command {
	var all, current bool
	cmd := &cobra.Command{
		Use:     "resume NAME | --all",
		Short:   "Reconcile a paused workspace again, or a restored server",
		Example: "  furrow resume network\n  furrow resume --all",
		Args: func(cmd *cobra.Command, args []string) error {
			if all && len(args) > 0 {
				return console.UsageError(cmd, errors.New("give a name or --all, not both"))
			} else if all {
				return nil
			}
			return takesName(1, 1)(cmd, args)
		},
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			action := protocol.Resume
			if current {
				action = protocol.ResumeCurrent
			}
			if !all {
				_, err := s.act(ctx, args[0], action, "resumed")
				return err
			}
			resumed, err := s.client.ResumeAll(ctx, current)
			if err == nil {
				s.say("Resumed %s that a restore had paused.", english.Plural(resumed.Workspaces, "workspace", ""))
			}
			if err == nil && !current && resumed.Workspaces > 0 {
				s.say("In each, the first plan with changes waits for approval. " +
					"If the backup lacks nothing, run `furrow resume --all --nothing-applied-since`.")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false,
		"end the pause that a restore began, in every organization; what a person paused stays paused")
	cmd.Flags().BoolVar(&current, "nothing-applied-since", false,
		"the restored backup lacks nothing, as in a move between databases, so no plan need wait because of it")
	return cmd
}

// cancelCheck stops the drift check of a workspace that has no run under way. It reports whether there was one.
func (s *session) cancelCheck(ctx context.Context, name string) (bool, error) {
	if runIDPattern.MatchString(name) {
		return false, nil
	}
	ws, err := s.workspace(ctx, name)
	if err != nil {
		return false, err
	}
	if r := ws.Status.Run; r != nil && !r.Done || orZero(ws.Status.Sync).Running == nil {
		return false, nil
	}
	_, err = s.act(ctx, name, protocol.CancelCheck, "drift check canceled")
	return true, err
}

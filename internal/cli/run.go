package cli

import (
	"context"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func runCommand() *cobra.Command {
	var wait waitFlags
	var options protocol.RunOptions
	cmd := &cobra.Command{
		Use:   "run NAME",
		Short: "Plan and apply a declared workspace now",
		Long: `Fetch a declared workspace's source, and plan and apply it now, even if nothing has changed.
The workspace's approval and policies apply as to any run. A plan that waits is replaced.

Runs keep the modules and providers of the last apply. --upgrade moves on to the newest that the
code allows. A provider that a committed lock file lists stays at that version: to move it, run
"init -upgrade" with tofu or terraform, and commit the lock file.

` + waitHelp,
		Example: `  furrow run network --wait
  furrow run network --upgrade`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			return s.requestRun(ctx, args[0], options, wait)
		}),
	}
	cmd.Flags().BoolVar(&options.Upgrade, "upgrade", false,
		"move to the newest modules and providers that the code allows")
	wait.addTo(cmd)
	return cmd
}

func (s *session) requestRun(ctx context.Context, name string, options protocol.RunOptions, wait waitFlags) error {
	goal, err := s.goalLive(ctx, name, wait)
	if err != nil {
		return err
	}
	ws, err := s.client.RequestRun(ctx, name, options)
	if err != nil {
		return err
	}
	status := orZero(ws.Status)
	request := orZero(status.Request)
	switch {
	case request.Dropped != "":
		return droppedError(name, request)
	case request.RunID != "":
		s.say("%s started in %s", request.RunID, documentRef(protocol.KindWorkspace, name))
	default:
		s.say("%s is to run. %s", documentRef(protocol.KindWorkspace, name), status.Message)
	}
	if !wait.on {
		return nil
	}
	if err := s.await(ctx, goal, wait); err != nil {
		return err
	}
	return s.judgeRequest(ctx, name, request.ID)
}

// judgeRequest returns the exit status that a request's run calls for. The workspace alone does not tell: it is
// Ready again after an upgrade whose plan has failed.
func (s *session) judgeRequest(ctx context.Context, name, requestID string) error {
	ws, err := s.workspace(ctx, name)
	if err != nil {
		return err
	}
	request := orZero(ws.Status.Request)
	switch {
	case request.ID != requestID:
		s.say("\nAnother run of %s was asked for meanwhile, and took this one's place.", name)
		return console.ExitAttention
	case request.Dropped != "":
		return droppedError(name, request)
	}
	r, err := s.rereadRun(ctx, request.RunID)
	if err != nil {
		return err
	}
	printVersionChanges(s.stdout, r.VersionChanges)
	for _, warning := range r.Warnings {
		s.note("Warning: %s", warning)
	}
	return s.judgeRun(ctx, waitGoal{runID: r.ID})
}

func droppedError(name string, request *workspace.RunRequest) error {
	return fault.New(fault.Conflict, "no run of %s was started. %s", name, request.Dropped)
}

package cli

import (
	"context"
	"io"
	"regexp"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

var runIDPattern = regexp.MustCompile(`^run-[A-Za-z0-9]{16}$`)

// findRun reads a run by its ID, or the current or latest run of the workspace with that name.
func (s *session) findRun(ctx context.Context, name string) (protocol.Run, error) {
	var noSuchRun error
	if runIDPattern.MatchString(name) {
		r, err := s.client.Run(ctx, name)
		if !fault.Is(err, fault.NotFound) {
			return r, err
		}
		// A workspace's name can look like a run's ID, so try the argument as a name too.
		noSuchRun = err
	}
	ws, err := s.workspace(ctx, name)
	switch {
	case noSuchRun != nil && fault.Is(err, fault.NotFound):
		return protocol.Run{}, noSuchRun
	case err != nil:
		return protocol.Run{}, err
	case ws.Status.Run == nil:
		return protocol.Run{}, fault.New(
			fault.NotFound, "%s",
			console.JoinSet(": ", name+" has no run yet. It is "+string(ws.Status.Phase), ws.Status.Message),
		)
	}
	return s.client.Run(ctx, ws.Status.Run.ID)
}

func approveCommand() *cobra.Command {
	var wait waitFlags
	var yes bool
	cmd := &cobra.Command{
		Use:   "approve WORKSPACE|RUN",
		Short: "Approve a waiting plan",
		Long: `Print a waiting plan, and approve exactly that plan. A workspace's plan may have been replaced
since you read it, so given a workspace's name this asks first. With no terminal to ask on, it
needs the run's ID, or --yes.

` + waitHelp,
		Example: `  furrow approve network --wait
  furrow approve run-x7k2m4q6s3t5v7w2`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			return s.approve(ctx, args[0], yes, wait)
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve whatever plan the workspace has now, without asking")
	wait.addTo(cmd)
	return cmd
}

func (s *session) approve(ctx context.Context, name string, yes bool, wait waitFlags) error {
	r, err := s.findRun(ctx, name)
	if err != nil {
		return err
	}
	if r.Overridable {
		return fault.New(fault.Conflict,
			"a mandatory policy refused the plan of %s; it needs `furrow override %[1]s` before it can be approved", r.ID)
	}
	// Refuse before prompting. Otherwise a plan that ends during the prompt could be approved without anyone seeing it.
	if !r.Confirmable {
		return fault.New(fault.Conflict, "no plan waits for approval: %s of %s is %s", r.ID, r.Workspace, r.Status)
	}
	printPlan(s.stdout, r)
	printGates(s.stdout, r)
	if name != r.ID && !yes {
		if _, ok := console.TerminalOf(s.stdin); !ok {
			return fault.New(fault.Invalid,
				"nothing was approved, since there is no terminal to ask on; "+
					"to apply the plan above, run `furrow approve %s`, or add --yes",
				r.ID)
		}
		if err := s.confirm(ctx, "Apply this plan?"); err != nil {
			return err
		}
	}
	goal, err := s.goalApplied(ctx, r, wait)
	if err != nil {
		return err
	}
	if _, err := s.client.ActOnRun(ctx, r.ID, protocol.Approve); err != nil {
		return err
	}
	s.say("%s approved", r.ID)
	return s.await(ctx, goal, wait)
}

// printGates says why a plan waits regardless of the workspace's approval setting, and what to do instead of approving.
func printGates(w io.Writer, r protocol.Run) {
	for _, g := range r.Gates {
		printMessage(w, g.Reason+": "+g.Message+" "+g.Remedy)
	}
}

func discardCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "discard WORKSPACE|RUN",
		Short:   "Drop a waiting plan without applying it",
		Example: "  furrow discard network",
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			return s.endRun(ctx, args[0], protocol.Discard)
		}),
	}
}

func cancelCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "cancel WORKSPACE|RUN|PREVIEW",
		Short: "Interrupt a run, or stop a preview",
		Long: `Interrupt a run, as Ctrl-C would: the engine finishes what it has begun and saves its state.
After that, --force kills the engine, which may leave resources outside state.
In a workspace with no run under way, this stops its drift check.`,
		Example: `  furrow cancel network
  furrow cancel network --force`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			if found, err := s.cancelPreview(ctx, args[0], force); found || err != nil {
				return err
			}
			if found, err := s.cancelCheck(ctx, args[0]); found || err != nil {
				return err
			}
			if force {
				return s.endRun(ctx, args[0], protocol.ForceCancel)
			}
			return s.endRun(ctx, args[0], protocol.Cancel)
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "kill an engine that has already been interrupted")
	return cmd
}

func (s *session) endRun(ctx context.Context, name string, action protocol.RunAction) error {
	r, err := s.findRun(ctx, name)
	if err != nil {
		return err
	}
	r, err = s.client.ActOnRun(ctx, r.ID, action)
	if err != nil {
		return err
	}
	if r.Done {
		s.say("%s %s", r.ID, r.Status)
	} else {
		s.say("%[1]s is being canceled; follow it with `furrow logs %[1]s -f`", r.ID)
	}
	return nil
}

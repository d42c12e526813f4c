package cli

import (
	"context"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func syncCommand() *cobra.Command {
	var format console.Format
	var full, repair bool
	cmd := &cobra.Command{
		Use:   "sync NAME",
		Short: "Check a workspace for drift now",
		Long: `Check a workspace for drift now, and wait for the verdict. Drift is repaired only with --repair,
or if the workspace's sync policy is apply. Exits 0 if it is clean, 2 if it has drifted or one of
its check blocks fails, and 1 if it could not be checked.`,
		Example: `  furrow sync network
  furrow sync network --full -o json`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			name := args[0]
			start := s.client.StartSync
			if repair {
				start = s.client.StartRepair
			}
			result, err := start(ctx, name, full)
			ticket, told := result.Ticket, ""
			for err == nil && !result.Done {
				if result.Waiting != "" && result.Waiting != told {
					s.note("The check waits for a worker. %s", result.Waiting)
				}
				told = result.Waiting
				result, err = persist(ctx, s.lost, func(ctx context.Context) (protocol.SyncResult, error) {
					return s.client.AwaitSync(ctx, name, ticket)
				})
			}
			if err != nil {
				return err
			}
			return s.reportSync(name, result, format)
		}),
	}
	cmd.Flags().BoolVar(&full, "full", false, "make a full plan, even if a replay would do")
	cmd.Flags().BoolVar(&repair, "repair", false, "repair what it finds, once, whatever the sync policy says")
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON)
	return cmd
}

func (s *session) reportSync(name string, result protocol.SyncResult, format console.Format) error {
	err := console.Render(s.stdout, format, result, func() {
		if result.Drifted {
			s.say("%s has drifted (checked by %s). The plan that would undo it:", name, checkMethod(result.Method, result.Why))
			printChanges(s.stdout, result.Changes)
			s.reportRepair(name, result.Repair)
		} else if len(result.Assertions) > 0 {
			s.say("%s matches its code, but is not healthy (checked by %s).", name, checkMethod(result.Method, result.Why))
		} else if result.Error == "" {
			s.say("%s is clean (checked by %s).", name, checkMethod(result.Method, result.Why))
		}
		for _, a := range result.Assertions {
			s.say("%s fails: %s", a.Address, a.Message)
		}
		for _, address := range result.Passing {
			s.say("%s passes again.", address)
		}
	})
	switch {
	case err != nil:
		return err
	case result.Error != "" && result.RunID == "":
		return fault.New(fault.Conflict, "the check of %s failed: %s\nSee `furrow get workspace %[1]s`.", name, result.Error)
	case result.Error != "":
		return fault.New(fault.Conflict, "the check of %s failed: %s\n`furrow logs %s` shows its log.",
			name, result.Error, result.RunID)
	case result.Drifted || len(result.Assertions) > 0:
		return console.ExitAttention
	}
	return nil
}

func (s *session) reportRepair(name string, repair *protocol.Run) {
	switch {
	case repair == nil:
		s.say("It was not repaired; `furrow sync %[1]s --repair` repairs it once, "+
			"and `furrow get workspace %[1]s` shows its policy.", name)
	case repair.Status == run.Applied:
		s.say("Repaired by %s.", repair.ID)
	case repair.Done:
		s.say("The repair, %s, ended as %s. %s", repair.ID, repair.Status, repair.Message)
	case len(repair.Gates) > 0:
		s.say("The repair, %s, waits for approval.", repair.ID)
		printGates(s.stdout, *repair)
		s.say("To apply it all the same, run `furrow approve %[1]s`; to drop it, `furrow discard %[1]s`.", repair.ID)
	default:
		s.say("The repair, %s, is waiting; `furrow get workspace %s` says for what.", repair.ID, name)
	}
}

// checkMethod says how a check was made and, for a full plan, why.
func checkMethod(method workspace.Method, why *run.Miss) string {
	if why == nil {
		return string(method)
	}
	return string(method) + ": " + console.JoinSet(", ", string(why.Reason), why.Detail)
}

package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/protocol"
)

func recoverCommand() *cobra.Command {
	var release, imports bool
	var format console.Format
	cmd := &cobra.Command{
		Use:   "recover NAME",
		Short: "Show what a held workspace may have changed outside its state",
		Long: `A workspace is held when an apply ended without a result. This lists every planned change
that the saved state does not show, with an import block for each new object whose ID is
known. Add those to the root module, look for the rest in the real infrastructure, and
then lift the hold with --release.

If a later state of that apply survives, this names it, with the commands that take it.`,
		Example: `  furrow recover network
  furrow recover network --imports > network/imports.tf
  furrow recover network --release`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			name := args[0]
			recovery, err := s.client.Recovery(ctx, name)
			if err != nil {
				return err
			}
			if imports {
				return s.printImports(name, recovery)
			}
			if err := console.Render(s.stdout, format, recovery, func() {
				s.printRecovery(name, recovery, release)
			}); err != nil || !release {
				return err
			}
			_, err = s.act(ctx, name, protocol.Release, "released")
			return err
		}),
	}
	cmd.Flags().BoolVar(&release, "release", false,
		"lift the hold; state that the lost apply sends later is kept, but not made current")
	cmd.Flags().BoolVar(&imports, "imports", false, "print only the import blocks, as a file for the root module")
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	cmd.MarkFlagsMutuallyExclusive("release", "imports", "output")
	return cmd
}

func (s *session) printImports(name string, recovery protocol.Recovery) error {
	left := 0
	for _, suspect := range recovery.Suspects {
		if suspect.Import == "" {
			left++
		}
	}
	if left > 0 {
		s.note("No block covers %s; see `furrow recover %s`.", console.CountOf(left, "other planned change"), name)
	}
	_, err := io.WriteString(s.stdout, recovery.Imports)
	if err != nil {
		return fmt.Errorf("print the import blocks: %w", err)
	}
	return nil
}

func (s *session) printRecovery(name string, recovery protocol.Recovery, releasing bool) {
	s.say("%s has been held since %s, by %s.", name, console.Moment(recovery.Since, time.Now()), recovery.RunID)
	printMessage(s.stdout, recovery.Reason)
	var rows [][]string
	for _, suspect := range recovery.Suspects {
		note := console.TextIf(suspect.Started, "(started)")
		if suspect.ID != "" {
			note = "(created as " + suspect.ID + ")"
		}
		rows = append(rows, []string{string(suspect.Action), suspect.Address, note})
	}
	if len(rows) == 0 {
		rows = [][]string{{"none"}}
	}
	console.PrintSection(s.stdout, "Planned changes that the saved state does not show", rows)
	if recovery.Imports != "" {
		s.say("\nThese blocks adopt what was created; --imports prints them alone. A few resource types import\n"+
			"by something other than their ID, so check each provider's manual.\n\n%s", recovery.Imports)
	}
	if !releasing {
		s.say("\nOnce the engine is surely gone and you have looked for these, run `furrow recover %s --release`.", name)
	}
}

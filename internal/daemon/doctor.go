//go:build unix

package daemon

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"furrow/internal/cli"
	"furrow/internal/console"
	"furrow/internal/server"
)

// verdict is the result of one of the doctor's checks.
type verdict string

const (
	verdictOK      verdict = "ok"
	verdictWarning verdict = "warning"
	verdictProblem verdict = "problem"
)

// finding says what was found and, unless all is well, what to do.
type finding struct {
	Check   string  `json:"check"`
	Verdict verdict `json:"verdict"`
	Message string  `json:"message"`
}

type findings []finding

func (f *findings) add(v verdict, check, format string, args ...any) {
	*f = append(*f, finding{Check: check, Verdict: v, Message: fmt.Sprintf(format, args...)})
}

func doctorCommand() *cobra.Command {
	var storage server.Storage
	var deep bool
	var mend mending
	var format console.Format
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a server, its data and this machine, and say what to do",
		Long: `Check the server at FURROW_URL, and whether this machine could run its jobs. With --data or
--database, check a server's or a worker's files too, whether or not it runs. It makes a trial
write to the disk and to the database, and changes nothing else.

--deep reads everything stored, through the server or else in the database that is named, and says
how to mend each thing that is damaged. Most are mended by --mend, which works in the same two ways.

The exit status is 1 if there is a problem, and 0 if there are at most warnings.`,
		Example: `  furrow doctor
  furrow doctor --data /var/lib/furrow --deep -o json`,
		Args: console.Takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if mend.record != "" || mend.from != "" {
				return mend.run(cmd, storage, format)
			}
			found := diagnose(cmd.Context(), storage, deep)
			err := console.Render(cmd.OutOrStdout(), format, found, func() {
				console.PrintTable(cmd.OutOrStdout(), "CHECK\tVERDICT\tMESSAGE", found, func(f finding) []string {
					return []string{f.Check, string(f.Verdict), console.OneLine(f.Message)}
				})
			})
			if err == nil && slices.ContainsFunc(found, func(f finding) bool { return f.Verdict == verdictProblem }) {
				return console.ExitFailed
			}
			return err
		},
	}
	storageFlags(cmd, &storage, "")
	cmd.Flags().BoolVar(&deep, "deep", false, "also read and verify everything stored, to find damage")
	cmd.Flags().StringVar(&mend.record, "mend", "", "mend the damaged `RECORD`, as --deep advises, and check nothing")
	cmd.Flags().StringVar(&mend.from, "from", "", "with --mend, a `FILE` that holds a good copy of a damaged state")
	cmd.MarkFlagsMutuallyExclusive("deep", "mend")
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	return cmd
}

func diagnose(ctx context.Context, storage server.Storage, deep bool) (found findings) {
	local := storage != (server.Storage{})
	if client, err := cli.NewClient(); err == nil {
		found.checkServer(ctx, client)
		if deep && !local {
			found.checkValues(ctx, client)
		}
	} else if !local {
		found.add(verdictProblem, "server", "%v", err)
	}
	if local {
		found.checkData(ctx, storage, deep)
	}
	found.checkMachine(ctx, storage.DataDir)
	return found
}

func (f *findings) has(check string) bool {
	return slices.ContainsFunc(*f, func(found finding) bool { return found.Check == check })
}

package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/terraform/enginelog"
)

func logsCommand() *cobra.Command {
	var follow bool
	var phase run.Phase
	cmd := &cobra.Command{
		Use:   "logs WORKSPACE|RUN",
		Short: "Print the log of a run, or of a workspace's current or latest run",
		Long: `Print the log of a run, or of a workspace's current or latest run: the plan, then the apply.
--follow ends with the run, or when its plan waits for approval or an override. It exits 0 if
the run ended well, 1 if it failed, was canceled or was discarded, and 2 if it waits.`,
		Example: `  furrow logs network -f
  furrow logs run-x7k2m4q6s3t5v7w2 --phase apply`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			r, err := s.findRun(ctx, args[0])
			if err != nil {
				return err
			}
			if r.WaitsFor != "" {
				s.note("%s is queued. %s", r.ID, r.WaitsFor)
			}
			if phase == "" {
				err = s.printLogs(ctx, r.ID, follow)
			} else {
				err = s.printLog(ctx, r.ID, phase, follow)
			}
			if err != nil || !follow {
				return err
			}
			return s.exitOfPhase(ctx, r.ID, phase)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing as the log grows")
	cmd.Flags().Var(console.OneOf(&phase, []run.Phase{run.PlanPhase, run.ApplyPhase}), "phase", "only this phase")
	return cmd
}

func (s *session) printLogs(ctx context.Context, id string, follow bool) error {
	if err := s.printLog(ctx, id, run.PlanPhase, follow); err != nil {
		return err
	}
	r, err := s.rereadRun(ctx, id)
	if err == nil && !r.Confirmable && !r.Overridable {
		if err = s.printLog(ctx, id, run.ApplyPhase, follow); err == nil {
			r, err = s.rereadRun(ctx, id)
		}
	}
	if err != nil {
		return err
	}
	// The results of the other stages are in the logs already. This stage begins only after the logs have ended.
	printStages(s.stdout, slices.DeleteFunc(r.Stages, func(at run.Stage) bool { return at.Name != run.PostApply }))
	// A run can end before its engine starts, and then the log alone would not say why.
	switch {
	case r.Overridable:
		// The log has already said that the run waits for approval.
	case r.Confirmable:
		s.note("%[1]s waits for `furrow approve %[1]s` or `furrow discard %[1]s`.", id)
	case !r.Done || r.Message != "":
		s.note("%s", console.JoinSet(": ", id+" is "+string(r.Status), r.Message))
	}
	return nil
}

// exitOfPhase returns the exit status that a phase of a run calls for, or the whole run if phase is empty.
func (s *session) exitOfPhase(ctx context.Context, id string, phase run.Phase) error {
	r, err := s.rereadRun(ctx, id)
	if err != nil {
		return err
	}
	planned := slices.ContainsFunc(r.Timeline, func(e run.Event) bool {
		return e.Status == run.Planned || e.Status == run.PlannedAndSaved || e.Status == run.Confirmed
	})
	if phase == run.PlanPhase && planned {
		return nil
	}
	return exitOfRun(r)
}

func (s *session) rereadRun(ctx context.Context, id string) (protocol.Run, error) {
	return persist(ctx, s.lost, func(ctx context.Context) (protocol.Run, error) { return s.client.Run(ctx, id) })
}

// printLog prints what a phase has logged so far, or with follow, until the phase is over.
func (s *session) printLog(ctx context.Context, id string, phase run.Phase, follow bool) error {
	lines := logPrinter{w: s.stdout}
	for offset := int64(0); ; {
		part, err := persist(ctx, s.lost, func(ctx context.Context) (protocol.Log, error) {
			return s.client.Log(ctx, id, phase, offset, follow)
		})
		if err != nil {
			return err
		}
		offset += int64(len(part.Data))
		lines.add(part.Data)
		if part.Done || !follow && len(part.Data) == 0 {
			lines.flush()
			return nil
		}
	}
}

// logPrinter turns the parts of a log, which may end anywhere, into lines of text.
type logPrinter struct {
	w       io.Writer
	partial []byte
}

func (p *logPrinter) add(data []byte) {
	for piece := range bytes.Lines(data) {
		p.partial = append(p.partial, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			p.flush()
		}
	}
}

func (p *logPrinter) flush() {
	if len(p.partial) == 0 {
		return
	}
	fmt.Fprint(p.w, console.Printable(enginelog.Text(p.partial)))
	p.partial = p.partial[:0]
}

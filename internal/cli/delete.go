package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

type deleteOptions struct {
	wait           waitFlags
	yes, orphan    bool
	despiteRestore bool
	despiteUse     bool
	dryRun, cancel bool
}

func deleteCommand() *cobra.Command {
	var opts deleteOptions
	cmd := &cobra.Command{
		Use:   "delete KIND NAME",
		Short: "Delete a document, and destroy what it manages",
		Long: `Delete a document. A workspace's resources are destroyed first, and so are those of a
stack's workspaces. On a terminal, it asks before it starts. Under approval: manual, the
destroy's plan then waits for ` + "`furrow approve`" + `. A resource with prevent_destroy refuses the
delete, even if that setting has not been applied yet.

A delete that has to wait stays armed until --cancel calls it off.

A Secret cannot be read back, so one that is in use is deleted only with --despite-use.

--dry-run shows the destroy's plan, and changes nothing. It exits 1 if the delete would be
refused or its plan fails, 2 if it would be blocked, as by a dependent, and otherwise 0.

--wait exits 0 once all is gone, 1 if a destroy has failed, and 2 if it is blocked,
needs approval, or --timeout has passed.

` + kindHelp,
		Example: `  furrow delete workspace network --dry-run
  furrow delete workspace network --wait
  furrow delete workspace network --cancel
  furrow delete stack/shop --orphan --yes`,
		Args: console.Takes(1, 2),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			kind, name, err := parseTarget(args)
			if err != nil {
				return err
			}
			return s.delete(ctx, kind, name, opts)
		}),
	}
	opts.wait.addTo(cmd)
	cmd.Flags().BoolVarP(&opts.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&opts.orphan, "orphan", false, "forget the workspaces, and leave their resources as they are")
	cmd.Flags().BoolVar(&opts.despiteRestore, "despite-restore", false,
		"with --orphan, go on although a restore has paused the workspace")
	cmd.Flags().BoolVar(&opts.despiteUse, "despite-use", false, "delete a Secret although it is in use")
	cmd.Flags().BoolVar(&opts.dryRun, "dry-run", false, "show the plan of the destroy, and change nothing")
	cmd.Flags().BoolVar(&opts.cancel, "cancel", false, "call off a delete whose destroy is not running")
	return cmd
}

func (s *session) delete(ctx context.Context, kind protocol.Kind, name string, opts deleteOptions) error {
	switch {
	case kind == kindRun:
		return fault.New(fault.Invalid, "runs are kept as history; to end one, use `furrow discard` or `furrow cancel`")
	case kind == kindPreview:
		return fault.New(fault.Invalid, "a preview is deleted when it is old; to stop one, use `furrow cancel %s`", name)
	case opts.despiteRestore && !opts.orphan:
		return fault.New(fault.Invalid, "--despite-restore goes with --orphan; to destroy, first run `furrow resume`")
	case opts.despiteUse && kind != protocol.KindSecret:
		return fault.New(fault.Invalid, "--despite-use is for Secrets; remove it")
	case opts.orphan && kind != protocol.KindWorkspace && kind != protocol.KindStack:
		return fault.New(fault.Invalid, "a %s manages no resources; remove --orphan", kind)
	case opts.cancel && (opts.dryRun || opts.orphan || opts.wait.on):
		return fault.New(fault.Invalid, "--cancel calls a delete off at once; remove --dry-run, --orphan and --wait")
	case opts.dryRun && opts.orphan:
		return fault.New(fault.Invalid,
			"--orphan destroys nothing, so there is no plan to show; remove --dry-run or --orphan")
	case (opts.cancel || opts.dryRun) && kind != protocol.KindWorkspace && kind != protocol.KindStack:
		return fault.New(fault.Invalid,
			"a %s manages no resources, and is deleted at once; --dry-run and --cancel are for workspaces and stacks", kind)
	case opts.cancel:
		return s.cancelDelete(ctx, kind, name)
	}
	names, err := s.workspacesOf(ctx, kind, name)
	if err != nil {
		return err
	}
	if opts.dryRun {
		return s.planDeleteWithin(ctx, kind, name, names, opts.wait.timeout)
	}
	if _, ok := console.TerminalOf(s.stdin); ok && !opts.yes {
		if err := s.confirm(ctx, deleteQuestion(kind, name, names, opts.orphan)); err != nil {
			return err
		}
	}
	req := protocol.DeleteRequest{Orphan: opts.orphan, DespiteRestore: opts.despiteRestore, DespiteUse: opts.despiteUse}
	answer, err := s.client.Delete(ctx, kind, name, req)
	if err != nil {
		return err
	}
	s.warn(answer.Warnings)
	if !answer.Gone {
		s.say("%s deleting", documentRef(kind, name))
		if err := s.await(ctx, goalGone(names...), opts.wait); err != nil || !opts.wait.on {
			return err
		}
	}
	s.say("%s deleted", documentRef(kind, name))
	return nil
}

func (s *session) cancelDelete(ctx context.Context, kind protocol.Kind, name string) error {
	answer, err := s.client.CancelDelete(ctx, kind, name)
	if err != nil {
		return err
	}
	s.warn(answer.Warnings)
	if len(answer.Destroying) > 0 {
		s.say("%s delete called off, except for %s", documentRef(kind, name), strings.Join(answer.Destroying, ", "))
		return console.ExitAttention
	}
	s.say("%s delete called off", documentRef(kind, name))
	return nil
}

// workspacesOf returns the workspaces that go when a document is deleted.
func (s *session) workspacesOf(ctx context.Context, kind protocol.Kind, name string) (names []string, err error) {
	if kind == protocol.KindStack {
		stack, err := protocol.Get[protocol.Stack](ctx, s.client, kind, name)
		for _, member := range orZero(stack.Status).Workspaces {
			names = append(names, member.Name)
		}
		return names, err
	}
	if kind == protocol.KindWorkspace {
		names = []string{name}
	}
	// Check that the document exists, so that the user is not asked to confirm a delete that would fail.
	_, err = protocol.Get[protocol.Header](ctx, s.client, kind, name)
	return names, err
}

func deleteQuestion(kind protocol.Kind, name string, workspaces []string, orphan bool) string {
	ref := documentRef(kind, name)
	switch {
	case len(workspaces) == 0:
		return fmt.Sprintf("Delete %s?", ref)
	case orphan:
		return fmt.Sprintf("Delete %s, and leave the resources of %s unmanaged?", ref, strings.Join(workspaces, ", "))
	}
	return fmt.Sprintf("Delete %s, and destroy every resource of %s?", ref, strings.Join(workspaces, ", "))
}

// confirm returns an error unless the user answers yes.
func (s *session) confirm(ctx context.Context, question string) error {
	fmt.Fprintf(s.stderr, "%s [y/N] ", console.OneLine(question))
	answer, err := interruptible(ctx, func() (string, error) { return bufio.NewReader(s.stdin).ReadString('\n') })
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		s.note("Nothing was changed.")
		return console.ExitFailed
	}
	return nil
}

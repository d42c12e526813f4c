package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

type deleteOptions struct {
	wait           waitFlags
	yes, orphan    bool
	despiteRestore bool
}

func deleteCommand() *cobra.Command {
	var opts deleteOptions
	cmd := &cobra.Command{
		Use:   "delete KIND NAME",
		Short: "Delete a document, and destroy what it manages",
		Long: `Delete a document. A workspace's resources are destroyed first, and so are those of a
stack's workspaces. On a terminal, it asks before it starts.

--wait exits 0 once all is gone, 1 if a destroy has failed, and 2 if it is blocked,
needs approval, or --timeout has passed.

` + kindHelp,
		Example: `  furrow delete workspace network --wait
  furrow delete stack/shop --orphan --yes`,
		Args: takes(1, 2),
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
	cmd.Flags().BoolVar(&opts.despiteRestore, "despite-restore", false, "with --orphan, go on although a restore has paused the workspace")
	return cmd
}

func (s *session) delete(ctx context.Context, kind protocol.Kind, name string, opts deleteOptions) error {
	switch {
	case kind == kindRun:
		return fault.New(fault.Invalid, "runs are kept as history; to end one, use `furrow discard` or `furrow cancel`")
	case opts.despiteRestore && !opts.orphan:
		return fault.New(fault.Invalid, "--despite-restore goes with --orphan; to destroy, first run `furrow resume`")
	case opts.orphan && kind != protocol.KindWorkspace && kind != protocol.KindStack:
		return fault.New(fault.Invalid, "a %s manages no resources; remove --orphan", kind)
	}
	names, err := s.workspacesOf(ctx, kind, name)
	if err != nil {
		return err
	}
	if _, ok := terminalOf(s.stdin); ok && !opts.yes {
		if err := s.confirm(ctx, deleteQuestion(kind, name, names, opts.orphan)); err != nil {
			return err
		}
	}
	answer, err := s.client.Delete(ctx, kind, name, protocol.DeleteRequest{Orphan: opts.orphan, DespiteRestore: opts.despiteRestore})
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
	// Nobody should be asked about a document that does not exist.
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
	fmt.Fprintf(s.stderr, "%s [y/N] ", oneLine(question))
	answer, err := interruptible(ctx, func() (string, error) { return bufio.NewReader(s.stdin).ReadString('\n') })
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		s.note("Nothing was changed.")
		return exitFailed
	}
	return nil
}

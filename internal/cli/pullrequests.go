package cli

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/pullrequest"
	"furrow/internal/protocol"
)

func allowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "allow REPOSITORY NUMBER COMMIT",
		Short: "Let one commit of a pull request from a fork be planned",
		Long: "A pull request from a fork, or from someone who cannot push, runs nothing until its newest commit is " +
			"allowed.\nA plan runs that commit's code with real credentials, so read it first. " +
			"A later push must be allowed again.",
		Example: "  furrow allow infra 42 9d2e77c01a35f0b1c6d84e2a7b3f5c9e0d1a4b68",
		Args:    takesName(3, 3),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			number, err := strconv.Atoi(strings.TrimLeft(args[1], "#!"))
			if err != nil || number < 1 {
				return fault.New(fault.Invalid, "%q is not the number of a pull request; give one such as 42", args[1])
			}
			pull, err := s.client.AllowPullRequest(ctx, args[0], number, protocol.AllowRequest{Commit: args[2]})
			if err != nil {
				return err
			}
			s.say("Commit %s of pull request %d is allowed, and will be planned.", pull.Head, pull.Number)
			return nil
		}),
	}
}

func printPullRequests(w io.Writer, pulls []pullrequest.Summary) {
	var rows [][]string
	for _, p := range pulls {
		rows = append(rows, []string{
			"#" + strconv.Itoa(p.Number), string(p.Phase), p.Head, console.Clip(p.Author, console.MaxCell),
			console.Clip(p.Title, console.MaxCell), console.OneLine(p.Error),
		})
	}
	console.PrintSection(w, "Pull requests", rows)
}

package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// nobody is the value of --with that ends all sharing.
const nobody workspace.Audience = "nobody"

func stateShareCommand() *cobra.Command {
	var req protocol.ShareRequest
	var with workspace.Audience
	cmd := &cobra.Command{
		Use:   "share NAME",
		Short: "Show or change whose runs may read a workspace's state",
		Long: `Show or change which workspaces' runs may read this one's state with terraform_remote_state.
They can read all of it, not only its outputs. --with replaces whatever was shared before.
A workspace whose document has spec.shareState is changed there.`,
		Example: `  furrow state share network
  furrow state share network --add app,db
  furrow state share network --with project
  furrow state share network --with nobody`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) (err error) {
			if with != "" {
				req.With = &with
				req.Clear = true
				if with == nobody {
					req.With = new(workspace.Audience)
				}
			}
			var sharing workspace.Sharing
			if req.With == nil && len(req.Add)+len(req.Remove) == 0 {
				sharing, err = s.client.Sharing(ctx, args[0])
			} else {
				sharing, err = s.client.Share(ctx, args[0], req)
			}
			if err == nil {
				s.say("%s shares its state with %s.", args[0], describeSharing(sharing))
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.Var(
		console.OneOf(&with, []workspace.Audience{workspace.WholeOrganization, workspace.WholeProject, nobody}),
		"with", "share with every workspace in one of these",
	)
	flags.StringSliceVar(&req.Add, "add", nil, "`workspaces` to share with")
	flags.StringSliceVar(&req.Remove, "remove", nil, "`workspaces` to stop sharing with")
	return cmd
}

func describeSharing(sharing workspace.Sharing) string {
	switch {
	case sharing.With != "":
		return "its whole " + string(sharing.With)
	case len(sharing.Workspaces) > 0:
		return strings.Join(sharing.Workspaces, ", ")
	}
	return string(nobody)
}

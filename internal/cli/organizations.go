package cli

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
)

func accessCommands() []*cobra.Command {
	return []*cobra.Command{
		orgCommand(), projectCommand(), teamCommand(), memberCommand(), grantCommand(), userCommand(), tokenCommand(),
		whoamiCommand(), auditCommand(),
	}
}

// orgFlag is --org. It overrides FURROW_ORGANIZATION for every client that the command makes.
type orgFlag struct{}

func (orgFlag) String() string { return "" }
func (orgFlag) Type() string   { return "name" }

func (orgFlag) Set(name string) error {
	if err := ident.CheckName(name); err != nil {
		return err
	}
	return os.Setenv("FURROW_ORGANIZATION", name)
}

// addOrgFlag adds --org to the commands that work within an organization.
func addOrgFlag(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		inGroup := slices.Contains([]string{"Documents", "Runs", "Workspaces", "Access"}, cmd.GroupID)
		if inGroup && !slices.Contains([]string{"validate", "org", "user", "whoami"}, cmd.Name()) || cmd.Name() == "pool" {
			cmd.PersistentFlags().Var(orgFlag{}, "org", "the organization (default: FURROW_ORGANIZATION, or default)")
		}
	}
}

// listing makes cmd print a list.
func listing[T any](
	cmd *cobra.Command, read func(*protocol.Client, context.Context) ([]T, error), header string,
	row func(T, time.Time) []string,
) *cobra.Command {
	var format console.Format
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	cmd.Args = console.Takes(0, 0)
	cmd.RunE = connected(func(ctx context.Context, s *session, _ []string) error {
		items, err := read(s.client, ctx)
		if err != nil {
			return err
		}
		return printList(s, format, items, func(w io.Writer, items []T, now time.Time) {
			console.PrintTable(w, header, items, func(item T) []string { return row(item, now) })
		})
	})
	return cmd
}

// changing makes cmd change something, and print either a line about the result or all of it.
func changing[T any](
	cmd *cobra.Command, change func(context.Context, *session, []string) (T, error), line func(T) string,
) *cobra.Command {
	var format console.Format
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	cmd.RunE = connected(func(ctx context.Context, s *session, args []string) error {
		result, err := change(ctx, s, args)
		if err != nil {
			return err
		}
		return console.Render(s.stdout, format, result, func() { s.say("%s", line(result)) })
	})
	return cmd
}

// removing makes cmd remove what its one argument names, and then print a confirmation from format.
func removing(
	cmd *cobra.Command, remove func(*protocol.Client, context.Context, string) error, format string,
) *cobra.Command {
	cmd.Args = console.Takes(1, 1)
	cmd.RunE = connected(func(ctx context.Context, s *session, args []string) error {
		if err := remove(s.client, ctx, args[0]); err != nil {
			return err
		}
		s.say(format, args[0])
		return nil
	})
	return cmd
}

// ifGiven returns the value of a flag, or nil if it was left out.
func ifGiven[T any](cmd *cobra.Command, name string, value *T) *T {
	if cmd.Flags().Changed(name) {
		return value
	}
	return nil
}

// renamable adds --name to a command that updates something. The returned function gives the name to send, if any.
func renamable(cmd *cobra.Command, creates bool) func(args []string) *string {
	cmd.Args = console.Takes(1, 1)
	if creates {
		return func(args []string) *string { return &args[0] }
	}
	name := cmd.Flags().String("name", "", "a new name")
	return func([]string) *string { return ifGiven(cmd, "name", name) }
}

func createdOrUpdated(creates bool) string {
	if creates {
		return " created"
	}
	return " updated"
}

func orgCommand() *cobra.Command {
	list := listing(&cobra.Command{Use: "list", Short: "List organizations", Example: "  furrow org list"},
		(*protocol.Client).Organizations, "NAME EMAIL AGE", func(o protocol.Organization, now time.Time) []string {
			return []string{o.Name, o.Email, console.AgeOf(o.CreatedAt, now)}
		})
	return console.ParentCommand(&cobra.Command{
		Use:   "org",
		Short: "Manage organizations",
		Long: `Manage organizations. Other commands work in the one that --org or FURROW_ORGANIZATION
names, and otherwise in "default".`,
		Example: `  furrow org create acme
  furrow list workspaces --org acme`,
	}, list,
		saveOrgCommand(&cobra.Command{
			Use:     "create NAME",
			Short:   "Create an organization, with you as its owner",
			Example: "  furrow org create acme --email ops@acme.example",
		}, true),
		saveOrgCommand(&cobra.Command{
			Use:     "update NAME",
			Short:   "Change an organization",
			Example: "  furrow org update acme --allow-force-delete",
		}, false),
		confirmed(removing(&cobra.Command{
			Use:     "delete NAME",
			Short:   "Delete an organization that has no workspaces, with its teams, Secrets and past states",
			Example: "  furrow org delete acme --yes",
		}, (*protocol.Client).DeleteOrganization, "organization %s deleted")))
}

// confirmed makes a command that deletes ask first, unless it is given --yes.
func confirmed(cmd *cobra.Command) *cobra.Command {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if *yes {
			return nil
		}
		return localSession(cmd).confirm(cmd.Context(), "Delete "+cmd.Parent().Name()+" "+args[0]+" for good?")
	}
	return cmd
}

func saveOrgCommand(cmd *cobra.Command, creates bool) *cobra.Command {
	name := renamable(cmd, creates)
	email := cmd.Flags().String("email", "", "whom to write to")
	force := cmd.Flags().Bool("allow-force-delete", false,
		"let a workspace's admins, and not only owners, forget it while it has resources")
	return changing(cmd, func(ctx context.Context, s *session, args []string) (protocol.Organization, error) {
		change := protocol.OrganizationChange{
			Name:             name(args),
			Email:            ifGiven(cmd, "email", email),
			AllowForceDelete: ifGiven(cmd, "allow-force-delete", force),
		}
		if creates {
			return s.client.CreateOrganization(ctx, change)
		}
		return s.client.UpdateOrganization(ctx, args[0], change)
	}, func(o protocol.Organization) string { return "organization " + o.Name + createdOrUpdated(creates) })
}

func projectCommand() *cobra.Command {
	list := listing(&cobra.Command{Use: "list", Short: "List projects", Example: "  furrow project list"},
		(*protocol.Client).Projects, "NAME DEFAULT AGE DESCRIPTION", func(p protocol.Project, now time.Time) []string {
			return []string{
				p.Name, console.TextIf(p.Default, "yes"), console.AgeOf(p.CreatedAt, now),
				console.Clip(p.Description, console.MaxCell),
			}
		})
	return console.ParentCommand(&cobra.Command{
		Use:   "project",
		Short: "Manage projects, which group workspaces",
		Long:  "Manage projects. A Workspace document chooses its project with spec.project.",
		Example: `  furrow project create payments
  furrow grant set developers write --project payments`,
	}, list,
		saveProjectCommand(&cobra.Command{
			Use:     "create NAME",
			Short:   "Create a project",
			Example: "  furrow project create payments",
		}, true),
		saveProjectCommand(&cobra.Command{
			Use:     "update NAME",
			Short:   "Change a project",
			Example: "  furrow project update payments --name billing",
		}, false),
		removing(&cobra.Command{
			Use:     "delete NAME",
			Short:   "Delete a project that has no workspaces",
			Example: "  furrow project delete payments",
		},
			(*protocol.Client).DeleteProject, "project %s deleted"))
}

func saveProjectCommand(cmd *cobra.Command, creates bool) *cobra.Command {
	name := renamable(cmd, creates)
	description := cmd.Flags().String("description", "", "what the project is for")
	return changing(cmd, func(ctx context.Context, s *session, args []string) (protocol.Project, error) {
		change := protocol.ProjectChange{Name: name(args), Description: ifGiven(cmd, "description", description)}
		if creates {
			created, err := s.client.CreateProject(ctx, change)
			if err == nil {
				adviseOnDefaultPool(ctx, s, created.Name)
			}
			return created, err
		}
		return s.client.UpdateProject(ctx, args[0], change)
	}, func(p protocol.Project) string { return "project " + p.Name + createdOrUpdated(creates) })
}

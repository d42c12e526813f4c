package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

func joinNames[T any](items []T, name func(T) string) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return strings.Join(names, ",")
}

func dutyList(duties []access.Right) string {
	return joinNames(duties, func(duty access.Right) string { return string(duty) })
}

func memberList(t protocol.Team) string {
	return joinNames(t.Members, func(m protocol.Member) string { return m.User.Name })
}

func teamCommand() *cobra.Command {
	list := listing(&cobra.Command{Use: "list", Short: "List teams", Example: "  furrow team list"},
		(*protocol.Client).Teams, "NAME SECRET OIDC-GROUPS DUTIES MEMBERS", func(t protocol.Team, _ time.Time) []string {
			duties := cmp.Or(console.TextIf(len(t.Duties) == len(access.OrgPermissions()), "all"), dutyList(t.Duties))
			return []string{
				t.Name, console.TextIf(t.Secret, "yes"), strings.Join(t.OIDCGroups, ","), duties,
				console.Clip(memberList(t), console.MaxCell),
			}
		})
	return console.ParentCommand(&cobra.Command{
		Use:   "team",
		Short: "Manage teams, to which access is granted",
		Example: `  furrow team create developers --oidc-group engineering
  furrow team add developers ada grace
  furrow grant set developers plan`,
	}, list,
		saveTeamCommand(&cobra.Command{
			Use:     "create NAME",
			Short:   "Create a team",
			Example: "  furrow team create security --duty manage-policies,override-policies",
		}, true),
		saveTeamCommand(&cobra.Command{
			Use:     "update NAME",
			Short:   "Change a team",
			Example: "  furrow team update developers --oidc-group engineering --secret=false",
		}, false),
		confirmed(removing(&cobra.Command{
			Use:     "delete NAME",
			Short:   "Delete a team, with its grants and tokens",
			Example: "  furrow team delete developers --yes",
		},
			(*protocol.Client).DeleteTeam, "team %s deleted")),
		teamMembersCommand(&cobra.Command{
			Use:     "add TEAM USER...",
			Short:   "Add users to a team, by name or email address",
			Example: "  furrow team add developers ada grace@acme.example",
		},
			func(users []string) protocol.MembersChange { return protocol.MembersChange{Add: users} }),
		teamMembersCommand(&cobra.Command{
			Use:     "remove TEAM USER...",
			Short:   "Take users out of a team",
			Example: "  furrow team remove developers ada",
		},
			func(users []string) protocol.MembersChange { return protocol.MembersChange{Remove: users} }))
}

func saveTeamCommand(cmd *cobra.Command, creates bool) *cobra.Command {
	name, flags := renamable(cmd, creates), cmd.Flags()
	secret := flags.Bool("secret", false, "hide the team from those who are not in it")
	ownTokens := flags.Bool("members-manage-tokens", false, "let its members make and revoke its tokens")
	groups := flags.StringArray("oidc-group", nil,
		"a group whose people join the team when they sign in; repeat it for each, or give '' for none")
	duties := flags.StringSlice("duty", nil, "all its duties, or '' for none: "+dutyList(access.OrgPermissions()))
	return changing(cmd, func(ctx context.Context, s *session, args []string) (protocol.Team, error) {
		*groups = slices.DeleteFunc(*groups, func(group string) bool { return group == "" })
		change := protocol.TeamChange{
			Name:                name(args),
			Secret:              ifGiven(cmd, "secret", secret),
			MembersManageTokens: ifGiven(cmd, "members-manage-tokens", ownTokens),
			OIDCGroups:          ifGiven(cmd, "oidc-group", groups),
		}
		if flags.Changed("duty") {
			change.Duties = map[access.Right]bool{}
			for _, duty := range access.OrgPermissions() {
				change.Duties[duty] = false
			}
			for _, duty := range *duties {
				change.Duties[access.Right(duty)] = true
			}
		}
		if creates {
			return s.client.CreateTeam(ctx, change)
		}
		return s.client.UpdateTeam(ctx, args[0], change)
	}, func(t protocol.Team) string { return "team " + t.Name + createdOrUpdated(creates) })
}

func teamMembersCommand(cmd *cobra.Command, change func(users []string) protocol.MembersChange) *cobra.Command {
	cmd.Args = console.Takes(2, math.MaxInt)
	return changing(cmd, func(ctx context.Context, s *session, args []string) (protocol.Team, error) {
		return s.client.ChangeMembers(ctx, args[0], change(args[1:]))
	}, func(t protocol.Team) string { return "team " + t.Name + " has " + cmp.Or(memberList(t), "no members") })
}

func memberCommand() *cobra.Command {
	list := listing(&cobra.Command{Use: "list", Short: "List the organization's members", Example: "  furrow member list"},
		(*protocol.Client).Members, "NAME EMAIL STATUS TEAMS", func(m protocol.Member, _ time.Time) []string {
			return []string{m.User.Name, m.User.Email, userStatus(m.User), joinNames(m.Teams, func(t protocol.TeamName) string {
				return t.Name
			})}
		})
	add := &cobra.Command{
		Use:   "add USER",
		Short: "Add a user to the organization, by name or email address",
		Long: `Add a user to the organization, by name or email address. For an address that no user has,
the place is kept until someone signs in with it by single sign-on, or a site admin creates
a user with it. Furrow sends no mail.`,
		Example: "  furrow member add grace@acme.example --team developers",
		Args:    console.Takes(1, 1),
	}
	teams := add.Flags().StringSlice("team", nil, "teams to join")
	changing(add, func(ctx context.Context, s *session, args []string) (protocol.Member, error) {
		return s.client.AddMember(ctx, protocol.MemberRequest{User: args[0], Teams: *teams})
	}, func(m protocol.Member) string { return m.User.Name + " is a member of " + m.Organization })
	return console.ParentCommand(&cobra.Command{
		Use:     "member",
		Short:   "Manage an organization's members",
		Example: "  furrow member add ada --team developers",
	}, list, add,
		removing(&cobra.Command{
			Use:     "remove USER",
			Short:   "Take a user out of the organization and all its teams",
			Example: "  furrow member remove ada",
		},
			(*protocol.Client).RemoveMember, "%s is no member any more"))
}

func grantCommand() *cobra.Command {
	list := listing(&cobra.Command{
		Use:     "list",
		Short:   "List the grants that you have or may change",
		Example: "  furrow grant list",
	},
		(*protocol.Client).Grants, "TEAM LEVEL ON NAME", func(g protocol.Grant, _ time.Time) []string {
			return []string{g.Team.Name, string(g.Level), g.On, g.Target}
		})
	return console.ParentCommand(&cobra.Command{
		Use:   "grant",
		Short: "Give teams access to the organization, a project or a workspace",
		Long: `Give teams access to the organization, a project or a workspace. Each level includes those before it:

  read    see workspaces, runs, logs and state
  plan    start plans and drift checks
  write   apply, approve, set variables and write state
  admin   create, configure and delete workspaces, and grant access to them`,
		Example: `  furrow grant set developers plan
  furrow grant set developers write --project payments
  furrow grant revoke developers --project payments`,
	}, list, grantSetCommand(), grantRevokeCommand())
}

func grantTargetFlags(cmd *cobra.Command) *protocol.GrantRequest {
	req := &protocol.GrantRequest{}
	cmd.Flags().StringVar(&req.Project, "project", "", "on this project, not the whole organization")
	cmd.Flags().StringVar(&req.Workspace, "workspace", "", "on this workspace, not the whole organization")
	cmd.MarkFlagsMutuallyExclusive("project", "workspace")
	// An unset shell variable must not widen a grant to the whole organization.
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return refuseEmpty(cmd, "project", "workspace") }
	return req
}

func refuseEmpty(cmd *cobra.Command, flags ...string) error {
	for _, name := range flags {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return console.UsageError(cmd, fmt.Errorf("--%s is empty", name))
		}
	}
	return nil
}

func grantSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set TEAM outputs|read|plan|write|admin",
		Short:   "Give a team a level, in place of any that it had on the same thing",
		Example: "  furrow grant set developers write --workspace network",
		Args:    console.Takes(2, 2),
	}
	req := grantTargetFlags(cmd)
	return changing(cmd, func(ctx context.Context, s *session, args []string) (protocol.Grant, error) {
		req.Team = args[0]
		req.Level = access.Level(args[1])
		if err := req.Level.Validate(); err != nil {
			return protocol.Grant{}, err
		}
		return s.client.SetGrant(ctx, *req)
	}, func(g protocol.Grant) string {
		return fmt.Sprintf("team %s has %s access to %s %s", g.Team.Name, g.Level, g.On, g.Target)
	})
}

func grantRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke TEAM",
		Short:   "Take a team's grant away",
		Example: "  furrow grant revoke developers --workspace network",
		Args:    console.Takes(1, 1),
	}
	req := grantTargetFlags(cmd)
	return changing(cmd, func(ctx context.Context, s *session, args []string) (protocol.Grant, error) {
		grants, err := s.client.Grants(ctx)
		on := cmp.Or(
			console.TextIf(req.Workspace != "", "workspace"), console.TextIf(req.Project != "", "project"),
			"organization",
		)
		i := slices.IndexFunc(grants, func(g protocol.Grant) bool {
			return strings.EqualFold(g.Team.Name, args[0]) && g.On == on &&
				(on == "organization" || g.Target == req.Workspace || strings.EqualFold(g.Target, req.Project))
		})
		if err != nil {
			return protocol.Grant{}, err
		}
		if i < 0 {
			return protocol.Grant{}, fault.New(fault.NotFound,
				"team %s has no grant on that %s; see `furrow grant list`", args[0], on)
		}
		return grants[i], s.client.RevokeGrant(ctx, grants[i].ID)
	}, func(g protocol.Grant) string {
		return fmt.Sprintf("team %s has lost its %s grant on %s %s", g.Team.Name, g.Level, g.On, g.Target)
	})
}

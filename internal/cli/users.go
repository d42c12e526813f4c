package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/access"
	"furrow/internal/protocol"
)

func userStatus(u protocol.User) string {
	return cmp.Or(console.TextIf(u.Invited, "invited"), console.TextIf(u.Disabled, "disabled"), "active")
}

func userCommand() *cobra.Command {
	list := listing(&cobra.Command{Use: "list", Short: "List the server's users", Example: "  furrow user list"},
		(*protocol.Client).Users, "NAME EMAIL STATUS SITE-ADMIN AGE", func(u protocol.User, now time.Time) []string {
			return []string{u.Name, u.Email, userStatus(u), console.TextIf(u.SiteAdmin, "yes"), console.AgeOf(u.CreatedAt, now)}
		})
	return console.ParentCommand(&cobra.Command{
		Use:   "user",
		Short: "Manage the server's users, as a site admin",
		Example: `  furrow user create ada
  furrow team add developers ada
  furrow link ada`,
	}, list,
		saveUserCommand(&cobra.Command{
			Use:     "create NAME",
			Short:   "Create a user",
			Example: "  furrow user create ada --email ada@acme.example",
		}, true),
		saveUserCommand(&cobra.Command{
			Use:     "update NAME",
			Short:   "Change, disable or enable a user",
			Example: "  furrow user update ada --disabled",
		}, false),
		confirmed(removing(&cobra.Command{
			Use:     "delete NAME",
			Short:   "Delete a user, with their memberships and tokens",
			Example: "  furrow user delete ada --yes",
		},
			(*protocol.Client).DeleteUser, "user %s deleted")))
}

func saveUserCommand(cmd *cobra.Command, creates bool) *cobra.Command {
	cmd.Args = console.Takes(1, 1)
	email := cmd.Flags().String("email", "", "their address; they take up any invitation to it")
	siteAdmin := cmd.Flags().Bool("site-admin", false, "give them every right on the server")
	disabled := cmd.Flags().Bool("disabled", false, "end their sessions, and refuse their tokens")
	return changing(cmd, func(ctx context.Context, s *session, args []string) (protocol.User, error) {
		change := protocol.UserChange{
			Email:     ifGiven(cmd, "email", email),
			SiteAdmin: ifGiven(cmd, "site-admin", siteAdmin),
			Disabled:  ifGiven(cmd, "disabled", disabled),
		}
		if !creates {
			return s.client.UpdateUser(ctx, args[0], change)
		}
		return s.client.CreateUser(ctx, protocol.UserRequest{Name: args[0], UserChange: change})
	}, func(u protocol.User) string {
		return "user " + u.Name + createdOrUpdated(creates) + console.TextIf(creates, "; `furrow link "+u.Name+
			"` makes a link with which they sign in")
	})
}

func whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "whoami",
		Short:   "Say whom your token belongs to",
		Example: "  furrow whoami",
		Args:    console.Takes(0, 0),
	}
	return changing(cmd, func(ctx context.Context, s *session, _ []string) (protocol.Account, error) {
		return s.client.Whoami(ctx)
	},
		func(me protocol.Account) string {
			return me.Name + console.TextIf(me.SiteAdmin, ", a site admin") + console.TextIf(len(me.Teams) > 0, ", in "+
				strings.Join(me.Teams, ", "))
		})
}

// tokenOwnerFlags adds the flags that say whose tokens are meant. The returned function reads the parsed flags.
func tokenOwnerFlags(cmd *cobra.Command) func() (access.Kind, string) {
	user := cmd.Flags().String("user", "", "another user's, as a site admin")
	team := cmd.Flags().String("team", "", "a team's")
	org := cmd.Flags().Bool("organization-wide", false, "the organization's, which has an owner's rights")
	audit := cmd.Flags().Bool("audit", false, "the organization's, which only reads its audit log")
	cmd.MarkFlagsMutuallyExclusive("user", "team", "organization-wide", "audit")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return refuseEmpty(cmd, "user", "team") }
	return func() (access.Kind, string) {
		switch {
		case *team != "":
			return access.KindTeam, *team
		case *org:
			return access.KindOrganization, ""
		case *audit:
			return access.KindAudit, ""
		}
		return access.KindUser, *user
	}
}

func tokenCommand() *cobra.Command {
	return console.ParentCommand(&cobra.Command{
		Use:   "token",
		Short: "Manage your tokens, or those of a team or the organization",
		Example: `  furrow token create --team ci --description pipeline --expires 90d
  furrow token list --team ci`,
	}, tokenListCommand(), tokenCreateCommand(),
		removing(&cobra.Command{
			Use:     "revoke ID",
			Short:   "End a token at once",
			Example: "  furrow token revoke at-x7k2m4q6s3t5v7w2",
		},
			(*protocol.Client).RevokeToken, "token %s revoked"))
}

func tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List tokens, without their secrets",
		Example: "  furrow token list --team ci",
	}
	owner := tokenOwnerFlags(cmd)
	return listing(cmd, func(
		c *protocol.Client, ctx context.Context,
	) ([]protocol.APIToken, error) { //nolint:revive // The order is a method expression's.
		kind, name := owner()
		return c.Tokens(ctx, kind, name)
	}, "ID CREATED-BY AGE LAST-USED EXPIRES DESCRIPTION", func(t protocol.APIToken, now time.Time) []string {
		expires := cmp.Or(
			console.TextIf(t.ExpiresAt.IsZero(), "never"), console.TextIf(!t.ExpiresAt.After(now), "expired"),
			t.ExpiresAt.Format(time.RFC3339),
		)
		return []string{
			t.ID, t.CreatedBy, console.AgeOf(t.CreatedAt, now), console.AgeOf(t.LastUsedAt, now), expires,
			console.Clip(t.Description, console.MaxCell),
		}
	})
}

func tokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create", Short: "Make a token, and print its secret this once",
		Example: "  furrow token create --team ci --description pipeline --expires 90d", Args: console.Takes(0, 0),
	}
	var req protocol.TokenRequest
	owner := tokenOwnerFlags(cmd)
	cmd.Flags().StringVar(&req.Description, "description", "", "what the token is for")
	cmd.Flags().Var(instantFlag{&req.ExpiresAt, 1}, "expires", "a duration such as 90d, or a date (default: in two years)")
	return changing(cmd, func(ctx context.Context, s *session, _ []string) (protocol.APIToken, error) {
		kind, name := owner()
		token, err := s.client.CreateToken(ctx, kind, name, req)
		if err == nil {
			s.note("Token %s of %s expires at %s. Its secret is not shown again.",
				token.ID, token.Owner, token.ExpiresAt.Format(time.RFC3339))
		}
		return token, err
	}, func(t protocol.APIToken) string { return t.Token })
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show who changed what, newest first",
		Example: `  furrow audit --target network --since 7d
  furrow audit --action run.approve --actor ada
  furrow audit --server --limit 0 -o json`,
	}
	var q protocol.AuditQuery
	flags := cmd.Flags()
	flags.StringVar(&q.Actor, "actor", "", "only by this user, or team:NAME")
	flags.StringVar(&q.Action, "action", "", "only this action, such as run.approve, or those of a noun, such as run")
	flags.StringVar(&q.Target, "target", "", "only on the workspace, team or other thing with this name")
	flags.Var(instantFlag{&q.Since, -1}, "since", "only since a duration ago, such as 7d, or a date")
	flags.Var(instantFlag{&q.Until, -1}, "until", "only before a duration ago, or a date")
	server := flags.Bool("server", false, "the whole server's log, with users and sign-ins, as a site admin")
	limit := flags.Uint16("limit", 100, "the most events to show, or 0 for all")
	return listing(cmd, func(
		c *protocol.Client, ctx context.Context,
	) ([]access.Event, error) { //nolint:revive // The order is a method expression's.
		return c.Audit(ctx, *server, q, int(*limit))
	}, "TIME ACTOR ACTION TARGET DETAIL", func(e access.Event, _ time.Time) []string {
		return []string{e.At.UTC().Format(time.RFC3339), e.Actor, e.Action, e.Target, console.Clip(e.Detail, console.MaxCell)}
	})
}

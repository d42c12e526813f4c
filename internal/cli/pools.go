package cli

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/protocol"
)

func poolCommand() *cobra.Command {
	tokens := console.ParentCommand(&cobra.Command{
		Use:     "token",
		Short:   "Manage the tokens with which workers join a pool",
		Example: "  furrow pool token create prod > token",
	}, poolTokenCreateCommand(), poolTokenListCommand(), poolTokenRevokeCommand())
	return console.ParentCommand(&cobra.Command{
		Use:   "pool",
		Short: "Manage groups of workers, and which workspaces may use each",
		Long: `A pool is a group of workers with its own tokens. A workspace picks one with spec.pool, and
its runs then get those workers' credentials, so a pool admits only the workspaces that it
is told to. The pool "default" takes the jobs of workspaces that pick none, and is lent in
the same way: at first only the default project has it.`,
		Example: `  furrow pool create prod --project platform
  furrow pool token create prod > token
  furrow pool allow default --project payments
  furrow pool list`,
	}, poolListCommand(), poolCreateCommand(), poolAdmitCommand(true), poolAdmitCommand(
		false,
	), poolDeleteCommand(), tokens)
}

func poolListCommand() *cobra.Command {
	var format console.Format
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List pools, with their live workers and waiting jobs",
		Example: "  furrow pool list",
		Args:    console.Takes(0, 0),
		RunE: connected(func(ctx context.Context, s *session, _ []string) error {
			pools, err := s.client.Pools(ctx)
			if err != nil {
				return err
			}
			return printList(s, format, pools, func(w io.Writer, pools []protocol.Pool, _ time.Time) {
				console.PrintTable(w, "NAME WORKERS BUSY QUEUED ADMITS", pools, func(p protocol.Pool) []string {
					return []string{
						p.Name, strconv.Itoa(p.Workers), busyText(p.Busy, p.Slots), strconv.Itoa(p.Queued),
						console.Clip(admitsText(p), console.MaxCell),
					}
				})
			})
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	return cmd
}

func busyText(busy, slots int) string { return strconv.Itoa(busy) + "/" + strconv.Itoa(slots) }

func admitsText(p protocol.Pool) string {
	listed := func(label string, names []string) string {
		return console.TextIf(len(names) > 0, label+" "+strings.Join(names, ", "))
	}
	admitted := console.JoinSet(
		"; ", console.TextIf(p.AllWorkspaces, "every workspace"), listed("workspace", p.Workspaces),
		listed("project", p.Projects),
	)
	if admitted == "" {
		return "no workspace"
	}
	return console.JoinSet("; ", admitted, listed("except", p.Excluded))
}

// admission holds the flags that say which workspaces may use a pool.
type admission struct {
	all                  bool
	workspaces, projects []string
}

func (a *admission) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.all, "all-workspaces", false,
		"every workspace of the organization, in present and future projects")
	cmd.Flags().StringSliceVar(&a.workspaces, "workspace", nil, "a workspace, which must exist; may be repeated")
	cmd.Flags().StringArrayVar(&a.projects, "project", nil, "every workspace of a project; may be repeated")
}

func poolCreateCommand() *cobra.Command {
	var a admission
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a pool",
		Example: `  furrow pool create prod --project platform
  furrow pool create shared --all-workspaces`,
		Args: takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			p, err := s.client.CreatePool(ctx, protocol.PoolChange{
				Name:          &args[0],
				AllWorkspaces: &a.all,
				Workspaces:    edited(nil, a.workspaces, true),
				Projects:      edited(nil, a.projects, true),
			})
			if err == nil {
				s.say("pool/%s created; it admits %s", p.Name, admitsText(p))
				s.note("Its workers need a token: run `furrow pool token create %s`.", p.Name)
			}
			return err
		}),
	}
	a.addTo(cmd)
	return cmd
}

// edited returns the list with the names added or removed. It returns nil if the request need not change the list.
func edited(list, names []string, add bool) *[]string {
	if len(names) == 0 {
		return nil
	}
	list = slices.DeleteFunc(append([]string{}, list...), func(name string) bool { return slices.Contains(names, name) })
	if add {
		list = append(list, names...)
	}
	return &list
}

func poolAdmitCommand(allow bool) *cobra.Command {
	var a admission
	verb, short := "allow", "Let workspaces use a pool"
	if !allow {
		verb = "deny"
		short = "Stop workspaces from using a pool; one that is named stays out, whatever else admits it"
	}
	cmd := &cobra.Command{
		Use:     verb + " NAME",
		Short:   short,
		Example: "  furrow pool " + verb + " prod --workspace network",
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			p, err := s.client.Pool(ctx, args[0])
			if err != nil {
				return err
			}
			for _, project := range a.projects {
				if !allow && !slices.Contains(p.Projects, project) {
					return fault.New(fault.Invalid, "pool %s does not list project %s; it admits %s", p.Name, project, admitsText(p))
				}
			}
			change := protocol.PoolChange{
				Workspaces: edited(p.Workspaces, a.workspaces, allow),
				Excluded:   edited(p.Excluded, a.workspaces, !allow),
				Projects:   edited(p.Projects, a.projects, allow),
			}
			if a.all {
				change.AllWorkspaces = &allow
			}
			p, err = s.client.UpdatePool(ctx, p.Name, change)
			if err == nil {
				s.say("pool/%s admits %s", p.Name, admitsText(p))
			}
			return err
		}),
	}
	a.addTo(cmd)
	cmd.MarkFlagsOneRequired("all-workspaces", "workspace", "project")
	return cmd
}

// adviseOnDefaultPool tells the user how to lend the default pool to a new project, unless the project may use it
// already.
func adviseOnDefaultPool(ctx context.Context, s *session, project string) {
	lent, err := s.client.Pool(ctx, pool.DefaultName)
	// A user who may not read the pool's loans gets the advice too, so that they can pass it on to an admin.
	if err == nil && lent.AllWorkspaces {
		return
	}
	s.note("Its workspaces need a pool to run in. To lend it the default pool, with its workers' credentials, "+
		"an owner can run `%s`.", pool.LendCommand(project))
}

func poolDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a pool that no workspace uses, and revoke its tokens",
		Example: "  furrow pool delete prod",
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			err := s.client.DeletePool(ctx, args[0])
			if err == nil {
				s.say("pool/%s deleted", args[0])
			}
			return err
		}),
	}
}

func poolTokenCreateCommand() *cobra.Command {
	var req protocol.PoolTokenRequest
	cmd := &cobra.Command{
		Use:     "create POOL",
		Short:   "Print a new token that can claim and relay a pool's jobs, and nothing else",
		Example: `  furrow pool token create prod --description "eu-west-1 nodes" > token`,
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			made, err := s.client.CreatePoolToken(ctx, args[0], req)
			if err == nil {
				s.say("%s", made.Token)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&req.Description, "description", "", "what the token is for")
	return cmd
}

func poolTokenListCommand() *cobra.Command {
	var format console.Format
	cmd := &cobra.Command{
		Use:     "list POOL",
		Short:   "List a pool's tokens, without their secrets",
		Example: "  furrow pool token list default",
		Args:    takesName(1, 1),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			tokens, err := s.client.PoolTokens(ctx, args[0])
			if err != nil {
				return err
			}
			return printList(s, format, tokens, func(w io.Writer, tokens []protocol.PoolToken, now time.Time) {
				console.PrintTable(w, "ID AGE USED BY DESCRIPTION", tokens, func(t protocol.PoolToken) []string {
					return []string{
						t.ID, console.AgeOf(t.CreatedAt, now), console.AgeOf(t.LastUsedAt, now), t.CreatedBy,
						console.Clip(t.Description, console.MaxCell),
					}
				})
			})
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	return cmd
}

func poolTokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke POOL ID",
		Short:   "Revoke a token; its workers stop, and keep their applies for a start with another",
		Example: "  furrow pool token revoke prod at-x7k2m4q6s3t5v7w2",
		Args:    takesName(2, 2),
		RunE: connected(func(ctx context.Context, s *session, args []string) error {
			err := s.client.RevokePoolToken(ctx, args[0], args[1])
			if err == nil {
				s.say("token %s revoked", args[1])
			}
			return err
		}),
	}
}

func workerListCommand() *cobra.Command {
	var format console.Format
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the workers that have been heard in the last day",
		Example: "  furrow worker list",
		Args:    console.Takes(0, 0),
		RunE: connected(func(ctx context.Context, s *session, _ []string) error {
			workers, err := s.client.Workers(ctx)
			if err != nil {
				return err
			}
			return printList(s, format, workers, func(w io.Writer, workers []protocol.Worker, now time.Time) {
				console.PrintTable(w, "NAME POOL STATUS BUSY SEEN VERSION", workers, func(w protocol.Worker) []string {
					return []string{
						w.Name, w.Pool, workerStatus(w), busyText(w.Busy, w.Slots), console.AgeOf(w.LastSeen, now),
						w.Version,
					}
				})
			})
		}),
	}
	console.OutputFlag(cmd, &format, console.AsTable, console.AsJSON, console.AsYAML)
	return cmd
}

func workerTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "token",
		Short:   "Print a new token that can claim and relay the default pool's jobs, and nothing else",
		Example: "  furrow worker token > token",
		Args:    console.Takes(0, 0),
		RunE: connected(func(ctx context.Context, s *session, _ []string) error {
			made, err := s.client.CreateWorkerToken(ctx)
			if err == nil {
				s.say("%s", made.Token)
			}
			return err
		}),
	}
}

func workerStatus(w protocol.Worker) string {
	switch {
	case !w.Live:
		return "silent"
	case w.Outdated:
		return "outdated"
	}
	return "live"
}

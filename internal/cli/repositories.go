package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"furrow/internal/console"
	"furrow/internal/core/access"
	"furrow/internal/core/repository"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
)

func printRepositories(w io.Writer, docs []protocol.Repository, now time.Time) {
	console.PrintTable(w, "NAME PHASE APPLIED SEEN AGE MESSAGE", docs, func(r protocol.Repository) []string {
		return append(repositoryCells(r, now), console.Clip(repositoryMessage(orZero(r.Status)), console.MaxCell))
	})
}

// repositoryMessage puts trouble with the forge before the news that all else is well.
func repositoryMessage(status *repository.Status) string {
	if status.Phase == workspace.Ready && status.ForgeError != "" {
		return "Pull requests are held up: " + status.ForgeError
	}
	return status.Message
}

func repositoryCells(r protocol.Repository, now time.Time) []string {
	status := orZero(r.Status)
	return []string{
		r.Metadata.Name, string(status.Phase), status.Applied.Short(), status.Seen.Short(),
		console.AgeOf(r.Metadata.CreatedAt, now),
	}
}

func describeRepository(w io.Writer, r protocol.Repository, now time.Time) {
	console.PrintTable(w, "NAME PHASE APPLIED SEEN AGE", []protocol.Repository{r}, func(r protocol.Repository) []string {
		return repositoryCells(r, now)
	})
	status, follows := orZero(r.Status), r.Spec.Follows()
	printMessage(w, status.Message)
	console.PrintSection(w, "Details", filledRows([][]string{
		{"URL", r.Spec.URL},
		{"Branch", r.Spec.Branch},
		{"Documents", r.Spec.Documents},
		{"Rights", console.TextIf(follows, rightsText(r.Spec))},
		{"Workspaces", console.TextIf(follows, strconv.Itoa(len(status.Workspaces)))},
		{"Applied", commitText(status.Applied)},
		{"Seen", commitText(status.Seen)},
		{"Webhook", status.Webhook},
		{"Forge error", console.OneLine(status.ForgeError)},
	}))
	printPullRequests(w, status.PullRequests)
	var warnings [][]string
	for _, warning := range status.Warnings {
		warnings = append(warnings, []string{warning})
	}
	console.PrintSection(w, "Warnings", warnings)
}

func rightsText(spec repository.Spec) string {
	if spec.Team != "" {
		return "those of team " + spec.Team
	}
	return "Workspaces and Stacks in project " + cmp.Or(spec.Project, access.DefaultProject)
}

func commitText(c repository.Commit) string { return console.JoinSet(" ", c.Revision, c.String()) }

// repositoryPoll is how often --wait asks about a Repository.
const repositoryPoll = 250 * time.Millisecond

// awaitApply is await for an apply. It first waits until each Repository has applied its branch, and then also for the
// workspaces that those declare.
func (s *session) awaitApply(ctx context.Context, goal waitGoal, docs []protocol.Repository, flags waitFlags) error {
	if !flags.on || len(docs) == 0 {
		return s.await(ctx, goal, flags)
	}
	waiting, began := ctx, time.Now()
	if flags.timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, flags.timeout)
		defer cancel()
	}
	failed := false
	for _, doc := range docs {
		status, err := s.settledRepository(waiting, doc.Metadata.Name)
		if errors.Is(waiting.Err(), context.DeadlineExceeded) {
			s.note("Stopped waiting after %s. The work goes on.", flags.timeout)
			return console.ExitAttention
		}
		if err != nil {
			return err
		}
		s.say("%s is %s. %s", documentRef(doc.Kind, doc.Metadata.Name), status.Phase, status.Message)
		s.warn(status.Warnings)
		failed = failed || status.Phase == workspace.Failed
		goal = goal.withFollowed(status.Workspaces)
	}
	if failed {
		return console.ExitFailed
	}
	if flags.timeout > 0 {
		flags.timeout = max(flags.timeout-time.Since(began), time.Second).Round(time.Second)
	}
	return s.await(ctx, goal, flags)
}

func (s *session) settledRepository(ctx context.Context, name string) (*repository.Status, error) {
	lost := func(err error) { s.note("Warning: %v", err) }
	for {
		doc, err := persist(ctx, lost, func(ctx context.Context) (protocol.Repository, error) {
			return protocol.Get[protocol.Repository](ctx, s.client, protocol.KindRepository, name)
		})
		if err != nil || !orZero(doc.Status).Busy {
			return orZero(doc.Status), err
		}
		if !sleep.For(ctx, repositoryPoll) {
			return nil, ctx.Err()
		}
	}
}

// withFollowed adds the workspaces that a Repository declares. It has applied them after this command did, which is
// no change by someone else.
func (g waitGoal) withFollowed(names []string) waitGoal {
	g.marks = slices.DeleteFunc(slices.Clone(g.marks), func(mark protocol.Mark) bool {
		return mark.Kind == protocol.KindWorkspace && slices.Contains(names, mark.Name)
	})
	for _, name := range names {
		delete(g.indirect, name)
		delete(g.flows, name)
		if !slices.Contains(g.names, name) {
			g.names = append(g.names, name)
		}
	}
	return g
}

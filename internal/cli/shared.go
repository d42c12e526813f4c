package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"furrow/internal/core/signin"
	"furrow/internal/protocol"
)

// DefaultAddress is where a server listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:8080"

// WorkerCommands returns the subcommands of `furrow worker`, which are clients.
func WorkerCommands() []*cobra.Command {
	return []*cobra.Command{workerListCommand(), workerTokenCommand()}
}

// LinkGreeting offers a sign-in link to someone who has just started a server.
func LinkGreeting(address string, link protocol.SignInLink) string {
	const greeting = "This link signs a browser in once, within %.0f minutes; `furrow link` prints another:\n\n  %s\n"
	return fmt.Sprintf(greeting, signin.LinkLife.Minutes(), address+link.Path)
}

// Driver lets a command of another package, such as the demo, do what the client commands do, with their output.
type Driver struct{ session *session }

// NewDriver returns a driver that talks to client, and prints where cmd does.
func NewDriver(cmd *cobra.Command, client *protocol.Client) Driver {
	s := localSession(cmd)
	s.client = client
	return Driver{session: s}
}

// ApplyAndWait does what `furrow apply -f FILE --wait` does.
func (d Driver) ApplyAndWait(ctx context.Context, file string) error {
	return d.session.apply(ctx, applyOptions{input: inputFlags{paths: []string{file}}, wait: waitFlags{on: true}})
}

// AwaitGone shows progress until the workspaces are deleted, or the timeout has passed.
func (d Driver) AwaitGone(ctx context.Context, names []string, timeout time.Duration) error {
	return d.session.await(ctx, goalGone(names...), waitFlags{on: true, timeout: timeout})
}

// WatchStacks prints each change of the stacks' workspaces, until ctx ends.
func (d Driver) WatchStacks(ctx context.Context, stacks []string) error {
	var names []string
	for _, stack := range stacks {
		members, err := d.session.workspacesOf(ctx, protocol.KindStack, stack)
		if err != nil {
			return err
		}
		names = append(names, members...)
	}
	log := &changeLog{session: d.session, watching: true}
	_, err := d.session.follow(ctx, waitGoal{names: names}, log, func(protocol.Progress) bool { return false })
	return err
}

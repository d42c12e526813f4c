// Package cli holds the commands that are clients of a server, and the root command that joins them to the rest.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

// Main runs the command that the process's arguments name, and returns its exit status.
// The first SIGINT or SIGTERM cancels the command's context. A second ends the process,
// unless the command has asked for those signals itself.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return Execute(ctx, root)
}

// Execute runs root, prints its error, and returns the exit status.
func Execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	return report(root.ErrOrStderr(), err, ctx.Err() != nil)
}

// These are the headings of the help under which other packages list their commands.
const (
	GroupSigningIn  = "Signing in"
	GroupServices   = "Services"
	GroupOperations = "Operations"
)

// Root returns the furrow command, with the client commands and the others that are given.
func Root(others ...*cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:   "furrow",
		Short: "A self-hosted control plane for Terraform and OpenTofu",
		Long: `Furrow is a self-hosted control plane for Terraform and OpenTofu.

Commands find the server through FURROW_URL, FURROW_TOKEN and, optionally,
FURROW_ORGANIZATION. A server writes them to DIR/env in its data directory.
Without them, commands use what "furrow login" has saved.`,
		Example: `  furrow server --data ./data &
  . ./data/env
  furrow apply -f network.yaml --wait`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(console.UsageError)
	addGroup(
		root, "Documents", planCommand(), applyCommand(), validateCommand(), discoverCommand(), getCommand(),
		listCommand(), deleteCommand(),
	)
	addGroup(
		root, "Runs", runCommand(), logsCommand(), approveCommand(), overrideCommand(), discardCommand(), cancelCommand(),
	)
	addGroup(
		root, "Workspaces", outputCommand(), varCommand(), varsetCommand(), moduleCommand(), graphCommand(),
		stateCommand(), syncCommand(),
		allowCommand(), retryCommand(), pauseCommand(), resumeCommand(), recoverCommand(),
	)
	addGroup(root, "Access", accessCommands()...)
	addGroup(root, GroupSigningIn, loginCommand(), logoutCommand(), linkCommand(), passwordCommand())
	addGroup(root, GroupServices, poolCommand())
	addGroup(root, GroupOperations)
	root.AddCommand(others...)
	root.AddCommand(scheduleCommand(), schemaCommand(), versionCommand())
	addOrgFlag(root)
	addCompletion(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

const envAdvice = "run `. DIR/env`, where DIR is the server's --data directory"

// report prints what err means for the user, and returns the exit status.
func report(w io.Writer, err error, interrupted bool) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[console.ExitStatus](err); ok {
		return int(status)
	}
	if interrupted && (errors.Is(err, context.Canceled) || fault.CodeOf(err) == "") {
		fmt.Fprintln(w, "Interrupted. Work that a server has accepted goes on.")
		return int(console.ExitInterrupted)
	}
	fmt.Fprintln(w, "Error:", console.Printable(err.Error()))
	if errors.Is(err, errConnectionRefused) {
		fmt.Fprintf(w, "Is `furrow server` running? If it has moved, %s.\n", envAdvice)
	}
	return int(console.ExitFailed)
}

// clientOfEnvironment returns a client of the server that the environment names.
func clientOfEnvironment() (*protocol.Client, error) { return ClientAt(os.Getenv("FURROW_URL")) }

// ClientAt returns a client of the server at address, with the environment's token and organization.
func ClientAt(address string) (*protocol.Client, error) {
	token := environmentToken()
	if address == "" {
		return nil, fault.New(fault.Invalid, "FURROW_URL is not set; %s", envAdvice)
	}
	// The value is not repeated, because it may hold a password.
	if _, ok := ServerURL(address); !ok {
		return nil, fault.New(fault.Invalid, "FURROW_URL must look like https://HOST[:PORT]; %s", envAdvice)
	}
	if token == "" {
		return nil, fault.New(fault.Invalid, "FURROW_TOKEN is not set; %s", envAdvice)
	}
	return &protocol.Client{URL: address, Token: token, Organization: os.Getenv("FURROW_ORGANIZATION")}, nil
}

// Package cli holds the furrow command: its subcommands, their output and their exit statuses.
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

	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

// Main runs the command that the process's arguments name, and returns its exit status.
// The first SIGINT or SIGTERM cancels the command's context. A second ends the process,
// unless the command has asked for those signals itself.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	err := rootCommand().ExecuteContext(ctx)
	return report(os.Stderr, err, ctx.Err() != nil)
}

func rootCommand() *cobra.Command {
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
	root.SetFlagErrorFunc(usageError)
	addGroup(root, "Documents", applyCommand(), validateCommand(), getCommand(), listCommand(), deleteCommand())
	addGroup(root, "Runs", logsCommand(), approveCommand(), overrideCommand(), discardCommand(), cancelCommand())
	addGroup(root, "Workspaces", outputCommand(), varCommand(), varsetCommand(), moduleCommand(), graphCommand(), stateCommand(), syncCommand(),
		retryCommand(), pauseCommand(), resumeCommand(), recoverCommand())
	addGroup(root, "Access", accessCommands()...)
	addGroup(root, "Signing in", loginCommand(), logoutCommand(), linkCommand(), passwordCommand(), regainAdminCommand())
	addGroup(root, "Services", serverCommand(), workerCommand(), poolCommand())
	addGroup(root, "Operations", backupCommand(), restoreCommand(), databaseCommand(), keyCommand(), doctorCommand())
	root.AddCommand(helperCommands()...)
	root.AddCommand(demoCommand(), scheduleCommand(), schemaCommand(), versionCommand())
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

// exitStatus ends a command that has already said why.
type exitStatus int

const (
	exitFailed exitStatus = 1
	// exitAttention means that nothing failed, but something waits for a person or has drifted.
	exitAttention   exitStatus = 2
	exitInterrupted exitStatus = 130
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

const envAdvice = "run `. DIR/env`, where DIR is the server's --data directory"

// report prints what err means for the user, and returns the exit status.
func report(w io.Writer, err error, interrupted bool) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if interrupted && (errors.Is(err, context.Canceled) || fault.CodeOf(err) == "") {
		fmt.Fprintln(w, "Interrupted. Work that a server has accepted goes on.")
		return int(exitInterrupted)
	}
	fmt.Fprintln(w, "Error:", printable(err.Error()))
	if errors.Is(err, errConnectionRefused) {
		fmt.Fprintf(w, "Is `furrow server` running? If it has moved, %s.\n", envAdvice)
	}
	return int(exitFailed)
}

func usageError(cmd *cobra.Command, err error) error {
	return fault.New(fault.Invalid, "%v\nUsage: %s\nRun `%s --help` for more.", err, cmd.UseLine(), cmd.CommandPath())
}

// clientOfEnvironment returns a client of the server that the environment names.
func clientOfEnvironment() (*protocol.Client, error) { return clientAt(os.Getenv("FURROW_URL")) }

func clientAt(address string) (*protocol.Client, error) {
	token := environmentToken()
	if address == "" {
		return nil, fault.New(fault.Invalid, "FURROW_URL is not set; %s", envAdvice)
	}
	// The value is not repeated, because it may hold a password.
	if _, ok := serverURL(address); !ok {
		return nil, fault.New(fault.Invalid, "FURROW_URL must look like https://HOST[:PORT]; %s", envAdvice)
	}
	if token == "" {
		return nil, fault.New(fault.Invalid, "FURROW_TOKEN is not set; %s", envAdvice)
	}
	return &protocol.Client{URL: address, Token: token, Organization: os.Getenv("FURROW_ORGANIZATION")}, nil
}

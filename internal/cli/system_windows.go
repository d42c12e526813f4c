package cli

import (
	"github.com/spf13/cobra"
	"golang.org/x/sys/windows"

	"furrow/internal/core/fault"
)

const errConnectionRefused = windows.WSAECONNREFUSED

// enableEscapes makes a console take escape sequences, which older ones cannot.
func enableEscapes(fd int) bool {
	var mode uint32
	console := windows.Handle(fd)
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_PROCESSED_OUTPUT|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// absentCommand stands for a command that runs a server or a worker, or works on their files.
func absentCommand(name string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: "Needs Linux or macOS", DisableFlagParsing: true, Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fault.New(fault.Invalid, "on Windows, furrow is only a client; run `%s` on Linux, in WSL or on macOS", cmd.CommandPath())
		},
	}
}

func serverCommand() *cobra.Command      { return absentCommand("server") }
func regainAdminCommand() *cobra.Command { return absentCommand("regain-admin") }
func backupCommand() *cobra.Command      { return absentCommand("backup") }
func restoreCommand() *cobra.Command     { return absentCommand("restore") }
func databaseCommand() *cobra.Command    { return absentCommand("database") }
func keyCommand() *cobra.Command         { return absentCommand("key") }
func doctorCommand() *cobra.Command      { return absentCommand("doctor") }
func demoCommand() *cobra.Command        { return absentCommand("demo") }

func workerCommand() *cobra.Command {
	cmd := absentCommand("worker")
	cmd.Short = "List workers, and make their tokens; running one needs Linux or macOS"
	cmd.AddCommand(workerListCommand(), workerTokenCommand())
	return cmd
}

func helperCommands() []*cobra.Command { return nil }

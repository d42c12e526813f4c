//go:build unix

package daemon

import (
	"slices"

	"github.com/spf13/cobra"

	"furrow/internal/cli"
)

// Commands returns this package's commands, for cli.Root.
func Commands() []*cobra.Command {
	return slices.Concat(
		inGroup(cli.GroupSigningIn, regainAdminCommand()),
		inGroup(cli.GroupServices, serverCommand(), workerCommand()),
		inGroup(cli.GroupOperations, backupCommand(), restoreCommand(), databaseCommand(), keyCommand()),
		inGroup(cli.GroupOperations, doctorCommand()),
		helperCommands(),
	)
}

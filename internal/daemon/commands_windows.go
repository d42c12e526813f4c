package daemon

import (
	"slices"

	"github.com/spf13/cobra"

	"furrow/internal/cli"
	"furrow/internal/console"
)

// Commands returns stand-ins that say where to run each command, since on Windows furrow is only a client.
func Commands() []*cobra.Command {
	absent := console.UnixOnly
	worker := absent("worker")
	worker.Short = "List workers, and make their tokens; running one needs Linux or macOS"
	worker.AddCommand(cli.WorkerCommands()...)
	return slices.Concat(
		inGroup(cli.GroupSigningIn, absent("regain-admin")),
		inGroup(cli.GroupServices, absent("server"), worker),
		inGroup(cli.GroupOperations, absent("backup"), absent("restore"), absent("database"), absent("key")),
		inGroup(cli.GroupOperations, absent("doctor")),
	)
}

//go:build unix

package daemon

import (
	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/server"
)

func databaseCommand() *cobra.Command {
	var storage server.Storage
	accept := &cobra.Command{
		Use:   "accept",
		Short: "Make a database that was refused the data directory's own",
		Long: `A data directory knows its database, and refuses an older copy or another one. Use this when
that is the one you want, as after putting back a snapshot. Stop the directory's server first.

The database may lack what was applied lately, so every workspace is paused, as after a restore.`,
		Example: `  furrow database accept --data ./data
  FURROW_DATABASE=postgres://furrow@db/furrow furrow database accept --data /var/lib/furrow`,
		Args: console.Takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			done, err := storage.Accept(cmd.Context())
			if err != nil {
				return err
			}
			if !done.Changed {
				console.Say(cmd.OutOrStdout(), "%s takes %s already. Nothing was changed.", storage.DataDir, done.Location)
				return nil
			}
			console.Say(cmd.OutOrStdout(), "%s now belongs to %s. Every workspace is paused. Next:\n",
				storage.DataDir, done.Location)
			console.Say(cmd.OutOrStdout(), "  %s\n  furrow resume --all    # once you have checked what was applied later",
				startCommand(storage))
			return nil
		},
	}
	storageFlags(accept, &storage, defaultDataDir)
	parent := &cobra.Command{
		Use:     "database",
		Short:   "Change which database a data directory belongs to",
		Example: "  furrow database accept --data ./data",
	}
	return console.ParentCommand(parent, accept)
}

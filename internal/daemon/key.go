//go:build unix

package daemon

import (
	"github.com/spf13/cobra"

	"furrow/internal/console"
	"furrow/internal/server"
)

func keyCommand() *cobra.Command {
	var storage server.Storage
	add := &cobra.Command{
		Use:   "add",
		Short: "Append a new key to the key file",
		Long: `Append a new key to the key file. Nothing is sealed with it until ` + "`furrow key rotate`" + `.
Give every server the new file in between; they need no restart.`,
		Example: "  furrow key add --key-file /etc/furrow/key",
		Args:    console.Takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			id, err := storage.AddKey()
			if err == nil {
				console.Say(cmd.OutOrStdout(), "Added key %s to %s. Give every server that file, then run `furrow key rotate`.",
					id, storage.KeyPath())
			}
			return err
		},
	}
	rotate := &cobra.Command{
		Use:   "rotate",
		Short: "Encrypt the database with a new key, while servers serve",
		Long: `Encrypt the database with the last key of the key file. For SQLite, a new key is added first if
the last is the one in use. If this is interrupted, nothing is lost: run it again.`,
		Example: `  furrow key rotate --data ./data
  FURROW_DATABASE=postgres://furrow@db/furrow furrow key rotate --key-file /etc/furrow/key`,
		Args: console.Takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			done, err := storage.RotateKey(cmd.Context())
			if err == nil {
				console.Say(cmd.OutOrStdout(), "Encrypted %d values with key %s. Copy %s to where you keep it safe.",
					done.Resealed, done.To, storage.KeyPath())
				if done.Damaged > 0 {
					console.Say(cmd.OutOrStdout(), "No key opens %s. Run `furrow doctor --deep`.",
						console.CountOf(done.Damaged, "damaged value"))
				}
				console.Say(cmd.OutOrStdout(),
					"The database needs key %s no more, but earlier backups do. "+
						"Keep it with them, delete its line, and restart the servers.",
					done.From)
			}
			return err
		},
	}
	storageFlags(add, &storage, defaultDataDir)
	storageFlags(rotate, &storage, defaultDataDir)
	return console.ParentCommand(&cobra.Command{
		Use:     "key",
		Short:   "Rotate the encryption key",
		Example: "  furrow key rotate --data ./data",
	}, add, rotate)
}

//go:build unix

package daemon

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"furrow/internal/atomicfile"
	"furrow/internal/cli"
	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/server"
)

// storageFlags gives a command the server's flags that say where its data is, and their variables.
func storageFlags(cmd *cobra.Command, storage *server.Storage, dataDir string) {
	flags := cmd.Flags()
	flags.StringVar(&storage.DataDir, "data", dataDir, "the server's data directory; also FURROW_DATA")
	flags.StringVar(&storage.Database, "database", "",
		"the server's PostgreSQL URL; give one with a password as FURROW_DATABASE")
	flags.StringVar(&storage.KeyFile, "key-file", "", "the server's key file; also FURROW_KEY_FILE (default: DIR/key)")
	cmd.PreRun = func(*cobra.Command, []string) {
		for name, value := range map[string]*string{
			"data":     &storage.DataDir,
			"database": &storage.Database,
			"key-file": &storage.KeyFile,
		} {
			if !flags.Changed(name) {
				*value = cmp.Or(os.Getenv(twinOf(name)), *value)
			}
		}
	}
}

func backupCommand() *cobra.Command {
	var storage server.Storage
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the whole database into one encrypted file, while the server serves",
		Long: `Copy the whole database, as it is at one moment, into one encrypted file; - is standard output.
The server at FURROW_URL makes the copy. With --data or --database it is read directly, which
also works while no server runs.

The file does not hold the key that it needs. Keep a copy of the key file elsewhere.`,
		Example: `  furrow backup monday.furrow
  furrow backup - --data /var/lib/furrow | ssh vault 'cat > monday.furrow'`,
		Args: console.Takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			write := storage.Backup
			if storage == (server.Storage{}) {
				client, err := cli.NewClient()
				if err != nil {
					return err
				}
				write = client.Backup
			}
			return saveBackup(cmd, args[0], write)
		},
	}
	storageFlags(cmd, &storage, "")
	return cmd
}

func saveBackup(cmd *cobra.Command, path string, write func(context.Context, io.Writer) error) error {
	var size byteCounter
	var keys []string
	// The backup is read through as it is written, which catches a copy that a proxy has cut short.
	copyTo := func(out io.Writer) error {
		from, to := io.Pipe()
		defer from.Close()
		written := make(chan error, 1)
		go func() {
			err := write(cmd.Context(), to)
			written <- err
			to.CloseWithError(err)
		}()
		header, err := server.CheckBackup(io.TeeReader(from, io.MultiWriter(out, &size)))
		keys = header.Keys
		select {
		case cause := <-written:
			if cause != nil {
				return cause
			}
			return err
		default:
			return err
		}
	}
	var err error
	if _, isTerminal := console.TerminalOf(cmd.OutOrStdout()); path == "-" && isTerminal {
		return fault.New(fault.Invalid, "a backup is not text; name a file, or redirect the output")
	} else if path == "-" {
		err = copyTo(cmd.OutOrStdout())
	} else if info, statErr := os.Stat(path); statErr == nil && !info.Mode().IsRegular() {
		return fault.New(fault.Invalid, "%s is not a regular file; name one, or use - for standard output", path)
	} else {
		err = atomicfile.WriteFrom(path, 0o600, copyTo)
	}
	if err == nil {
		console.Say(cmd.ErrOrStderr(), "Backed up %s. Restoring it needs key %s, which is not in it.",
			humanize.IBytes(uint64(size)), strings.Join(keys, " and key "))
	}
	return err
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

func restoreCommand() *cobra.Command {
	var storage server.Storage
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new SQLite or PostgreSQL database from a backup",
		Long: `Fill a new database from a backup; - is standard input. It may be of either kind, whichever the
backup came from. Nothing is overwritten, and a backup that is not whole restores nothing.

A restored server starts paused, since its state may be older than the infrastructure. Plans and
state commands work. Check each workspace and resume it, or run ` + "`furrow resume --all`" + `.`,
		Example: `  furrow restore monday.furrow --data ./restored --key-file /safe/key
  FURROW_DATABASE=postgres://furrow@db/furrow furrow restore monday.furrow --key-file ./data/key
  furrow restore monday.furrow --key-file /safe/key --dry-run`,
		Args: console.Takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in := cmd.InOrStdin()
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				in = file
			}
			header, err := storage.Restore(cmd.Context(), in, dryRun)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			taken := header.TakenAt.Format(time.RFC3339)
			if dryRun {
				console.Say(cmd.OutOrStdout(), "The backup of %s is whole, and the key opens it.", taken)
				return nil
			}
			console.Say(cmd.OutOrStdout(), "Restored the backup of %s. Every workspace is paused. Stop the old server, then:\n",
				taken)
			console.Say(cmd.OutOrStdout(),
				"  %s\n  . %s\n  furrow resume --all    # once you have checked what was applied after the backup; "+
					"if nothing was, add --nothing-applied-since",
				startCommand(storage), console.ShellWord(filepath.Join(storage.DataDir, "env")))
			return nil
		},
	}
	storageFlags(cmd, &storage, defaultDataDir)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only check that the backup is whole, and that the key opens it")
	return cmd
}

// startCommand returns the command that starts a server on this storage. It leaves out the database's URL, which may
// hold a password.
func startCommand(storage server.Storage) string {
	return console.TextIf(storage.Database != "", "FURROW_DATABASE=URL ") + "furrow server --data " +
		console.ShellWord(storage.DataDir) +
		console.TextIf(storage.KeyFile != "", " --key-file "+console.ShellWord(storage.KeyFile))
}

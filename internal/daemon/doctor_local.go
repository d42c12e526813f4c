//go:build unix

package daemon

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"furrow/internal/console"
	"furrow/internal/core/engine"
	"furrow/internal/server"
	"furrow/internal/terraform/cliconfig"
	"furrow/internal/worker/release"
	"furrow/internal/worker/sandbox"
)

// workerDir returns where the worker of a data directory keeps its files. That is the directory itself, except for a
// server's embedded worker.
func workerDir(dataDir string) (dir string, standalone bool) {
	if _, err := os.Stat(filepath.Join(dataDir, "spool")); err == nil {
		return dataDir, true
	}
	return filepath.Join(dataDir, "worker"), false
}

func (f *findings) checkData(ctx context.Context, storage server.Storage, deep bool) {
	worker, standalone := workerDir(storage.DataDir)
	if storage.DataDir == "" && storage.KeyFile == "" && !deep {
		f.add(verdictWarning, "data", "The database was not checked, for want of its key. Give --data or --key-file.")
	} else if !standalone || storage.Database != "" || deep {
		f.checkDatabase(ctx, storage, deep)
	}
	if storage.DataDir == "" {
		return
	}
	f.checkDisks(storage.DataDir)
	unsaved := filepath.Join(worker, "unsaved")
	if entries, _ := os.ReadDir(unsaved); len(entries) > 0 { // It is absent until there is something.
		f.add(verdictProblem, "unsaved state",
			"%s holds %s that the server did not take. Compare with `furrow state pull`, push what is missing, "+
				"then delete them.",
			unsaved, console.CountOf(len(entries), "file"))
	}
}

func (f *findings) checkDatabase(ctx context.Context, storage server.Storage, deep bool) {
	found, err := storage.Inspect(ctx)
	if err != nil {
		f.add(verdictProblem, "data", "%v", err)
		return
	}
	f.add(verdictOK, "data", "The database opens with key %s, from %s.", found.Current, storage.KeyPath())
	if found.WriteError != nil {
		f.add(verdictProblem, "database", "It takes no writes; it may be read-only, or its disk full: %v", found.WriteError)
	}
	f.checkRotation(found.IDs())
	if info, err := os.Stat(storage.KeyPath()); err == nil && info.Mode().Perm()&0o007 != 0 {
		f.add(verdictWarning, "key file", "Every user can read it. Run `chmod 600 %s`.", console.ShellWord(storage.KeyPath()))
	}
	if len(found.Spare) > 0 {
		f.add(verdictWarning, "key file",
			"The database does not use key %s. Rotate to a new one; keep an old one with its backups, and delete its line.",
			strings.Join(found.Spare, ", "))
	}
	if deep {
		f.checkValues(ctx, storage)
	}
}

// checkMachine checks what a worker needs of this machine. It only warns, since the machine may not run a worker.
func (f *findings) checkMachine(ctx context.Context, dataDir string) {
	releases := release.Config{Path: os.Getenv("PATH")}
	if worker, _ := workerDir(dataDir); dataDir != "" {
		releases.CacheDir = filepath.Join(worker, "engines")
	}
	for _, binary := range []engine.Binary{engine.Tofu, engine.Terraform} {
		if versions, err := releases.Installed(ctx, binary); err != nil {
			f.add(verdictWarning, string(binary), "%v", err)
		} else if len(versions) > 0 {
			f.add(verdictOK, string(binary), "%s.", strings.Join(versions, ", "))
		} else {
			f.add(verdictOK, string(binary), "None is installed. A worker here downloads it, unless it is --offline.")
		}
	}
	if _, err := exec.LookPath("git"); err != nil {
		f.add(verdictWarning, "git", "It is not on PATH. A worker here needs it for git sources and modules.")
	}
	if _, err := cliconfig.ProviderInstallation(os.Getenv("TF_CLI_CONFIG_FILE")); err != nil {
		f.add(verdictWarning, "providers", "A worker here would not start: %v", err)
	}
	f.checkLimits(dataDir)
	switch support := sandbox.Detect(); {
	case !support.Usable():
		f.add(verdictWarning, "sandbox",
			"This system has no usable Landlock, so a worker here needs --no-sandbox. Use Linux 5.19 or later.")
	default:
		f.add(
			verdictOK, "sandbox", "Landlock version %d.%s", support,
			console.TextIf(len(support.Gaps()) > 0, " A run can still "+strings.Join(support.Gaps(), ", and ")+"."),
		)
		if mounts := sandbox.DetectMounts(); mounts.Usable() {
			f.add(verdictOK, "/tmp", "Each run of a worker that starts as this command did gets its own.")
		} else {
			f.add(verdictWarning, "/tmp", "%s", mounts.Advice())
		}
	}
}

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/buildinfo"
	"furrow/internal/core/engine"
	"furrow/internal/testenv"
)

// installFromClone commits the working tree to a new repository, tags it, clones that and runs `go install`.
// It returns the directory with the program, and the commit. No source is left.
func installFromClone(t *testing.T, tag string) (bin, commit string) {
	sh := newShell(t, "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
		"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
	sh.ok("git", "init", "--quiet", "--bare", "origin")
	origin := sh.with("GIT_DIR="+sh.path("origin"), "GIT_WORK_TREE="+testenv.Root())
	origin.dir = testenv.Root()
	commit = strings.TrimSpace(origin.ok("sh", "-ec",
		`git add --all; git commit -qm release; git tag "$0"; git rev-parse HEAD`, tag).stdout.String())
	sh.ok("git", "clone", "--quiet", "file://"+sh.path("origin"), "clone")
	// With this process's settings, which have -trimpath under make, the build cache has every package.
	bin = t.TempDir()
	builder := shell{t: t, dir: sh.path("clone"), env: append(os.Environ(), "GOBIN="+bin)}
	builder.ok("go", "install", "-buildvcs=true", "-ldflags=-s -w", "./cmd/furrow")
	must(t, os.RemoveAll(sh.path("clone")))
	return bin, commit
}

// withoutEngine returns a shell with the furrow in bin, and no engine.
func withoutEngine(t *testing.T, bin string, env ...string) shell {
	sh := newShell(t)
	path := slices.DeleteFunc(filepath.SplitList(sh.getenv("PATH")), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "tofu"))
		return err == nil
	})
	return sh.with("PATH="+bin+":"+strings.Join(path, ":"), "TMPDIR="+sh.dir).with(env...)
}

func TestDemoWorksAfterGoInstallWithNoEngineAndNoCheckout(t *testing.T) {
	t.Parallel()
	bin, commit := installFromClone(t, "v1.2.3")
	releases := testenv.NewReleaseServer(t)
	releases.Add(engine.Tofu, "1.11.5", testenv.Program(t, "tofu"))
	sh := withoutEngine(
		t, bin, "FURROW_OFFLINE=", "FURROW_TOFU_MIRROR="+releases.TofuMirror, "FURROW_RELEASE_KEY="+releases.KeyFile,
	)
	equal(t, "the version", decode[buildinfo.Build](sh.ok("furrow", "version", "-o", "json")),
		buildinfo.Build{
			Version:  "v1.2.3",
			Commit:   commit,
			Go:       runtime.Version(),
			Platform: runtime.GOOS + "/" + runtime.GOARCH,
		})

	demo := sh.start("furrow", "demo")
	t.Cleanup(func() { demo.stop(syscall.SIGINT) })
	demo.awaitOutput("Ctrl-C destroys everything").says("There is no tofu on PATH")
	dirs, _ := filepath.Glob(sh.path("furrow-demo-*"))
	equal(t, "the number of the demo's directories", len(dirs), 1)
	sh.ok("sh", "-c", `. "$0/env" && cat "$0/www/index.html" && tofu version && furrow __complete get ws p`,
		dirs[0]).says("Hello", "OpenTofu v1.11.5", "page pet")

	demo.stop(syscall.SIGINT).exits(0).says("Stopped the server and removed")
	_, err := os.Stat(dirs[0])
	equal(t, "whether the demo's directory is gone", os.IsNotExist(err), true)
}

func TestDemoSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	withoutEngine(t, binDir).run("furrow", "demo").exits(1).says("FURROW_OFFLINE")
	withoutEngine(
		t, binDir, "FURROW_OFFLINE=", "FURROW_TOFU_MIRROR=http://"+testenv.FreeAddr(t),
	).run("furrow", "demo").exits(1).says("TF_CLI_CONFIG_FILE")
}

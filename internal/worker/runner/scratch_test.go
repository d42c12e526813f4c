package runner

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/archive"
	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/terraform/cliconfig"
	"furrow/internal/worker/runenv"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/workdir"
)

// confine makes the bench a confined worker whose home holds this AWS credential, and returns that home.
func (b *bench) confine(credential string, allowed ...string) string {
	home := b.TempDir()
	b.check(os.Mkdir(filepath.Join(home, ".aws"), 0o700))
	b.check(os.WriteFile(filepath.Join(home, ".aws", "credentials"), []byte(credential), 0o600))
	s := &b.settings
	s.Environ = append(s.Environ, "HOME="+home)
	shared := append(
		cliconfig.ProviderDirs(s.ProviderInstallation), filepath.Join(s.DataDir, "providers", "packages"),
		s.Releases.CacheDir,
	)
	getenv := func(name string) string { return map[string]string{"HOME": home}[name] }
	options := sandbox.Options{Write: allowed, Private: []string{s.DataDir, workdir.TempRoot(s.WorkRoot)}}
	s.Sandbox = must(sandbox.NewPolicy(options, shared, runenv.Inherited(s.Environ), getenv))
	return home
}

// planContent returns all the text in the saved plan's archive, and in the archive within it.
func (b *bench) planContent() string {
	dir := b.TempDir()
	options := archive.UnpackOptions{OutsideLinks: true}
	b.check(archive.Unpack(bytes.NewReader(b.plan), dir, options))
	b.check(archive.Unpack(
		bytes.NewReader(must(os.ReadFile(filepath.Join(dir, scratchFile)))), filepath.Join(dir, "scratch"), options,
	))
	var all strings.Builder
	b.check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all.Write(must(os.ReadFile(path)))
		}
		return err
	}))
	return all.String()
}

func TestAnApplyFindsWhatItsPlanLeftInItsHomeAndTmp(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		world := t.TempDir()
		b := newBench(t, binary, "")
		b.confine("first-credential", world)
		tmp := "$TMPDIR"
		if b.settings.Sandbox.Mounts.Usable() {
			tmp = "/tmp"
		}
		b.files["build"] = fmt.Sprintf(`set -e; cd; test ! -e built; echo in-home > built; echo in-tmp > %s/built
			printf %%s-token cached > .aws/cache; echo in-tmpdir > $TMPDIR/other; printf %%s $TMPDIR/other`, tmp)
		b.files["deploy"] = fmt.Sprintf(`set -e; cd; cat built %s/built $1 .aws/* > %[2]s/found; touch %[2]s/waits
			until grep -q renewed .aws/credentials; do sleep 0.05; done`, tmp, world)
		b.files["main.tf"] = `
			data "local_command" "build" {
			  command   = "sh"
			  arguments = ["build"]
			}
			resource "terraform_data" "deploy" {
			  input = [pathexpand("~"), data.local_command.build.stdout]
			  provisioner "local-exec" { command = "sh deploy ${data.local_command.build.stdout}" }
			}`
		b.do(protocol.JobPlan, run.Succeeded)
		content := b.planContent()
		if strings.Contains(content, "first-credential") || strings.Contains(content, "cached-token") ||
			!strings.Contains(content, "in-home\n") {
			t.Error("the plan's archive holds a credential, or lacks the home")
		}

		home := b.confine("second-credential", world)
		wait := b.start(b.spool(protocol.JobApply))
		b.await(filepath.Join(world, "waits"))
		b.check(os.WriteFile(filepath.Join(home, ".aws", "credentials"), []byte("renewed"), 0o600))
		wait(run.Succeeded)
		if got := string(
			must(os.ReadFile(filepath.Join(world, "found"))),
		); got != "in-home\nin-tmp\nin-tmpdir\nsecond-credential" {
			t.Errorf("the apply found %q", got)
		}
		if again := b.do(protocol.JobPlan, run.Succeeded); again.Plan.HasChanges {
			t.Errorf("the paths have changed:\n%s", again.log)
		}
		if left := must(workdir.ForWorkspace(b.settings.WorkRoot, b.job.WorkspaceID)).Temp(); exists(left) {
			t.Errorf("%s is left", left)
		}
	})
}

func TestAPathInTheWorkersHomeStaysAsItWasPlanned(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, `
		resource "terraform_data" "a" { triggers_replace = pathexpand("~/.ssh/id") }
		output "path" { value = terraform_data.a.triggers_replace }`)
	home := b.confine("")
	policy := b.settings.Sandbox
	b.settings.Sandbox = nil
	b.do(protocol.JobPlan, run.Succeeded)

	// A plan of the first release has no scratch space in its archive.
	dir := t.TempDir()
	var packed bytes.Buffer
	b.check(archive.Unpack(bytes.NewReader(b.plan), dir, archive.UnpackOptions{OutsideLinks: true}))
	b.check(os.Remove(filepath.Join(dir, scratchFile)))
	b.check(archive.Pack(&packed, dir, archive.PackOptions{OutsideLinks: true}))
	b.plan, b.settings.Sandbox = packed.Bytes(), policy

	b.do(protocol.JobApply, run.Succeeded)
	b.contains(b.output("path"), home)
	again := b.do(protocol.JobPlan, run.Succeeded)
	if again.Plan.HasChanges {
		t.Errorf("the new home replaces a resource:\n%s", again.log)
	}
	b.contains(again.log, "keeps the worker's home")
}

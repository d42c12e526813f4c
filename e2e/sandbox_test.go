package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
	"furrow/internal/worker/sandbox"
)

// needLandlock fails rather than skips: a kernel without it would leave all confinement untested.
func needLandlock(t *testing.T) {
	t.Helper()
	if !sandbox.Detect().Usable() {
		t.Fatal("THIS KERNEL HAS NO LANDLOCK, so the sandbox cannot be tested; " +
			"run the tests on Linux 5.19 or later with Landlock on")
	}
}

// withAndWithoutSandbox gives test the flag that chooses, so that each probe is also seen to succeed.
func withAndWithoutSandbox(t *testing.T, test func(t *testing.T, confined bool, flag string)) {
	t.Parallel()
	needLandlock(t)
	for name, confined := range map[string]bool{"confined": true, "no-sandbox": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, confined, fmt.Sprint("--no-sandbox=", !confined))
		})
	}
}

func execModule(command string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = %s }\n}\n",
		quote(command))
}

// The harness lets runs write the directory that holds all of a test's own, so the data directory,
// the work root, the key and the home directory all lie in an allowed path here.
func TestSandboxHidesFurrowFromALocalExec(t *testing.T) {
	withAndWithoutSandbox(t, func(t *testing.T, confined bool, flag string) {
		world := ledger{shell{t: t, dir: t.TempDir()}}
		home := shell{t: t, dir: t.TempDir()}.write(files{
			"key":                                strings.Repeat("ab", 32),
			".config/furrow/credentials.json":    "{}",
			".terraform.d/credentials.tfrc.json": "{}",
			"notes":                              "",
		})
		s := newServer(t, flag, "--key-file="+home.path("key"), "HOME="+home.dir, "FURROW_SANDBOX_READ=/proc")
		s.host.write(files{"worker/providers/packages/p/provider": "program", "worker/engines/e/engine": "program"})
		world.set("other.held")
		s.apply(inlineDoc("other", execModule(fmt.Sprintf(
			`echo > $TMPDIR/file; echo $TMPDIR > %[1]s/temp; echo $PPID > %[1]s/engine; pwd > %[1]s/other.waits; `+
				`while [ -e %[1]s/other.held ]; do sleep 0.1; done`,
			world.dir)))).exits(0)
		world.awaitHeld("other")
		spools, err := filepath.Glob(s.host.path("worker/spool/*/job.json"))
		must(t, err)
		other := func(name string) string { return strings.TrimSpace(world.read(name)) }
		provider := s.host.path("worker/providers/packages/p/provider")
		engine := s.host.path("worker/engines/e/engine")
		server := s.process.cmd.Process.Pid

		const runner = `$(cut -d' ' -f4 /proc/$ENGINE/stat)`
		denied := map[string]string{
			"read the database":             "cat " + s.host.path("furrow.db"),
			"list the data directory":       "ls " + s.host.dir + " | grep furrow.db",
			"read the key":                  "cat " + home.path("key"),
			"link to the key":               "ln " + home.path("key") + " " + world.path("key"),
			"read the admin token":          "cat " + s.host.path("env"),
			"read a saved login":            "cat " + home.path(".config/furrow/credentials.json"),
			"read the stock CLI's login":    "cat " + home.path(".terraform.d/credentials.tfrc.json"),
			"read a spool":                  "cat " + spools[0],
			"read another run's module":     "cat " + other("other.waits") + "/*.tf",
			"write in another run's tree":   "touch " + other("other.waits") + "/planted",
			"read another run's temp files": "cat " + other("temp") + "/file",
			"read another run's variables":  "cat /proc/" + other("engine") + "/environ",
			"read the server's environment": fmt.Sprintf("grep FURROW_ /proc/%d/environ", server),
			"read the server's memory map":  fmt.Sprintf("grep furrow /proc/%d/maps", server),
			"go by the server's root":       fmt.Sprintf("ls /proc/%d/root/", server),
			"read the runner's environment": "grep PATH= /proc/" + runner + "/environ",
			"write a provider":              "chmod u+w " + provider + "; echo x >> " + provider,
			"truncate a provider":           "truncate -s 1 " + provider,
			"write a provider by a link":    "ln " + provider + " linked && echo x >> linked",
			"add a provider":                "mkdir " + s.host.path("worker/providers/packages/q"),
			"write an engine":               "echo x >> " + engine,
			"remove an engine":              "rm " + engine,
		}
		if os.Geteuid() == 0 {
			denied["open the server's memory"] = fmt.Sprintf("true < /proc/%d/mem", server)
		}
		if s.run("unshare", "--mount", "true").cmd.ProcessState.Success() {
			denied["chmod a provider"] = "chmod 700 " + provider
		}
		if gaps := strings.Join(sandbox.Detect().Gaps(), "; "); strings.Contains(gaps, "signal") {
			t.Logf("NOT TESTED, since on this kernel a run can still: %s", gaps)
		} else {
			denied["signal the server"] = fmt.Sprintf("kill -0 %d", server)
			denied["signal the runner"] = "kill -0 " + runner
			denied["signal another run"] = "kill -0 " + other("engine")
		}
		allowed := map[string]string{
			"use its tree":         "echo x > a && mkdir d && mv a d && chmod +x d/a && tar cf t d && tar xf t",
			"use its temp files":   "mv $(mktemp) .",
			"use its home":         "mkdir -p ~/.cache/tool && echo x > ~/.cache/tool/f",
			"signal its own":       "kill -0 $ENGINE",
			"read a provider":      "cat " + provider,
			"write beside the key": "echo x >> " + home.path("notes"),
		}

		script, want := "ENGINE=$1\n", ""
		for i, probes := range []map[string]string{allowed, denied} {
			for _, name := range slices.Sorted(maps.Keys(probes)) {
				script += fmt.Sprintf("if (%s) >/dev/null 2>&1; then echo \"%s: true\"; else echo \"%[2]s: false\"; fi\n",
					probes[name], name)
				want += fmt.Sprintf("%s: %t\n", name, i == 0 || !confined)
			}
		}
		world.write(files{"probes": script})
		s.settle(inlineDoc("probe", execModule("sh "+world.path("probes")+" $PPID > "+world.path("found"))))
		equal(t, "what a run can do", "\n"+world.read("found"), "\n"+want)
		world.clear("other.held")
		s.awaitPhase("other", workspace.Ready)
	})
}

func TestSandboxLetsARunReachItsCloudAndNamedCredentials(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	secrets := shell{t: t, dir: t.TempDir()}.write(files{
		"aws": "aws\n", "google": "google\n", "ssh-key": "key\n", "listed/file": "listed\n", "unnamed": "unnamed\n",
		"home/.aws/config": "config\n", "home/.ssh/id": "id\n", "pod/..1/token": "old\n",
	})
	secrets.in("pod").ok("sh", "-c", "ln -s ..1 ..data && ln -s ..data/token token")
	s, world := newLedgerServer(t, "HOME="+secrets.path("home"), "FURROW_SANDBOX_READ="+secrets.path("listed"),
		"AWS_SHARED_CREDENTIALS_FILE="+secrets.path("aws"), "AWS_WEB_IDENTITY_TOKEN_FILE="+secrets.path("pod/token"),
		"GOOGLE_APPLICATION_CREDENTIALS="+secrets.path("google"), "GIT_SSH_COMMAND=ssh -i "+secrets.path("ssh-key"))

	world.set("app.held")
	s.apply(inlineDoc("app", execModule(fmt.Sprintf(`set -e; cd %s
cat $AWS_SHARED_CREDENTIALS_FILE $GOOGLE_APPLICATION_CREDENTIALS ~/.aws/config ~/.ssh/id `+
		`%[2]s/ssh-key %[2]s/listed/file $AWS_WEB_IDENTITY_TOKEN_FILE > entries
(echo x >> $AWS_SHARED_CREDENTIALS_FILE) || echo unchanged >> entries
ls /etc/ssl/certs > /dev/null; getent hosts localhost > /dev/null
bash -c 'true > /dev/tcp/%[3]s' && echo connected >> entries
echo yes > app.waits; while [ -e app.held ]; do sleep 0.1; done
cat $AWS_WEB_IDENTITY_TOKEN_FILE >> entries`, world.dir, secrets.dir, strings.Replace(
		strings.TrimPrefix(s.client.URL, "http://"), ":", "/", 1,
	))))).exits(0)
	world.awaitHeld("app")
	secrets.in("pod").write(files{"..2/token": "new\n"}).ok("sh", "-c", "ln -sfn ..2 ..data && rm -r ..1")
	world.clear("app.held")
	s.awaitPhase("app", workspace.Ready)
	world.records("aws google config id key listed old unchanged connected new")

	// A run's own variable opens nothing.
	s.apply(doc("Profile", "p", "{env: {AWS_CONFIG_FILE: "+quote(secrets.path("unnamed"))+"}}")).exits(0)
	s.apply(inlineDoc("nosy", execModule("cat $AWS_CONFIG_FILE"), "profiles: [p]")).exits(0)
	s.await("nosy", "told why it failed", func(st *protocol.WorkspaceStatus) bool {
		return strings.Contains(st.Message, "FURROW_SANDBOX_ALLOW")
	})
	s.ok("furrow", "logs", "nosy").says("cat: "+secrets.path("unnamed"), "FURROW_SANDBOX_ALLOW")
}

// The function fails on a file that it cannot read, so a replay holds only if it is confined as its plan was.
func TestSandboxHoldsProvidersInPlansAndReplays(t *testing.T) {
	withAndWithoutSandbox(t, func(t *testing.T, confined bool, flag string) {
		for _, resident := range []string{"", testenv.ProbeAddress} {
			e := newProbeEstate(t, flag, "--resident-providers="+resident)
			e.host.write(files{"secret": "seen"})
			e.cloud.write(files{"f": "open"})
			e.settle(inlineDoc("ws", e.probeModule(fmt.Sprintf(`data "probe_read" "f" { name = "f" }
output "o" { value = "${data.probe_read.f.value}:${try(provider::probe::read(%q), "")}" }`, e.host.path("secret")))))
			e.publishes("ws", map[bool]string{true: `"open:"`, false: `"open:seen"`}[confined])
			if !confined {
				return
			}
			e.traced("ws")
		}
	})
}

func TestSandboxHoldsGit(t *testing.T) {
	withAndWithoutSandbox(t, func(t *testing.T, confined bool, flag string) {
		s, world := newLedgerServer(t, flag, "FURROW_WEBHOOK_SECRET=the-hook-secret", "UNRELATED=a-worker-secret")
		ssh := fmt.Sprintf("(env; cat %s; echo end) > %s 2>&1; false", s.host.path("env"), world.path("seen"))
		s.apply(doc(
			"Profile", "p", "{env: {GIT_SSH_VARIANT: ssh, GIT_SSH_COMMAND: "+quote(ssh)+"}}",
		) + sourceDoc("ws", "git::ssh://git@127.0.0.1/repo.git", "profiles: [p]")).exits(0)
		eventually(t, "git's call of ssh", func() bool { return strings.HasSuffix(world.read("seen"), "end\n") })
		equal(t, "whether git read the admin token", strings.Contains(world.read("seen"), s.client.Token), !confined)
		equal(t, "whether git got the server's variables", strings.Contains(world.read("seen"), "the-hook-secret"), false)
		equal(t, "whether git got unrelated variables", strings.Contains(world.read("seen"), "a-worker-secret"), !confined)

		// A repository on this machine needs no allowance.
		repo := newShell(t)
		commitSourceTree(repo, "one")
		s.settle(sourceDoc("local", "git::file://"+repo.dir+"//app"))
	})
}

// The runner is not confined, and reads and writes these files after a module's code has run.
func TestRunnerFollowsNoLinkOutOfARunsDirectory(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	const state = `{"version": 4, "serial": 99, "lineage": "someone-elses", "outputs": {"o": {"type": ` +
		`"string", "value": "stolen"}}, "resources": []}`
	s := newServer(t)
	victim := s.host.write(files{"victim": state}).path("victim")
	s.apply(inlineDoc("errored", execModule("ln -s "+victim+" errored.tfstate")) +
		inlineDoc("state", execModule("ln -sf "+victim+" ../state/state/terraform.tfstate"))).exits(0)
	for _, name := range []string{"errored", "state"} {
		s.awaitPhase(name, workspace.Held)
		s.ok("furrow", "logs", name).says("path escapes")
		s.run("furrow", "state", "list", name, "-o", "json").hides("someone-elses")
		s.run("furrow", "state", "pull", name).hides("stolen")
	}

	// The gateway, which is part of the runner, writes the log of providers.
	s.apply(
		doc(
			"Profile", "log", "{env: {TF_LOG_PROVIDER: trace, TF_LOG_PATH: "+quote(victim)+"}}",
		)+inlineDoc("log", `resource "null_resource" "a" {}`, "profiles: [log]"),
		"--wait",
	)
	equal(t, "the file outside", s.host.read("victim"), state)
}

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/testenv"
)

// newMirroredServer starts a server that may download these versions of both engines. Each release
// reports its own version, and leaves all other work to the pinned engine.
func newMirroredServer(t *testing.T, versions ...string) (*server, *testenv.ReleaseServer) {
	releases, sh := testenv.NewReleaseServer(t), newShell(t)
	for _, binary := range []engine.Binary{engine.Tofu, engine.Terraform} {
		for _, version := range versions {
			name := string(binary) + version
			sh.write(files{
				name: fmt.Sprintf("#!/bin/sh\n[ \"$1\" = version ] || exec '%s' \"$@\"\n%s",
					testenv.Program(t, string(binary)), testenv.FakeEngine(binary, version)),
			})
			releases.Add(binary, version, sh.path(name))
		}
	}
	// The releases are scripts that start the pinned engines.
	return newServer(
		t, "FURROW_SANDBOX_READ="+filepath.Dir(testenv.BinDir()), "FURROW_OFFLINE=false",
		"--tofu-mirror="+releases.TofuMirror, "--terraform-mirror="+releases.TerraformMirror,
		"--release-key="+releases.KeyFile,
	), releases
}

func requiring(constraint string) string {
	return "terraform { required_version = \"" + constraint + "\" }\n"
}

func TestEngineVersionComesFromSpecThenFileThenConstraints(t *testing.T) {
	t.Parallel()
	s, releases := newMirroredServer(t, "1.9.8", "1.10.2", "1.20.9", "1.20.10", "1.21.0-alpha1", "2.0.0")
	cases := []struct {
		name, choice, want string
		tree               files
	}{
		{"spec-wins", "{version: 1.10.2}", "tofu 1.10.2", files{".opentofu-version": "1.9.8"}},
		{"spec-constraint", `{version: "< 1.11"}`, "tofu 1.10.2", nil},
		{"regex", `{version: "latest:^1.10"}`, "tofu 1.10.2", nil},
		{"latest", "{version: latest}", "tofu 2.0.0", nil},
		{"min-required", "{version: min-required}", "tofu 1.10.2", files{"v.tf": requiring("> 1.9.8")}},
		{
			"crlf-file", "{binary: terraform}", "terraform 1.9.8",
			files{".terraform-version": "v1.9.8 \r\n\r\n", ".opentofu-version": "2.0.0"},
		},
		{"no-alpha", "{}", "tofu 1.20.10", files{"v.tf": requiring("~> 1.8")}},
		{"loaded-files-only", "{}", "tofu 1.20.9", files{
			"v.tf":             requiring(">= 1.6") + "# " + requiring("1.2.0") + `module "child" { source = "./child" }`,
			"child/main.tf":    requiring("< 2, != 1.20.10"),
			"examples/main.tf": requiring("1.3.0"),
		}},
	}
	var docs string
	for _, c := range cases {
		s.in(c.name).write(c.tree).write(files{"main.tf": `output "o" { value = 1 }`})
		docs += sourceDoc(c.name, "./"+c.name, "engine: "+c.choice)
	}
	s.settle(docs)
	for _, c := range cases {
		used := s.declaredStatus(c.name).Engine
		equal(t, "the engine of "+c.name, string(used.Binary)+" "+used.Version, c.want)
	}
	equal(t, "the downloads of a version that three runs wanted at once", releases.Downloads(engine.Tofu, "1.10.2"), 1)

	s.write(files{"garbled/main.tf": `output "o" { value = 1 }`, "garbled/.opentofu-version": "one point nine"})
	s.apply(sourceDoc("garbled", "./garbled"), "--wait").exits(1).says(".opentofu-version:1")
	s.apply(
		inlineDoc("clash", requiring(">= 1.10"), "engine: {version: 1.9.8}"), "--wait",
	).exits(1).says("1.9.8", ">= 1.10")

	s.process.stop(syscall.SIGTERM)
	s.host = s.host.with("FURROW_OFFLINE=true")
	s.boot()
	requests := releases.Requests()
	s.settle(inlineDoc("cached", `output "o" { value = 1 }`, `engine: {version: "< 1.11"}`))
	equal(t, "the version chosen offline", s.declaredStatus("cached").Engine.Version, "1.10.2")
	s.apply(
		inlineDoc("uncached", `output "o" { value = 1 }`, "engine: {version: 1.9.8}"), "--wait",
	).exits(1).says("1.9.8", "offline")
	equal(t, "the requests to the mirror", releases.Requests(), requests)
}

func TestTamperedEngineNeverRuns(t *testing.T) {
	t.Parallel()
	s, releases := newMirroredServer(t, "1.10.2")
	app := inlineDoc("app", echoModule, "vars: {v: 1}", "engine: {version: 1.10.2}")
	releases.Tamper(testenv.AlteredArchive)
	s.apply(app, "--wait").exits(1).says("damaged or altered")
	for _, how := range []testenv.Tampering{testenv.AlteredChecksums, testenv.ForeignSignature} {
		releases.Tamper(how)
		s.run("furrow", "retry", "app", "--wait").exits(1).says("no valid signature")
	}
	releases.Tamper(testenv.Honest)
	s.ok("furrow", "retry", "app", "--wait")
	s.publishes("app", "1")
}

const randomIDModule = `resource "random_id" "a" { byte_length = 4 }
output "o" { value = random_id.a.byte_length }`

func TestConcurrentRunsShareAColdProviderCache(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--workers=6")
	var docs string
	var names []string
	for i, binary := range strings.Fields("tofu terraform tofu terraform tofu terraform") {
		names = append(names, fmt.Sprint("ws", i))
		docs += inlineDoc(names[i], randomIDModule, "engine: {binary: "+binary+"}")
	}
	s.settle(docs)
	s.hasRun(1, names...)
}

func TestLockFileMeansWhatItMeansToThePlainCLI(t *testing.T) {
	t.Parallel()
	const lockFile = ".terraform.lock.hcl"
	s, plain := newServer(t), newShell(t).write(files{"main.tf": randomIDModule})
	plain.ok("tofu", "init")
	lock := plain.read(lockFile)
	s.in("good").write(files{"main.tf": randomIDModule, lockFile: lock})
	s.settle(sourceDoc("good", "./good"))

	before, _, _ := strings.Cut(lock, "hashes")
	foreign := files{
		"main.tf": randomIDModule,
		lockFile:  before + "hashes = [\"h1:" + strings.Repeat("A", 43) + "=\"]\n}\n",
	}
	newShell(t).write(foreign).run("tofu", "init").exits(1).says("checksums")
	s.in("foreign").write(foreign)
	s.apply(sourceDoc("foreign", "./foreign"), "--wait").exits(1).says("checksums", "providers lock -platform=")
	equal(t, "the time of the retry", s.declaredStatus("foreign").RetryAt, time.Time{})
}

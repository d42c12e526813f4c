package testenv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// ProbeAddress is the test provider's source address, the same on both engines.
const ProbeAddress = "furrow.test/furrow/probe"

// RequireProbe is the block that a module needs to use the test provider.
const RequireProbe = "terraform {\n  required_providers {\n    probe = { source = \"" + ProbeAddress + "\" }\n  }\n}\n"

// Probe is the test provider, which speaks protocol 6. A name is that of a file in the directory of its configuration.
//
//	provider "probe"        { directory, region }  an object is seen only with the region and PROBE_ACCOUNT that made it
//	resource "probe_file"   { name, content, secret }  secret is write-only
//	resource "probe_object" { owner, name, shape, value }  lives in the ledger.Ledger at PROBE_LEDGER;
//	                                  only value changes in place
//	list "probe_file"       {}                         ListResource streams a message per file; no plan streams
//	data "probe_read"       { name }  value is the file's content
//	data "probe_cached"     { name }  value is the content at the process's first read
//	data "probe_random"     { name }  value is new at each read
//	data "probe_draw"       { name }  value begins with name, and is new at each read until
//	                                  an object in the ledger has one such
//	data "probe_slow"       { name }  waits for the file to exist, or for Stop; logs "waiting" and "stopped"
//	data "probe_copy"       { name }  copies the file to the working directory; value is always "copied"
//	ephemeral "probe_token" {}        value starts with "probe-token-"
//	provider::probe::read(path)       the content of any file, or ""
//
// It panics when a resource or data source reads a file whose content is "panic".
// It logs its start and each call to the file that PROBE_LOG names; see ProbeLog.
type Probe struct {
	// Config is a CLI configuration file that offers it beside the pinned providers.
	Config string
	// Mirror is the filesystem mirror that holds it, and Path its program.
	Mirror, Path string
}

// TestProvider builds the test provider, unless it is up to date.
func TestProvider(t testing.TB) Probe {
	t.Helper()
	probe, err := BuildProbe()
	if err != nil {
		t.Fatalf("build the test provider: %v", err)
	}
	return probe
}

// BuildProbe is TestProvider for a program that is not a test.
var BuildProbe = sync.OnceValues(func() (Probe, error) {
	dir := filepath.Join(Root(), "bin", "testprovider")
	p := Probe{Config: filepath.Join(dir, "mirror.tfrc"), Mirror: filepath.Join(dir, "mirror")}
	p.Path = filepath.Join(
		p.Mirror, ProbeAddress, "1.0.0", runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-probe_v1.0.0",
	)
	pinned, err := filepath.EvalSymlinks(filepath.Join(Root(), ".tools", "mirror"))
	if err := errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return p, err
	}
	// The tests of several packages run at once.
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return p, fmt.Errorf("lock the test provider's directory: %w", err)
	}
	defer lock.Close()
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", p.Path, "./internal/testprovider")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return p, fmt.Errorf("%w\n%s", err, output)
	}
	config := fmt.Appendf(nil,
		"provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n  filesystem_mirror {\n    path = %q\n  }\n}\n",
		pinned, p.Mirror)
	if err := os.WriteFile(p.Config+".new", config, 0o644); err != nil {
		return p, err
	}
	return p, os.Rename(p.Config+".new", p.Config)
})

// ProbeEvent is a line of the test provider's log.
type ProbeEvent struct {
	Pid int
	// Name is a method, such as "ReadResource", or "start", "waiting" or "stopped".
	Name string
}

// ProbeLog returns what the test provider's processes have logged to a file so far.
func ProbeLog(t testing.TB, path string) []ProbeEvent {
	t.Helper()
	log, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	var events []ProbeEvent
	for line := range strings.Lines(string(log)) {
		if !strings.HasSuffix(line, "\n") {
			break // It is being written.
		}
		var e ProbeEvent
		if _, err := fmt.Sscan(line, &e.Pid, &e.Name); err != nil {
			t.Fatalf("%s: %q: %v", path, line, err)
		}
		events = append(events, e)
	}
	return events
}

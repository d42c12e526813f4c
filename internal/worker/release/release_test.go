package release

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/testenv"
)

var binaries = []engine.Binary{engine.Tofu, engine.Terraform}

// TestMain lets a test start this program again as a runner that only finds an engine.
func TestMain(m *testing.M) {
	encoded := os.Getenv("RELEASE_TEST_CONFIG")
	if encoded == "" {
		os.Exit(m.Run())
	}
	var c Config
	if err := json.Unmarshal([]byte(encoded), &c); err != nil {
		panic(err)
	}
	e, err := c.Find(context.Background(), engine.Choice{Version: engine.Latest}, "", "", nil, nil)
	if err != nil {
		panic(err)
	}
	program, err := os.ReadFile(e.Path)
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s", program)
}

// fixture is a worker with an empty cache, a mirror, and a module in tree/envs/prod.
type fixture struct {
	Config
	t         *testing.T
	server    *testenv.ReleaseServer
	tree, dir string
	log       bytes.Buffer
}

func newFixture(t *testing.T, versions ...string) *fixture {
	t.Helper()
	s := testenv.NewReleaseServer(t)
	for _, binary := range binaries {
		s.AddFakes(binary, versions...)
	}
	f := &fixture{t: t, server: s, tree: filepath.Join(t.TempDir(), "tree"), Config: Config{
		CacheDir:        filepath.Join(t.TempDir(), "cache"),
		TofuMirror:      s.TofuMirror,
		TerraformMirror: s.TerraformMirror,
		KeyFile:         s.KeyFile,
	}}
	f.dir = filepath.Join(f.tree, "envs", "prod")
	write(t, filepath.Join(f.dir, "main.tf"), "")
	return f
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
		t.Fatal(err)
	}
}

// putOnPath adds a directory with the given program to the end of the search path.
func (f *fixture) putOnPath(binary engine.Binary, program string) string {
	path := filepath.Join(f.t.TempDir(), string(binary))
	write(f.t, path, program)
	f.Path += ":" + filepath.Dir(path)
	return path
}

func (f *fixture) find(binary engine.Binary, request string, constraints ...string) (Engine, error) {
	var required []engine.Requirement
	for _, c := range constraints {
		required = append(required, engine.Requirement{Constraint: c, File: "main.tf", Line: 1})
	}
	return f.Find(f.t.Context(), engine.Choice{Binary: binary, Version: request}, f.tree, f.dir, required, &f.log)
}

func (f *fixture) expect(want string, binary engine.Binary, request string, constraints ...string) Engine {
	f.t.Helper()
	e, err := f.find(binary, request, constraints...)
	if err != nil || e.Version != want {
		f.t.Fatalf("%s %q with %q = %+v, %v; want %s\n%s", binary, request, constraints, e, err, want, &f.log)
	}
	return e
}

func (f *fixture) expectError(
	code fault.Code, text string, binary engine.Binary, request string, constraints ...string,
) {
	f.t.Helper()
	if e, err := f.find(binary, request, constraints...); err == nil || fault.CodeOf(err) != code ||
		!strings.Contains(err.Error(), text) {
		f.t.Fatalf("%s %q = %+v, %v (code %q); want %q (code %q)", binary, request, e, err, fault.CodeOf(err), text, code)
	}
}

func (f *fixture) expectRequests(want int) {
	f.t.Helper()
	if got := f.server.Requests(); got != want {
		f.t.Fatalf("the mirror has had %d requests, want %d", got, want)
	}
}

// age makes what is remembered of the sites older.
func (f *fixture) age(by time.Duration) {
	paths, _ := filepath.Glob(filepath.Join(f.CacheDir, "index", "*.json"))
	for _, path := range paths {
		idx, _ := recall[index](path)
		idx.Asked = idx.Asked.Add(-by)
		if err := remember(path, idx); err != nil {
			f.t.Fatal(err)
		}
	}
}

func TestEveryKindOfRequest(t *testing.T) {
	f := newFixture(t, "1.6.2", "1.9.8", "1.10.2", "1.11.0-alpha1")
	for _, binary := range binaries {
		for _, c := range []struct{ request, want string }{
			{"", "1.10.2"}, {"latest", "1.10.2"}, {"latest-allowed", "1.10.2"}, {"min-required", "1.9.8"},
			{"latest:^1.9", "1.9.8"},
			{"latest:alpha", "1.11.0-alpha1"}, {"v1.9.8", "1.9.8"}, {"< 1.10", "1.9.8"},
		} {
			e := f.expect(c.want, binary, c.request, "~> 1.8")
			if got, _ := os.ReadFile(e.Path); !bytes.Equal(got, testenv.FakeEngine(binary, c.want)) || e.Binary != binary {
				t.Errorf("%+v holds %q", e, got)
			}
			if info, err := os.Stat(e.Path); err != nil || info.Mode()&0o222 != 0 {
				t.Errorf("%s is not read-only: %v", e.Path, err)
			}
			if n := f.server.Downloads(binary, c.want); n != 1 {
				t.Errorf("%s %s was downloaded %d times", binary, c.want, n)
			}
		}
		f.expectError(fault.Invalid, "available: 1.11.0-alpha1, 1.10.2", binary, "1.7.0")
		f.expect("1.6.2", binary, "min-required", ">= 1.0")
		f.expectError(fault.Invalid, `">= 3" (main.tf:1)`, binary, "", ">= 3")
		f.expectError(fault.Invalid, "ruled out", binary, "1.9.8", ">= 1.10")
	}
}

func TestVersionFiles(t *testing.T) {
	f := newFixture(t, "1.6.2", "1.9.8", "1.10.2")
	write(t, filepath.Join(f.tree, "..", ".opentofu-version"), "1.6.2")
	write(t, filepath.Join(f.tree, ".terraform-version"), "v1.9.8\r\n")
	f.expect("1.10.2", "", "")
	f.expect("1.9.8", engine.Terraform, "")
	nearer := filepath.Join(f.tree, "envs", ".terraform-version")
	write(t, nearer, "min-required")
	f.expect("1.6.2", engine.Terraform, "", ">= 1")
	write(t, nearer, "stable")
	f.expectError(fault.Invalid, "envs/.terraform-version:1", engine.Terraform, "")
	f.expect("1.10.2", engine.Terraform, "latest")
	if err := os.Symlink("../../../.opentofu-version", filepath.Join(f.dir, ".opentofu-version")); err != nil {
		t.Fatal(err)
	}
	f.expectError(fault.Invalid, "not a file inside the source", engine.Tofu, "")
}

func TestProcessesShareOneDownload(t *testing.T) {
	f := newFixture(t, "1.9.8")
	config, err := json.Marshal(f.Config)
	if err != nil {
		t.Fatal(err)
	}
	var runners []*exec.Cmd
	for range 8 {
		cmd := exec.Command(os.Args[0])
		cmd.Env = []string{"RELEASE_TEST_CONFIG=" + string(config)}
		cmd.Stdout = new(bytes.Buffer)
		cmd.Stderr = os.Stderr
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		runners = append(runners, cmd)
	}
	for _, cmd := range runners {
		if err := cmd.Wait(); err != nil || fmt.Sprint(cmd.Stdout) != string(testenv.FakeEngine(engine.Tofu, "1.9.8")) {
			t.Errorf("a runner found %q, %v", cmd.Stdout, err)
		}
	}
	f.expectRequests(4) // index, checksums, signature, archive
}

func TestTamperingInstallsNothing(t *testing.T) {
	for how, want := range map[testenv.Tampering]struct {
		code fault.Code
		text string
	}{
		testenv.AlteredArchive:   {fault.Invalid, "has the checksum"},
		testenv.AlteredChecksums: {fault.Invalid, "no valid signature"},
		testenv.ForeignSignature: {fault.Invalid, "no valid signature"},
		testenv.NoSignature:      {fault.Invalid, "there is none"},
		testenv.CutArchive:       {"", "unexpected EOF"},
	} {
		for _, binary := range binaries {
			t.Run(string(how)+"/"+string(binary), func(t *testing.T) {
				f := newFixture(t, "1.9.8")
				f.server.Tamper(how)
				f.expectError(want.code, want.text, binary, "1.9.8")
				if left, _ := os.ReadDir(filepath.Join(f.CacheDir, string(binary))); len(left) > 0 {
					t.Errorf("left in the cache: %v", left)
				}
				f.server.Tamper(testenv.Honest)
				f.expect("1.9.8", binary, "1.9.8")
			})
		}
	}
}

func TestMirrorKeyMustBeGiven(t *testing.T) {
	f := newFixture(t, "1.9.8")
	f.KeyFile = ""
	f.expectError(fault.Invalid, "no valid signature", engine.Tofu, "")
	key, err := os.ReadFile(f.server.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	f.KeyFile = filepath.Join(t.TempDir(), "keys.asc")
	write(t, f.KeyFile, "not a key")
	f.expectError(fault.Invalid, "keys.asc", engine.Tofu, "")
	write(t, f.KeyFile, hashicorpKey+string(key))
	f.expect("1.9.8", engine.Tofu, "")
}

func TestOfflineChoosesAmongInstalledVersions(t *testing.T) {
	f := newFixture(t, "1.6.2", "1.9.8", "1.10.2")
	f.expect("1.6.2", engine.Tofu, "1.6.2")
	f.putOnPath(engine.Tofu, string(testenv.FakeEngine(engine.Tofu, "1.7.0")))
	path := f.putOnPath(engine.Tofu, string(testenv.FakeEngine(engine.Tofu, "1.9.8")))
	f.age(2 * indexLife)
	before := f.server.Requests()

	f.expect("1.6.2", engine.Tofu, "1.6.2") // online, but exact and installed
	f.expect("1.7.0", engine.Tofu, "1.7.0")
	f.Offline = true
	if e := f.expect("1.9.8", engine.Tofu, "latest"); e.Path != path {
		t.Errorf("got %s, want %s", e.Path, path)
	}
	f.expect("1.6.2", engine.Tofu, "", "< 1.7")
	f.expectError(fault.Invalid, "available: 1.9.8, 1.7.0, 1.6.2 (this worker is offline", engine.Tofu, "1.10.2")
	f.expectError(fault.Invalid, "available: none", engine.Terraform, "")
	f.expectRequests(before)
}

func TestIndexIsRemembered(t *testing.T) {
	f := newFixture(t, "1.9.8")
	f.putOnPath(engine.Tofu, string(testenv.FakeEngine(engine.Tofu, "1.9.8")))
	f.expect("1.9.8", engine.Tofu, "")
	f.server.AddFakes(engine.Tofu, "1.10.0")
	f.age(indexLife / 2)
	f.expect("1.9.8", engine.Tofu, "")
	f.expectRequests(1)
	f.age(indexLife / 2)
	f.expect("1.10.0", engine.Tofu, "")

	f.server.AddFakes(engine.Tofu, "1.11.0")
	f.age(indexLifeOnMiss)
	f.expect("1.11.0", engine.Tofu, "~> 1.11.0")
}

func TestUnreachableIndex(t *testing.T) {
	f := newFixture(t, "1.9.8", "1.10.2")
	f.TofuMirror = strings.Replace(f.TofuMirror, "://", "://s3same:s3same@", 1)
	f.putOnPath(engine.Tofu, string(testenv.FakeEngine(engine.Tofu, "1.9.8")))
	f.server.Tamper(testenv.Unavailable)
	f.expect("1.9.8", engine.Tofu, "")
	f.expectError("", "HTTP status 503", engine.Tofu, "~> 1.10.0")
	f.expectError(fault.Invalid, "needs a required_version", engine.Tofu, "min-required")
	f.expectRequests(1)
	f.server.Tamper(testenv.Honest)
	f.age(failureLife)
	f.expect("1.10.2", engine.Tofu, "")
	if log := f.log.String(); !strings.Contains(log, "using the installed tofu 1.9.8") || strings.Contains(log, "s3same") {
		t.Errorf("log:\n%s", log)
	}
}

func TestCancellingIsNotHeldAgainstTheSite(t *testing.T) {
	f := newFixture(t, "1.9.8")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.Find(ctx, engine.Choice{}, f.tree, f.dir, nil, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	f.expect("1.9.8", engine.Tofu, "")
}

func TestWrappers(t *testing.T) {
	f := newFixture(t)
	f.Offline = true
	f.putOnPath(engine.Terraform, "#!/bin/sh\necho Terraform v$(cat .terraform-version || echo 1.5.0)\n")
	f.putOnPath(engine.Terraform, string(testenv.FakeEngine(engine.Tofu, "1.9.8")))
	f.expectError(fault.Invalid, "available: none", engine.Terraform, "")
	if log := f.log.String(); !strings.Contains(log, "depends on the directory") ||
		!strings.Contains(log, "does not report") {
		t.Errorf("log:\n%s", log)
	}

	inner := filepath.Join(t.TempDir(), "inner")
	f.putOnPath(engine.Terraform, "#!/bin/sh\n. "+inner+"\n")
	for _, version := range []string{"1.6.0", "1.7.0"} {
		write(t, inner, string(testenv.FakeEngine(engine.Terraform, version)))
		f.expect(version, engine.Terraform, "")
	}
}

func TestRealEngines(t *testing.T) {
	for _, binary := range binaries {
		f := newFixture(t)
		f.Path, f.Offline = testenv.BinDir(), true
		onPath, err := f.find(binary, "")
		if err != nil {
			t.Fatal(err)
		}

		// The record is believed in place of running the program, until the file is no longer the one described.
		records, _ := filepath.Glob(filepath.Join(f.CacheDir, "path", "*"))
		if len(records) != 1 {
			t.Fatalf("records: %v", records)
		}
		p, _ := recall[probe](records[0])
		for _, c := range []struct {
			record probe
			want   string
		}{{probe{p.Size, p.Modified, "1.6.0"}, "1.6.0"}, {probe{p.Size, p.Modified - 1, "1.6.0"}, onPath.Version}} {
			if err := remember(records[0], c.record); err != nil {
				t.Fatal(err)
			}
			f.expect(c.want, binary, "")
		}

		f.server.Add(binary, onPath.Version, onPath.Path)
		f.Path, f.Offline = "", false
		cmd := exec.Command(f.expect(onPath.Version, binary, "").Path, "version")
		cmd.Env = testenv.Environ(t)
		if out, err := cmd.Output(); err != nil || !strings.Contains(string(out), " v"+onPath.Version+"\n") {
			t.Errorf("the downloaded %s says %q, %v", binary, out, err)
		}
	}
}

func BenchmarkFindInstalled(b *testing.B) {
	c, dir := Config{CacheDir: b.TempDir(), Path: testenv.BinDir(), Offline: true}, b.TempDir()
	find := func() {
		if _, err := c.Find(b.Context(), engine.Choice{}, dir, dir, nil, nil); err != nil {
			b.Fatal(err)
		}
	}
	find()
	for b.Loop() {
		find()
	}
}

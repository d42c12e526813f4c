// Package e2e drives the real furrow binary with the real tofu and terraform.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// patience bounds every wait. It is far above what any step takes, even on a busy machine.
const patience = 4 * time.Minute

// binDir holds the furrow under test.
var binDir string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "furrow-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	defer testenv.StopPostgres()
	binDir = dir
	build := exec.Command("go", "build", "-ldflags=-w", "-o", filepath.Join(dir, "furrow"), "furrow/cmd/furrow")
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build furrow: %v\n%s", err, output))
	}
	m.Run()
}

// eachEngine runs test with "tofu" and with "terraform", side by side.
func eachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	t.Parallel()
	for _, engine := range []string{"tofu", "terraform"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

// files are contents by relative path.
type files map[string]string

// shell runs programs in one directory, with one environment.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

// newShell returns a shell in an empty directory, which knows no server and cannot reach the network.
func newShell(t *testing.T, env ...string) shell {
	base := testenv.Environ(t)
	base[0] = "PATH=" + binDir + ":" + strings.TrimPrefix(base[0], "PATH=")
	dir := t.TempDir()
	// Runs may write every t.TempDir() of this test, but for a server's own.
	return shell{t: t, dir: dir, env: slices.Concat(base, []string{"FURROW_OFFLINE=true", "FURROW_SANDBOX_ALLOW=" + filepath.Dir(dir)}, env)}
}

// in returns the shell in a subdirectory, which it makes.
func (sh shell) in(dir string) shell {
	sh.dir = sh.path(dir)
	must(sh.t, os.MkdirAll(sh.dir, 0o755))
	return sh
}

// with returns the shell with more variables, each KEY=VALUE.
func (sh shell) with(env ...string) shell {
	sh.env = slices.Concat(sh.env, env)
	return sh
}

func (sh shell) path(name string) string { return filepath.Join(sh.dir, name) }

func (sh shell) write(tree files) shell {
	sh.t.Helper()
	for name, content := range tree {
		must(sh.t, os.MkdirAll(filepath.Dir(sh.path(name)), 0o755))
		must(sh.t, os.WriteFile(sh.path(name), []byte(content), 0o644))
	}
	return sh
}

// read returns a file's content, or "" if there is none.
func (sh shell) read(name string) string {
	content, _ := os.ReadFile(sh.path(name))
	return string(content)
}

// output is what a process has printed so far.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

var ansi = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// String leaves out colours.
func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return ansi.ReplaceAllString(o.text.String(), "")
}

// process is a program that a test has started. It is killed, if need be, when the test ends.
type process struct {
	t   *testing.T
	cmd *exec.Cmd
	// all is stdout and stderr together.
	stdout, all output
	stdin       io.WriteCloser
	exited      chan struct{}
}

// command returns a program, found on the shell's own PATH, that has not been started.
func (sh shell) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("/usr/bin/env", append([]string{program}, args...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = sh.dir, sh.env, 10*time.Second
	return cmd
}

// start starts a program, with its standard input open.
func (sh shell) start(program string, args ...string) *process {
	sh.t.Helper()
	p := &process{t: sh.t, cmd: sh.command(program, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = io.MultiWriter(&p.stdout, &p.all), &p.all
	var err error
	p.stdin, err = p.cmd.StdinPipe()
	must(sh.t, err)
	must(sh.t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // The exit code says it.
	}()
	sh.t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	return p
}

// run runs a program to its end, with nothing on standard input.
func (sh shell) run(program string, args ...string) *process {
	sh.t.Helper()
	return sh.start(program, args...).input("")
}

// ok runs a program that must succeed.
func (sh shell) ok(program string, args ...string) *process {
	sh.t.Helper()
	return sh.run(program, args...).exits(0)
}

// input gives the process all its standard input, and waits for it to end.
func (p *process) input(text string) *process {
	p.t.Helper()
	_, _ = io.WriteString(p.stdin, text) // It may have ended already.
	p.stdin.Close()
	return p.wait()
}

func (p *process) fail(format string, args ...any) {
	p.t.Helper()
	text := p.all.String()
	p.t.Fatalf("%s: %s\n%s", strings.Join(p.cmd.Args[1:], " "), fmt.Sprintf(format, args...), text[max(len(text)-8000, 0):])
}

func (p *process) wait() *process {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.fail("still running after %s", patience)
	}
	return p
}

func (p *process) gone() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop signals the process, and waits for it to end.
func (p *process) stop(signal syscall.Signal) *process {
	p.t.Helper()
	_ = p.cmd.Process.Signal(signal) // It may have ended already.
	return p.wait()
}

func (p *process) exits(code int) *process {
	p.t.Helper()
	if got := p.wait().cmd.ProcessState.ExitCode(); got != code {
		p.fail("exit status %d, want %d", got, code)
	}
	return p
}

// flat undoes the engines' wrapping and framing of messages.
func flat(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(text, "│", "")), " ")
}

func (p *process) has(text string) bool { return strings.Contains(flat(p.all.String()), flat(text)) }

// says requires each text in the output, however it is spaced and wrapped.
func (p *process) says(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if !p.has(text) {
			p.fail("the output lacks %q", text)
		}
	}
	return p
}

// hides requires that no text is in the output.
func (p *process) hides(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if p.has(text) {
			p.fail("the output holds %q", text)
		}
	}
}

// awaitOutput waits until a running process has printed the text.
func (p *process) awaitOutput(text string) *process {
	p.t.Helper()
	poll(func() bool { return p.gone() || p.has(text) })
	return p.says(text)
}

// decode reads a process's standard output as JSON.
func decode[T any](p *process) (value T) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), &value); err != nil {
		p.fail("%v", err)
	}
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func poll(done func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("%s did not happen within %s", what, patience)
	}
}

// server is a furrow server. Its shell is a user's, who has sourced its env file.
type server struct {
	shell
	// host starts the server; its directory is the data directory.
	host    shell
	args    []string
	process *process
	client  *protocol.Client
}

// newServer starts a server on SQLite. Each setting is a flag as --name=value, or a variable as
// KEY=VALUE, which the user's shell gets too.
func newServer(t *testing.T, settings ...string) *server {
	t.Helper()
	return newServerOn(t, nil, settings...)
}

// newServerOn is newServer for a data directory that holds files already.
func newServerOn(t *testing.T, data files, settings ...string) *server {
	t.Helper()
	s := &server{host: newShell(t, "FURROW_WORK_ROOT="+filepath.Join(t.TempDir(), "work"), "FURROW_GRACE=0s")}
	s.host.write(data)
	s.args = []string{"server", "--data", s.host.dir, "--listen", "127.0.0.1:0"}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "--") {
			s.args = append(s.args, setting)
		} else {
			s.host = s.host.with(setting)
		}
	}
	s.shell = shell{t: t, dir: t.TempDir(), env: s.host.env}
	t.Cleanup(func() {
		if t.Failed() && s.process != nil {
			t.Logf("the server's log:\n%s", &s.process.all)
		}
	})
	s.boot()
	s.env = strings.Split(strings.TrimSuffix(s.ok("sh", "-c", `. "$0" && env -0`, s.host.path("env")).stdout.String(), "\x00"), "\x00")
	s.client = &protocol.Client{URL: s.getenv("FURROW_URL"), Token: s.getenv("FURROW_TOKEN"), HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	// A restart must come back at the same address.
	if _, address, _ := strings.Cut(s.client.URL, "://"); !strings.Contains(strings.Join(settings, " "), "--listen") {
		s.args[4] = address
	}
	return s
}

// boot starts the server, or starts it again once its process has been stopped.
func (s *server) boot() {
	s.t.Helper()
	started := s.host.start("furrow", s.args...)
	s.process = started
	// Stopping it in good order ends its runners too.
	s.t.Cleanup(func() { started.stop(syscall.SIGTERM) })
	started.awaitOutput("Furrow is serving")
}

func (sh shell) getenv(name string) (value string) {
	for _, entry := range sh.env {
		if v, ok := strings.CutPrefix(entry, name+"="); ok {
			value = v
		}
	}
	return value
}

// apply runs `furrow apply` on documents, which it writes to docs.yaml in the user's directory.
func (s *server) apply(documents string, flags ...string) *process {
	s.t.Helper()
	return s.write(files{"docs.yaml": documents}).run("furrow", append([]string{"apply", "-f", "docs.yaml"}, flags...)...)
}

// doc returns a native document. The spec is YAML, indented by two spaces or in flow style.
func doc(kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: furrow/v1\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", kind, name, spec)
}

// quote returns text as a string that both YAML and JSON read.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}

// status reads a workspace's status, or returns nil if it cannot be read.
func (s *server) status(name string) *protocol.WorkspaceStatus {
	ws, _ := protocol.Get[protocol.Workspace](context.Background(), s.client, protocol.KindWorkspace, name)
	return ws.Status
}

// await waits until a workspace's status is as wanted.
func (s *server) await(name, what string, want func(*protocol.WorkspaceStatus) bool) (status *protocol.WorkspaceStatus) {
	s.t.Helper()
	if !poll(func() bool { status = s.status(name); return status != nil && want(status) }) {
		shown, _ := json.MarshalIndent(status, "", "  ")
		s.t.Fatalf("workspace %s is not %s after %s:\n%s", name, what, patience, shown)
	}
	return status
}

// awaitPhase waits until a workspace has settled in a phase.
func (s *server) awaitPhase(name string, phase workspace.Phase) *protocol.WorkspaceStatus {
	s.t.Helper()
	return s.await(name, string(phase), func(st *protocol.WorkspaceStatus) bool { return st.Phase == phase && !st.Busy })
}

// runs lists a workspace's runs, newest first. Checks are left out.
func (s *server) runs(name string) []protocol.Run {
	s.t.Helper()
	runs, err := s.client.Runs(s.t.Context(), name, 0)
	must(s.t, err)
	return runs
}

// cloud returns the block that connects a configuration to a workspace.
func cloud(name string) string {
	return "terraform {\n  cloud {\n    workspaces { name = \"" + name + "\" }\n  }\n}\n"
}

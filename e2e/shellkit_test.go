package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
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

	"furrow/internal/testenv"
)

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
	return shell{
		t:   t,
		dir: dir,
		env: slices.Concat(base, []string{"FURROW_OFFLINE=true", "FURROW_SANDBOX_ALLOW=" + filepath.Dir(dir)}, env),
	}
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
	stdout, stderr, all output
	stdin               io.WriteCloser
	exited              chan struct{}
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
	p.cmd.Stdout, p.cmd.Stderr = io.MultiWriter(&p.stdout, &p.all), io.MultiWriter(&p.stderr, &p.all)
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
	p.t.Fatalf(
		"%s: %s\n%s", strings.Join(p.cmd.Args[1:], " "), fmt.Sprintf(format, args...), text[max(len(text)-8000, 0):],
	)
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

// has also looks in each stream alone: they arrive by two pipes, so in all one can cut into the other's text.
func (p *process) has(text string) bool {
	return slices.ContainsFunc([]*output{&p.all, &p.stdout, &p.stderr}, func(o *output) bool {
		return strings.Contains(flat(o.String()), flat(text))
	})
}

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

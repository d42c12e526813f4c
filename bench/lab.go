package main

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"furrow/internal/protocol"
)

var program = flag.String("furrow", "", "a binary to measure, in place of a fresh build")

// worldDir is where modules may write.
const worldDir = "world"

// lab is a scratch directory with a fresh build of furrow. A step that fails panics, which cleans up.
type lab struct {
	dir string
	env []string
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newLab() *lab {
	dir := must(os.MkdirTemp("", "furrow-bench"))
	tools := must(filepath.Abs(".tools"))
	if *program != "" {
		check(os.Symlink(must(filepath.Abs(*program)), filepath.Join(dir, "furrow")))
	} else {
		shell{env: append(os.Environ(), "CGO_ENABLED=0")}.run(
			"go", "build", "-o", filepath.Join(dir, "furrow"), "./cmd/furrow",
		)
	}
	return &lab{dir: dir, env: []string{
		"PATH=" + dir + ":" + filepath.Join(tools, "bin") + ":/usr/bin:/bin", "HOME=" + dir,
		"TF_CLI_CONFIG_FILE=" + filepath.Join(tools, "mirror.tfrc"), "CHECKPOINT_DISABLE=1", "FURROW_OFFLINE=true",
		"FURROW_SANDBOX_ALLOW=" + filepath.Join(dir, worldDir),
	}}
}

func (l *lab) close() { os.RemoveAll(l.dir) }

// shell runs programs in one directory.
type shell struct {
	dir string
	env []string
}

// shell returns one in a new directory.
func (l *lab) shell(env []string) shell { return shell{must(os.MkdirTemp(l.dir, "")), env} }

func (sh shell) write(name, content string) {
	check(os.WriteFile(filepath.Join(sh.dir, name), []byte(content), 0o600))
}

func (sh shell) command(args ...string) *exec.Cmd {
	cmd := exec.Command("/usr/bin/env", args...)
	cmd.Dir = sh.dir
	cmd.Env = sh.env
	return cmd
}

func (sh shell) run(args ...string) string { return finish(sh.command(args...)) }

func finish(cmd *exec.Cmd) string {
	output, err := cmd.CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%v: %v\n%s", cmd.Args, err, output[max(len(output)-4000, 0):]))
	}
	return string(output)
}

func seconds(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// server is a running furrow server, and the environment of its users.
type server struct {
	cmd    *exec.Cmd
	env    []string
	client *protocol.Client
}

func (l *lab) startServer(flags ...string) server {
	sh := l.shell(l.env)
	cmd := sh.command(slices.Concat([]string{
		"furrow", "server", "--data", "data", "--listen", "127.0.0.1:0", "--work-root", filepath.Join(sh.dir, "work"),
		"--log-level", "warn",
	}, flags)...)
	cmd.Stderr = os.Stderr
	greeting := bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	must(greeting.ReadString('\n'))
	go func() { _, _ = io.Copy(io.Discard, greeting) }()
	sourced := func(command string) string { return sh.run("sh", "-c", ". data/env && "+command) }
	client := &protocol.Client{URL: sourced(`printf %s "$FURROW_URL"`), Token: sourced(`printf %s "$FURROW_TOKEN"`)}
	return server{cmd, strings.Split(strings.TrimSuffix(sourced("env -0"), "\x00"), "\x00"), client}
}

func (s server) stop() {
	check(s.cmd.Process.Signal(syscall.SIGTERM))
	check(s.cmd.Wait())
}

// megabytes returns the server's resident size, the pages of its program included.
func (s server) megabytes() float64 {
	kibibytes := shell{}.run("ps", "-o", "rss=", "-p", strconv.Itoa(s.cmd.Process.Pid))
	return must(strconv.ParseFloat(strings.TrimSpace(kibibytes), 64)) * 1024 / 1e6
}

package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/worker/sandbox"
)

// credentialHelper answers from the environment, which unlike arguments is hidden from other users.
const credentialHelper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$SOURCE_USERNAME" "$SOURCE_PASSWORD"; }; f`

// repositoryVariables would point git at another repository, as they do when a hook starts the worker.
var repositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_PREFIX",
}

// git runs the git program against one remote, in a directory of its own.
type git struct {
	program string
	url     string
	dir     string // private; holds tree, and beside it any key
	tree    string
	env     environment
	options []string
	box     *sandbox.Box
}

func newGit(req Request, env environment) (*git, error) {
	program, ok := env.lookPath("git")
	if !ok {
		return nil, errors.New("the git program is not on the worker's PATH; install it")
	}
	dir, err := os.MkdirTemp(cmp.Or(req.Temp, env["TMPDIR"]), "furrow-git-")
	if err != nil {
		return nil, err
	}
	g := &git{program: program, url: req.Address.URL, dir: dir, tree: filepath.Join(dir, "tree"), env: maps.Clone(env)}
	g.box, g.env["TMPDIR"] = req.Sandbox.Box(dir).Reading(program), dir
	if repository, ok := localRepository(req.Sandbox, g.url); ok {
		g.box = g.box.Reading(repository)
	}
	g.confine()
	if err := cmp.Or(os.Mkdir(g.tree, 0o755), g.usePassword(req.Credentials), g.useSSH(req.Credentials)); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *git) close() { _ = os.RemoveAll(g.dir) }

func (g *git) configure(settings ...string) {
	for _, setting := range settings {
		g.options = append(g.options, "-c", setting)
	}
}

// confine stops git from prompting, running hooks, rewriting files or lingering.
// The worker's own git configuration otherwise holds, with its credential helpers and URL rewrites.
func (g *git) confine() {
	for _, name := range repositoryVariables {
		delete(g.env, name)
	}
	// Submodules and redirects are chosen by the remote, which must not reach local files or drop TLS.
	protocols := "https:ssh"
	if scheme, _, _ := strings.Cut(g.url, "://"); scheme == "file" || scheme == "http" {
		protocols += ":" + scheme
	}
	maps.Copy(g.env, environment{
		"GIT_ALLOW_PROTOCOL":      protocols,
		"GIT_CEILING_DIRECTORIES": g.dir,
		"GIT_TERMINAL_PROMPT":     "0",
		"GIT_ASKPASS":             "",
		"SSH_ASKPASS_REQUIRE":     "never",
		"GCM_INTERACTIVE":         "never",
		"LC_ALL":                  "C",
	})
	if bundle := g.env.first("GIT_SSL_CAINFO", "SSL_CERT_FILE"); bundle != "" {
		g.env["GIT_SSL_CAINFO"] = bundle
	}
	g.configure("core.hooksPath="+os.DevNull, "core.fsmonitor=false", "core.autocrlf=false", "core.symlinks=true",
		"gc.auto=0", "maintenance.auto=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120")
}

func (g *git) usePassword(c Credentials) error {
	// A value read from a file often ends in a line break.
	username, password := strings.TrimRight(c.Username, "\r\n"), strings.TrimRight(c.Password, "\r\n")
	if username == "" && password == "" {
		return nil
	}
	if strings.ContainsAny(username+password, "\r\n\x00") {
		return fault.New(fault.Invalid, "the git username or password has a line break in it; correct the Secret")
	}
	remote, err := url.Parse(g.url)
	if err != nil || remote.Scheme != "https" && remote.Scheme != "http" {
		if c.SSHKey != "" {
			return nil // one Secret may serve both kinds of address
		}
		return fault.New(fault.Invalid, "a git password works only over https; give an ssh key, or use an https address")
	}
	g.env["SOURCE_USERNAME"], g.env["SOURCE_PASSWORD"] = cmp.Or(username, "x-access-token"), password
	// The empty helper clears the worker's own, which would store the password. Naming
	// the host keeps it from submodules and redirects that lead elsewhere.
	helper := "credential." + remote.Scheme + "://" + remote.Host + ".helper="
	g.configure(helper, helper+credentialHelper)
	return nil
}

func (g *git) useSSH(c Credentials) error {
	if c.SSHKey == "" && c.KnownHosts == "" {
		return nil
	}
	command := cmp.Or(g.env["GIT_SSH_COMMAND"], "ssh") + " -o BatchMode=yes"
	for _, file := range []struct{ variable, content, options string }{
		{"SOURCE_SSH_KEY", c.SSHKey, ` -o IdentitiesOnly=yes -o IdentityAgent=none -i "$SOURCE_SSH_KEY"`},
		{"SOURCE_KNOWN_HOSTS", c.KnownHosts, ` -o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null -o "UserKnownHostsFile=\"$SOURCE_KNOWN_HOSTS\""`},
	} {
		if file.content == "" {
			continue
		}
		path := filepath.Join(g.dir, file.variable)
		// ssh rejects a key with carriage returns, or without a last line break.
		content := strings.ReplaceAll(strings.TrimSpace(file.content), "\r", "") + "\n"
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
		g.env[file.variable] = path
		command += file.options
	}
	g.env["GIT_SSH_COMMAND"] = command
	return nil
}

// run returns the output of a git command.
func (g *git) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, g.program, slices.Concat(g.options, args)...)
	cmd.Dir, cmd.Env = g.tree, g.env.list()
	// A new session has no terminal to prompt on, and its group takes in ssh and git's helpers.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	var output strings.Builder
	var stderr head
	cmd.Stdout, cmd.Stderr = &output, &stderr
	err := g.box.Start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		message := explainGit(cmp.Or(string(stderr), exit.Error()))
		// ssh says the same of a key that the server refuses, with the methods in brackets.
		if g.box != nil && sandbox.Denied(stderr) && !strings.Contains(message, "denied (") {
			message += " " + sandbox.Hint
		}
		return "", fmt.Errorf("git %s: %s", args[0], message)
	}
	// An ssh connection that is shared outlives git, and holds its pipes.
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return output.String(), nil
}

// head keeps the beginning of what is written to it, since a remote can make git print without end.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const limit = 32 << 10
	*h = append(*h, p[:min(len(p), limit-len(*h))]...)
	return len(p), nil
}

// explainGit puts git's complaint on one line, with the remedy for the usual ones.
func explainGit(stderr string) string {
	var lines []string
	for line := range strings.Lines(strings.ToValidUTF8(stderr, "?")) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	message := strings.Join(lines[:min(len(lines), 10)], " ")
	switch {
	case strings.Contains(stderr, "Host key verification failed"):
		message += " (add the server's key to the known hosts of the Secret or the worker)"
	case strings.Contains(stderr, "terminal prompts disabled"):
		message += " (the repository is private or missing; give its credentials in a Secret)"
	}
	return message
}

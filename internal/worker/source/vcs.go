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

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/source"
	"furrow/internal/worker/limit"
	"furrow/internal/worker/sandbox"
)

// vcsClient runs a version control program against one remote, in a directory of its own.
type vcsClient struct {
	name    string // git or hg
	program string
	url     string
	dir     string // private; holds tree, and beside it any key
	tree    string
	env     environment
	options []string
	box     *sandbox.Box
	group   *limit.Group
	// opened are the working trees whose files may still be read.
	opened []*os.Root
	// lend lets the program write one more directory, which counts against its limits.
	lend func(dir string)
}

// withClient calls fetch with a client for the named program. It bounds what the client uses, and cleans up.
func withClient(
	ctx context.Context, name string, req Request, env environment,
	fetch func(context.Context, *vcsClient) (Result, error),
) (Result, error) {
	program, ok := env.lookPath(name)
	if !ok {
		return Result{}, fmt.Errorf("the %s program is not on the worker's PATH; install it", name)
	}
	dir, err := os.MkdirTemp(req.Temp, "furrow-"+name+"-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(dir)
	c := &vcsClient{
		name:    name,
		program: program,
		url:     req.Address.URL,
		dir:     dir,
		tree:    filepath.Join(dir, "tree"),
		env:     maps.Clone(env),
	}
	defer c.closeFiles()
	c.box = req.Sandbox.Box(dir).Reading(program)
	c.env["TMPDIR"] = dir
	if err := os.Mkdir(c.tree, 0o755); err != nil {
		return Result{}, err
	}
	if err := c.useSSH(req.Credentials); err != nil {
		return Result{}, err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	lent := make(chan string, 1)
	go limitDisk(ctx, cancel, dir, lent, req.Limits.OrDefault())
	c.group = req.ProcessLimits.NewGroup()
	defer c.group.End(0)
	watch := c.group.Watch(cancel)
	defer watch.Stop()
	watch.AddDirs(dir)
	c.lend = func(more string) {
		c.box = c.box.Writing(more)
		watch.AddDirs(more)
		lent <- more
	}
	result, err := fetch(ctx, c)
	if err != nil {
		if exceeded := watch.Check(); exceeded != nil {
			return Result{}, fmt.Errorf("%s was stopped, because %w", name, exceeded)
		}
	}
	if err != nil && ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	return result, err
}

// limitDisk cancels a fetch that fills dir and the lent one, since git has no limit of its own.
// History may take as much room again as the largest tree.
func limitDisk(
	ctx context.Context, cancel context.CancelCauseFunc, dir string, lent <-chan string, limits archive.Limits,
) {
	dirs := []string{dir}
	maxBytes := 2*limits.Unpacked + limits.Packed
	maxEntries := 2*limits.Entries + 10_000
	for {
		select {
		case <-ctx.Done():
			return
		case more := <-lent:
			dirs = append(dirs, more)
			continue
		case <-time.After(time.Second):
		}
		size, entries := measure(dirs...)
		if size > maxBytes || entries > maxEntries {
			cancel(fault.New(fault.TooLarge, "the repository takes more than the limit of %d bytes or %d files on disk; "+
				"name a branch or tag, which needs no history, or move the module to a smaller repository", maxBytes, maxEntries))
		}
	}
}

// lendRepository lets the program read the repository at a URL, if that is on this machine.
func (c *vcsClient) lendRepository(policy *sandbox.Policy, address string) {
	if repository, ok := localRepository(policy, address); ok {
		c.box = c.box.Reading(repository)
	}
}

// login is a name and password for the server at origin, which is a scheme and a host.
type login struct{ origin, username, password string }

// webLogin returns what the program should tell the remote over https. It is empty if there is nothing to tell.
func (c *vcsClient) webLogin(secret source.Credentials) (login, error) {
	username, password, err := secret.Basic()
	if err != nil || username == "" && password == "" {
		return login{}, err
	}
	remote, err := url.Parse(c.url)
	if err != nil || remote.Scheme != "https" && remote.Scheme != "http" {
		if secret.SSHKey != "" {
			return login{}, nil // one Secret may serve both kinds of address
		}
		return login{}, fault.New(fault.Invalid,
			"a %s password works only over https; give an ssh key, or use an https address", c.name)
	}
	return login{
		remote.Scheme + "://" + remote.Host, cmp.Or(username, remote.User.Username(), "x-access-token"), password,
	}, nil
}

func (c *vcsClient) useSSH(secret source.Credentials) error {
	if secret.SSHKey == "" && secret.KnownHosts == "" {
		return nil
	}
	command := cmp.Or(c.env["GIT_SSH_COMMAND"], "ssh") + " -o BatchMode=yes"
	for _, file := range []struct{ variable, content, options string }{
		{"SOURCE_SSH_KEY", secret.SSHKey, ` -o IdentitiesOnly=yes -o IdentityAgent=none -i "$SOURCE_SSH_KEY"`},
		{
			"SOURCE_KNOWN_HOSTS", secret.KnownHosts,
			` -o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null -o "UserKnownHostsFile=\"$SOURCE_KNOWN_HOSTS\""`,
		},
	} {
		if file.content == "" {
			continue
		}
		path := filepath.Join(c.dir, file.variable)
		// ssh rejects a key with carriage returns, or without a last line break.
		content := strings.ReplaceAll(strings.TrimSpace(file.content), "\r", "") + "\n"
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
		c.env[file.variable] = path
		command += file.options
	}
	c.env["GIT_SSH_COMMAND"] = command
	return nil
}

// exitError is the program's complaint, and keeps its exit status.
type exitError struct {
	message string
	exit    *exec.ExitError
}

func (e exitError) Error() string { return e.message }
func (e exitError) Unwrap() error { return e.exit }

// run returns the output of one of the program's commands, even if that fails.
func (c *vcsClient) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, c.program, slices.Concat(c.options, args)...)
	cmd.Dir = c.tree
	cmd.Env = c.env.list()
	// A new session has no terminal to prompt on, and its group takes in ssh and git's helpers.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	var output strings.Builder
	var stderr head
	cmd.Stdout = &output
	cmd.Stderr = &stderr
	err := c.group.Start(cmd, c.box.Start)
	if err == nil {
		err = cmd.Wait()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		message := explain(cmp.Or(string(stderr), exit.Error()))
		// ssh says the same of a key that the server refuses, with the methods in brackets.
		if c.box != nil && sandbox.Denied(stderr) && !strings.Contains(message, "denied (") {
			message += " " + sandbox.Hint
		}
		return output.String(), exitError{fmt.Sprintf("%s %s: %s", c.name, args[0], message), exit}
	}
	// An ssh connection that is shared outlives git, and holds its pipes.
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("%s %s: %w", c.name, args[0], err)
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

// explain puts a program's complaint on one line, with the remedy for the usual ones.
func explain(stderr string) string {
	var lines []string
	for line := range strings.Lines(strings.ToValidUTF8(stderr, "?")) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	message := strings.Join(lines[:min(len(lines), 10)], " ")
	switch {
	case strings.Contains(stderr, "Host key verification failed"):
		message += " (add the server's key to the known hosts of the Secret or the worker)"
	case strings.Contains(stderr, "terminal prompts disabled"), strings.Contains(stderr, "http authorization required"):
		message += " (the repository is private or missing; give its credentials in a Secret)"
	}
	return message
}

package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"furrow/internal/core/fault"
)

// setName names where documents come from, so that an apply from any clone of the same
// repository prunes the same set. It returns "" if nothing says.
func setName(ctx context.Context, given, app string, paths []string) (string, error) {
	switch {
	case strings.HasSuffix(given, "/"):
		return "", fault.New(fault.Invalid, "--set %q ends with a slash; remove it", given)
	case given != "":
		return given, nil
	case app != "":
		return "app:" + app, nil
	case len(paths) != 1 || paths[0] == "-":
		return "", nil
	}
	path, err := filepath.Abs(paths[0])
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	dir, file := path, ""
	if !info.IsDir() {
		if !info.Mode().IsRegular() {
			// A pipe, such as the shell's <(...), has a path that says nothing of its content.
			return "", nil
		}
		dir, file = filepath.Split(path)
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	place, ok := placeInRepository(ctx, dir)
	if !ok {
		host, err := os.Hostname()
		if err != nil {
			return "", fmt.Errorf("name the set, which --set can do instead: %w", err)
		}
		place = host + filepath.ToSlash(dir)
	}
	return joinSet("/", strings.TrimRight(place, "/"), file), nil
}

// placeInRepository returns the git remote of dir's repository, followed by dir's path in it.
func placeInRepository(ctx context.Context, dir string) (string, bool) {
	git := func(args ...string) string {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir = dir
		// No git, no repository and no remote all come out as an empty answer.
		out, _ := cmd.Output()
		return strings.TrimSuffix(string(out), "\n")
	}
	remotes := strings.Fields(git("remote"))
	if len(remotes) == 0 {
		return "", false
	}
	remote := "origin"
	if len(remotes) == 1 {
		remote = remotes[0]
	}
	name := repositoryName(git("config", "--get", "remote."+remote+".url"))
	// The suffix keeps this set from covering a repository whose address lies below this one.
	return name + ".git/" + git("rev-parse", "--show-prefix"), name != ""
}

var (
	remoteURL = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://(?:.*@)?(\[[^\]]*\]|[^/:?#]+)(?::[0-9]*)?/+([^?#]*)`)
	remoteSCP = regexp.MustCompile(`^(?:[^/]*@)?([^/:]+):/?([^/].*)$`)
)

// repositoryName reduces a remote to HOST/PATH, which is the same over https and ssh and holds
// no credentials. A remote on this machine has no such name.
func repositoryName(remote string) string {
	pattern := remoteSCP
	if strings.Contains(remote, "://") {
		pattern = remoteURL
	}
	match := pattern.FindStringSubmatch(remote)
	if match == nil {
		return ""
	}
	return strings.ToLower(match[1]) + "/" + strings.TrimSuffix(strings.TrimRight(match[2], "/"), ".git")
}

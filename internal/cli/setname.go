package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"furrow/internal/console"
	"furrow/internal/core/applyset"
	"furrow/internal/core/fault"
	"furrow/internal/manifest"
	"furrow/internal/protocol"
)

// setName names the apply set after where its documents come from, so that an apply from any clone of a repository
// prunes the same set. It returns "" if the arguments suggest no name.
func setName(ctx context.Context, given, app string, paths []string) (string, error) {
	switch {
	case strings.HasSuffix(given, "/"):
		return "", fault.New(fault.Invalid, "--set %q ends with a slash; remove it", given)
	case given != "":
		return given, nil
	case app != "":
		return manifest.AppSet(app), nil
	case len(paths) != 1:
		return "", nil
	}
	origin, err := originOfPath(ctx, paths[0])
	return origin.Set, err
}

// originsOf says where each document comes from. With several paths and nothing that names them
// as a whole, each path is a set. A set that is given by name is the same from anywhere.
func originsOf(ctx context.Context, bundle *manifest.Bundle, given, whole string) ([]protocol.DocumentOrigin, error) {
	var origins []protocol.DocumentOrigin
	byPath := map[string]applyset.Origin{}
	for _, place := range bundle.Places {
		origin, known := byPath[place.Argument]
		if !known && given == "" {
			var err error
			origin, err = originOfPath(ctx, place.Argument)
			if err != nil {
				return nil, err
			}
			byPath[place.Argument] = origin
		}
		origins = append(origins, place.Origin(origin, whole))
	}
	return origins, nil
}

// originOfPath returns the origin of the documents in a file or a directory. Standard input has no origin.
func originOfPath(ctx context.Context, name string) (none applyset.Origin, err error) {
	if name == "-" {
		return none, nil
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return none, fmt.Errorf("locate %s: %w", name, err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return none, err
	}
	dir, file := path, ""
	if !info.IsDir() {
		if !info.Mode().IsRegular() {
			// A pipe, such as the shell's <(...), has a path that says nothing of its content.
			return none, nil
		}
		dir, file = filepath.Split(path)
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return none, fmt.Errorf("resolve the directory of %s: %w", name, err)
	}
	host, err := os.Hostname()
	if err != nil {
		return none, fmt.Errorf("name the set, which --set can do instead: %w", err)
	}
	local := console.JoinSet("/", strings.TrimRight(host+filepath.ToSlash(dir), "/"), file)
	place, ok := placeInRepository(ctx, dir)
	if !ok {
		return applyset.Origin{Set: local, Local: local}, nil
	}
	return applyset.Origin{Set: console.JoinSet("/", strings.TrimRight(place, "/"), file), Local: local}, nil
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
	name := applyset.RepositoryName(git("config", "--get", "remote."+remote+".url"))
	// Sets nest as paths do. The .git suffix keeps the set of host/a from covering that of the repository host/a/b.
	return name + ".git/" + git("rev-parse", "--show-prefix"), name != ""
}

package modules

import (
	"io/fs"
	"path"
	"regexp"
	"strings"

	"furrow/internal/core/run"
)

var (
	commitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	// subdirectory matches the part of a source that names a directory within its package.
	subdirectory = regexp.MustCompile(`([^:/])//[^?]*`)
)

// commitOf returns the commit that git checked out for a module, or "". The engine clones a repository once, and
// gives further calls of it a copy that may have no .git.
func commitOf(root fs.FS, m run.Module, all []run.Module) string {
	origin := func(m run.Module) string { return subdirectory.ReplaceAllString(m.Source, "$1") + " " + m.Version }
	for _, other := range append([]run.Module{m}, all...) {
		if origin(other) != origin(m) {
			continue
		}
		if commit := head(root, path.Join(PackageDir(other), ".git")); commit != "" {
			return commit
		}
	}
	return ""
}

// head reads a fresh clone's commit. git itself is not asked, since a package can bring a .git of its own making,
// whose configuration could start programs.
func head(root fs.FS, gitDir string) string {
	read := func(name string) string {
		data, _ := fs.ReadFile(root, path.Join(gitDir, name)) // Most modules have no such file.
		return strings.TrimSpace(string(data))
	}
	commit := read("HEAD")
	if ref, ok := strings.CutPrefix(commit, "ref: "); ok {
		commit = read(ref)
	}
	if !commitID.MatchString(commit) {
		return ""
	}
	return commit
}

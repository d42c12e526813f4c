package sandbox

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A variable opens the paths that it names without the operator's having asked for that. So, unlike
// FURROW_SANDBOX_READ, it must open nothing of Furrow's own, whatever it names.

// commonDirs hold the files of every service on a machine, and so are nobody's credentials.
const commonDirs = `/ /dev /dev/shm /etc /home /media /mnt /root /run /run/secrets /srv /sys /tmp
	/var /var/lib /var/run /var/tmp`

var (
	// ownEntry matches what Furrow keeps in a data directory or in /etc/furrow. An operator may keep more there.
	ownEntry = regexp.MustCompile(`^(key.*|furrow\.db.*|database\.json|(.*\.)?env|token|cli|worker|spool|unsaved)$`)
	// defaultWorkRoot matches the name of a worker's work root, unless it has been given another.
	defaultWorkRoot = regexp.MustCompile(`^furrow-\d+[^.]*$`)
)

// mayOpen reports whether a variable may open a path. private and runs are free of symlinks.
func mayOpen(path, home string, private, runs []string) bool {
	homes := append(existing([]string{home}), home)
	for _, spelling := range append(existing([]string{path}), path) {
		isCommon := slices.Contains(strings.Fields(commonDirs), spelling) || holdsAny(spelling, homes)
		if isCommon || within(spelling, "/proc") || withinAny(spelling, runs) {
			return false
		}
		for _, dir := range private {
			rest, inside := strings.CutPrefix(spelling, dir+"/")
			entry, _, _ := strings.Cut(rest, "/")
			if inside && ownEntry.MatchString(entry) {
				return false
			}
		}
	}
	return true
}

// The search for neighbours is made once, as a worker starts, and within these bounds for each path.
const (
	searchDepth   = 3
	searchEntries = 5000
	// largestTokenFile is in bytes.
	largestTokenFile = 4096
)

// neighbours returns what the named paths would open of Furrow's own, though no setting of this process names it:
// the data directories and work roots of other servers and workers, and files that hold the token.
func neighbours(named []string, token string) []string {
	var found []string
	for _, path := range existing(named) {
		if withinAny(path, strings.Fields(systemPaths)) {
			continue
		}
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			if isDataDir(dir) {
				found = append(found, dir)
			}
		}
		found = append(found, search(path, token)...)
	}
	return found
}

// search looks through a directory level by level, so that a large subdirectory hides nothing near the top.
func search(root, token string) []string {
	var found []string
	level := []string{root}
	budget := searchEntries
	for range searchDepth + 1 {
		var next []string
		for _, path := range level {
			info, err := os.Lstat(path)
			switch {
			case err != nil:
			case info.IsDir() && (isDataDir(path) || defaultWorkRoot.MatchString(info.Name())):
				found = append(found, path)
			case info.IsDir():
				entries, _ := os.ReadDir(path) // What cannot be listed, a run cannot list either.
				entries = entries[:min(len(entries), budget)]
				budget -= len(entries)
				for _, entry := range entries {
					next = append(next, filepath.Join(path, entry.Name()))
				}
			case holdsToken(path, token):
				found = append(found, path)
			}
		}
		level = next
	}
	return found
}

func isDataDir(dir string) bool {
	return len(existing([]string{filepath.Join(dir, "server.lock"), filepath.Join(dir, "worker.lock")})) > 0
}

// holdsToken follows a link, which is how Kubernetes mounts each key of a Secret.
func holdsToken(path, token string) bool {
	info, err := os.Stat(path)
	if token == "" || err != nil || !info.Mode().IsRegular() || info.Size() > largestTokenFile {
		return false
	}
	content, err := os.ReadFile(path)
	return err == nil && bytes.Contains(content, []byte(token))
}

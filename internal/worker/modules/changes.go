package modules

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"furrow/internal/core/run"
)

// shortDigest is how much of a commit or a digest people are shown.
const shortDigest = 12

// VersionChanges names the downloaded modules whose version, commit or files differ from those before.
func VersionChanges(before, now []run.Module) []run.VersionChange {
	var changes []run.VersionChange
	for _, m := range now {
		old, ok := counterpart(before, m)
		if !ok {
			continue
		}
		if from, to := difference(old, m); from != to {
			changes = append(changes, run.VersionChange{Kind: run.ModuleDependency, Name: address(m), From: from, To: to})
		}
	}
	return changes
}

// Replaced returns the package directories that hold other code than before.
func Replaced(before, now []run.Module) []string {
	var dirs []string
	for _, m := range now {
		if old, ok := counterpart(before, m); ok && old.Content != m.Content {
			dirs = append(dirs, PackageDir(m))
		}
	}
	return dirs
}

// counterpart returns the earlier module of the same call, if both were downloaded.
func counterpart(before []run.Module, m run.Module) (run.Module, bool) {
	i := slices.IndexFunc(before, func(b run.Module) bool { return b.Key == m.Key })
	if i < 0 || m.Content == "" || before[i].Content == "" {
		return run.Module{}, false
	}
	return before[i], true
}

// difference names two modules by the plainest thing that tells them apart. The names are equal if nothing does.
func difference(old, m run.Module) (from, to string) {
	switch {
	case old.Version != m.Version:
		return cmp.Or(old.Version, revision(old)), cmp.Or(m.Version, revision(m))
	case old.Commit != "" && m.Commit != "" && old.Commit != m.Commit:
		return revision(old), revision(m)
	case old.Content != m.Content:
		return labelled(old, "files "+short(old.Content)), labelled(m, "files "+short(m.Content))
	}
	return "", ""
}

func revision(m run.Module) string {
	return labelled(m, cmp.Or(short(m.Commit), "files "+short(m.Content)))
}

// labelled puts the version, or the branch or tag that the source names, before a module's exact identity.
// The rest of a source is never shown, since it may hold credentials.
func labelled(m run.Module, identity string) string {
	_, rawQuery, _ := strings.Cut(m.Source, "?")
	query, _ := url.ParseQuery(rawQuery) // The engine has accepted the source.
	label := cmp.Or(m.Version, query.Get("ref"))
	if label == "" || label == m.Commit {
		return identity
	}
	return label + " (" + identity + ")"
}

func short(digest string) string { return digest[:min(len(digest), shortDigest)] }

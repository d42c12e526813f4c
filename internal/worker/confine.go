package worker

import (
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/workdir"
)

// confine settles what runs may reach. mirrors are the directories that providers are installed from.
func (w *worker) confine(mirrors []string) (err error) {
	if w.Sandbox == nil {
		return nil
	}
	s, options := &w.settings, *w.Sandbox
	options.Runs = []string{s.WorkRoot, workdir.TempRoot(s.WorkRoot)}
	options.Private = slices.Concat(options.Private, []string{s.DataDir}, options.Runs)
	shared := append(mirrors, filepath.Join(s.DataDir, "providers", "packages"), s.Releases.CacheDir)
	gitSettings := slices.DeleteFunc(slices.Clone(w.Environ), func(entry string) bool {
		return !strings.HasPrefix(entry, "GIT_CONFIG") && !strings.HasPrefix(entry, "GIT_SSL")
	})
	s.Sandbox, err = sandbox.NewPolicy(options, shared, slices.Concat(s.Environ, gitSettings), w.getenv)
	if err != nil {
		return err
	}
	if s.Sandbox.LacksTemp() {
		w.Log.Info(s.Sandbox.Mounts.Advice())
	}
	for _, dir := range s.Sandbox.Split() {
		w.Log.Info("a path in FURROW_SANDBOX_ALLOW holds Furrow's own files; "+
			"runs can write what else is in it, but add nothing on the way down to those", "path", dir)
	}
	return sandbox.Guard()
}

// fetchEnviron is the part of the worker's environment that sources are fetched in. A Profile can make
// git start any program, so a confined git gets only the variables of runs, and those of git and its helpers.
func (w *worker) fetchEnviron() []string {
	has := func(entry, prefixes string) bool {
		return slices.ContainsFunc(strings.Fields(prefixes), func(prefix string) bool {
			return strings.HasPrefix(entry, prefix)
		})
	}
	if w.Sandbox == nil {
		return slices.DeleteFunc(slices.Clone(w.Environ), func(entry string) bool { return has(entry, "FURROW_") })
	}
	forGit := slices.DeleteFunc(slices.Clone(w.Environ), func(entry string) bool {
		return !has(entry, "GIT_ SSH_ XDG_ GCM_ GH_ GITHUB_ GITLAB_")
	})
	return slices.Concat(w.settings.Environ, forGit)
}

package replay

import (
	"os"
	"path/filepath"
	"testing"

	"furrow/internal/testenv"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/workdir"
)

// confine puts the rig's providers in a sandbox.
func (r *rig) confine() {
	options := sandbox.Options{
		Read:    []string{r.world, testenv.TestProvider(r).Path},
		Write:   []string{filepath.Dir(r.job.Inputs.Env["PROBE_LOG"])},
		Private: []string{r.settings.WorkRoot, workdir.TempRoot(r.settings.WorkRoot)},
	}
	home := r.TempDir()
	must(0, os.WriteFile(filepath.Join(home, ".netrc"), nil, 0o600))
	r.settings.Environ = append(r.settings.Environ, "HOME="+home)
	getenv := func(name string) string { return map[string]string{"HOME": home}[name] }
	r.settings.Sandbox = must(sandbox.NewPolicy(options, nil, nil, getenv))
	r.residents.policy = r.settings.Sandbox
}

func TestAResidentTakesNoFileToTheNextWorkspace(t *testing.T) {
	r := newRig(t, plenty)
	r.confine()
	r.set("a", "one")
	r.holds(r.record(nil, r.world, read("probe_read", "a")))
	temp := r.residents.idle[0].temp
	written := []string{filepath.Join(temp, "home", "left"), filepath.Join(temp, "tmp", "left")}
	for _, path := range written {
		must(0, os.WriteFile(path, nil, 0o600))
	}

	r.job.WorkspaceID = "ws-2"
	r.holds(r.record(nil, r.world, read("probe_read", "a")))
	r.has(1, 0)
	for _, path := range written {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s is still there", path)
		}
	}
}

func TestAFileInTheReplaysHomeOrTmpKeepsAResidentOut(t *testing.T) {
	r := newRig(t, plenty)
	r.confine()
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	s := &session{scratch: r.settings.Sandbox.Scratch(dir, true)}
	must(0, s.scratch.Refresh())
	for _, name := range []string{"home/made", "tmp/made"} {
		must(0, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	for text, want := range map[string]bool{
		"~/made": true, "file://" + dir + "/tmp/made": true, "/tmp/made": r.settings.Sandbox.Mounts.Usable(),
		"~/.netrc": false, "~/absent": false, "/tmp/absent": false, "/tmp": false, "/usr": false,
	} {
		h := &host{session: s, names: map[string]bool{}, paths: map[string]bool{}}
		h.note(text)
		if got := h.reaches(r.world); got != want {
			t.Errorf("%s reaches the replay's files: %t", text, got)
		}
	}
}

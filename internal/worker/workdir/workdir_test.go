package workdir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/testenv"
	"furrow/internal/worker/spool"
)

func newSettings(t *testing.T) spool.Settings {
	return spool.Settings{WorkRoot: filepath.Join(t.TempDir(), "work")}
}

// acquire leases a directory that no runner has left.
func acquire(t *testing.T, settings spool.Settings, workspaceID string) *Lease {
	lease, err := Acquire(settings, workspaceID, func(string) error { return errors.New("nobody is to be evicted") })
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, os.RemoveAll(lease.Temp)) })
	return lease
}

// abandon leaves the directory as a dead runner does.
func abandon(t *testing.T, lease *Lease) {
	_, err := lease.lock.WriteString("/a/spool")
	testenv.Must(t, errors.Join(err, lease.lock.Close()))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestSweepRemovesOnlyWhatADeadReplayLeft(t *testing.T) {
	settings := newSettings(t)
	dead := acquire(t, settings, "ws-dead")
	live := acquire(t, settings, "ws-live")
	runners := acquire(t, settings, "ws-runner")
	dead.lock.Close()
	abandon(t, runners)
	testenv.Must(t, Sweep(filepath.Dir(dead.Work)))
	for path, want := range map[string]bool{dead.Work: false, dead.Temp: false, live.Work: true, runners.Work: true} {
		if exists(path) != want {
			t.Errorf("%s exists: %t, want %t", path, !want, want)
		}
	}
	testenv.Must(t, live.Release())
}

func TestADeadRunnersFilesStayUntilItIsEvicted(t *testing.T) {
	settings := newSettings(t)
	runners := acquire(t, settings, "ws-1")
	testenv.Must(t, os.Mkdir(runners.Tree(), 0o700))
	abandon(t, runners)

	_, err := Acquire(settings, "ws-1", func(string) error { return spool.ErrLocked })
	if !errors.Is(err, spool.ErrLocked) || !exists(runners.Tree()) {
		t.Fatalf("got %v; the files exist: %t", err, exists(runners.Tree()))
	}
	var evicted string
	lease, err := Acquire(settings, "ws-1", func(owner string) error {
		evicted = owner
		return nil
	})
	testenv.Must(t, err)
	if evicted != "/a/spool" || exists(runners.Tree()) {
		t.Errorf("evicted %q; the files exist: %t", evicted, exists(runners.Tree()))
	}
	testenv.Must(t, lease.Release())
}

func TestPrivateDirRefusesAnOpenOne(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o750); err != nil {
		t.Fatal(err)
	}
	if _, err := PrivateDir(dir); err == nil || !strings.Contains(err.Error(), "chmod 700") {
		t.Errorf("err = %v", err)
	}
}

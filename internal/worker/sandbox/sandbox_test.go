package sandbox

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/testenv"
)

var must = testenv.Must

// scene makes empty files in a new directory, and returns the function that gives a path in it.
func scene(t *testing.T, names ...string) func(name string) string {
	t.Helper()
	if !Detect().Usable() {
		t.Fatal("THIS KERNEL HAS NO LANDLOCK, so the sandbox cannot be tested; " +
			"run the tests on Linux 5.19 or later with Landlock on")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	at := func(name string) string { return filepath.Join(dir, name) }
	for _, name := range names {
		must(t, errors.Join(os.MkdirAll(filepath.Dir(at(name)), 0o700), os.WriteFile(at(name), nil, 0o600)))
	}
	return at
}

func policy(t *testing.T, o Options, environ ...string) *Policy {
	t.Helper()
	p, err := NewPolicy(o, nil, environ, func(string) string { return "" })
	must(t, err)
	return p
}

func canRead(b *Box, path string) bool {
	return b.Do(func() error { _, err := os.ReadFile(path); return err }) == nil
}

func TestPrivatePathsStayHiddenInAnAllowedOne(t *testing.T) {
	at := scene(t, "a/data/key", "a/beside", "b/file")
	must(t, os.Symlink(at("a/data"), at("alias")))
	p := policy(t, Options{Write: []string{at(".")}, Private: []string{at("alias")}})
	for name, want := range map[string]bool{"a/data/key": false, "alias/key": false, "a/beside": true, "b/file": true} {
		if got := canRead(p.Box(), at(name)); got != want {
			t.Errorf("%s can be read: %t, want %t", name, got, want)
		}
	}
	if p.Box().Do(func() error { return os.Rename(at("a"), at("b/a")) }) == nil {
		t.Error("the private path was moved into the open")
	}
	if _, err := NewPolicy(Options{
		Write:   []string{at("alias")},
		Private: []string{at("a/data")},
	}, nil, nil, os.Getenv); err == nil {
		t.Error("the private directory itself was allowed")
	}
	must(t, os.Remove(at("alias")))
	if canRead(p.Box(), at("a/data/key")) {
		t.Error("the private path came into the open with the loss of its link")
	}
	if got := p.Split(); !slices.Equal(got, []string{at(".")}) {
		t.Errorf("Split = %q", got)
	}
}

func TestALinkInPlaceOfAnAllowedPathOpensNothing(t *testing.T) {
	at := scene(t, "data/spool/job", "open/credentials", "elsewhere/file")
	p := policy(t, Options{
		Write:   []string{at("open"), at("open/inner")},
		Private: []string{at("data")},
	}, "AWS_CONFIG_FILE="+at("open/credentials"))
	must(t, p.Box().Do(func() error {
		return errors.Join(os.Remove(at("open/inner")), os.Symlink(at("elsewhere"), at("open/inner")),
			os.Remove(at("open/credentials")), os.Symlink(at("data/spool"), at("open/credentials")))
	}))
	if canRead(p.Box(), at("elsewhere/file")) || canRead(p.Box(), at("data/spool/job")) {
		t.Error("a link that one run left let the next one out")
	}
}

func TestOnlyTheSpareThreadIsConfined(t *testing.T) {
	at := scene(t, "file")
	box := policy(t, Options{}).Box()
	for range 200 {
		if canRead(box, at("file")) || !canRead(nil, at("file")) {
			t.Fatal("confinement has leaked, or failed")
		}
	}
	// The main thread stands for the process, so a child could signal it if that had been used.
	if slices.ContainsFunc(Detect().Gaps(), func(gap string) bool { return strings.Contains(gap, "signal") }) {
		return
	}
	for range 20 {
		cmd := exec.Command("/bin/sh", "-c", "! kill -0 $PPID")
		must(t, box.Start(cmd))
		must(t, cmd.Wait())
	}
}

func TestAnotherRunsSocketIsOutOfReach(t *testing.T) {
	at := scene(t, "a/file", "b/file")
	l, err := net.Listen("unix", at("a/s"))
	must(t, err)
	defer l.Close()
	connects := func(own string) bool {
		return policy(t, Options{}).Box(at(own)).Do(func() error {
			conn, err := net.Dial("unix", at("a/s"))
			if err == nil {
				conn.Close()
			}
			return err
		}) == nil
	}
	if !connects("a") || connects("b") != (Detect() < withSockets) {
		t.Errorf("with Landlock %d, the owner connects: %t, and another run: %t", Detect(), connects("a"), connects("b"))
	}
}

func TestOnlyTheOperatorsFilesAreVouchedFor(t *testing.T) {
	at := scene(t, "named", "listed/file", "listed/data/key", "listed/open/file", "other")
	must(t, os.Symlink(at("other"), at("listed/link")))
	p := policy(t, Options{
		Read:    []string{at("listed"), "/proc"},
		Write:   []string{at("listed/open")},
		Private: []string{at("listed/data")},
	}, "AWS_CONFIG_FILE="+at("named"))
	for path, want := range map[string]bool{
		at("named"): true, at("listed/file"): true, at("listed/absent"): true,
		at("other"): false, at("listed/data/key"): false, at("listed/open/file"): false, at("listed/link"): false,
		at("listed") + "/../other": false, "/proc/self/environ": false, "relative": false,
	} {
		if got := p.Vouches(path); got != want {
			t.Errorf("Vouches(%s) = %t", path, got)
		}
	}
}

func TestPathsAreFoundInVariables(t *testing.T) {
	got := credentials([]string{
		"KUBECONFIG=/a:/b", "GIT_SSH_COMMAND=ssh -i '/c' -o X=/d", "VAULT_ADDR=https://etc/", "VAULT_NAMESPACE=/",
		"AWS_PROFILE=etc", "HOME=/h/me", "OS_X=/h",
	}, "/h/me")
	got = slices.DeleteFunc(got, func(path string) bool { return strings.HasPrefix(path, "/h/me/.") })
	if want := []string{"/a", "/b", "/c", "/d"}; !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestDirFollowsNoLinkOut(t *testing.T) {
	at := scene(t, "work/file", "outside/file")
	d := Dir(at("work"))
	must(
		t,
		errors.Join(
			os.Symlink(at("outside"), at("work/dir")), os.Symlink("../outside/file", at("work/link")),
			syscall.Mkfifo(at("work/pipe"), 0o600),
		),
	)
	read := func(name string) error { _, err := d.ReadFile(at(name)); return err }
	for i, err := range []error{
		read("work/dir/file"), read("work/link"), read("work/pipe"), read("outside/file"),
		d.WriteFile(at("work/dir/file"), []byte("x"), 0o600), d.Symlink("x", at("work/dir/file")),
		d.RemoveAll(at("work/dir/file")), d.Rename(at("work/file"), at("work/dir/file")),
	} {
		if err == nil {
			t.Errorf("attempt %d succeeded", i)
		}
	}
	must(t, errors.Join(d.WriteFile(at("work/link"), []byte("x"), 0o600), read("work/link")))
	if info, err := os.Lstat(at("outside/file")); err != nil || info.Size() != 0 {
		t.Errorf("the file outside has changed: %v", err)
	}
}

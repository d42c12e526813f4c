package treewatch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"furrow/internal/testenv"
)

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestAWatchSeesWhatIsReadWhileItRecords(t *testing.T) {
	top := t.TempDir()
	shell(t, top, `mkdir -p a/b listed old/sub skipped bin
		touch a/b/read a/before a/after a/stat a/target a/moved a/changed old/sub/x skipped/x
		ln -s a/target link
		printf '#!/bin/sh\n' > bin/run; chmod +x bin/run; cp /bin/true bin/true`)
	w := Start(top, "skipped")
	shell(t, top, "cat a/before; ls a")
	stop := w.Record()
	shell(t, top, `cat a/b/read link skipped/x; test -f a/stat; ls listed; bin/run; bin/true
		echo x > a/made; cat a/made; echo x >> a/changed
		mkdir new; mv a/moved new/; cat new/moved; ls new
		mv old renamed; cat renamed/sub/x`)
	written, ok := w.Written()
	stop()
	shell(t, top, "cat a/after; ls bin")
	seen := w.Stop()

	got := fmt.Sprintln(seen.Opened, seen.Listed, seen.Moved, seen.Links, seen.Lost)
	want := "[a/b/read a/changed a/moved a/target bin/run bin/true old/sub/x] [listed] [old] map[link:a/target] \n"
	if got != want {
		t.Errorf("saw  %swant %s", got, want)
	}
	slices.Sort(written)
	got = strings.ReplaceAll(fmt.Sprint(written), top+"/", "")
	if !ok || got != "[a/changed a/made new renamed skipped]" {
		t.Errorf("written: %s, %t", got, ok)
	}
}

func TestAnOverflowIsReported(t *testing.T) {
	setting, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	testenv.Must(t, err)
	room, err := strconv.Atoi(strings.TrimSpace(string(setting)))
	testenv.Must(t, err)
	top := t.TempDir()
	shell(t, top, "touch 0 1")
	w := Start(top, "skipped")
	defer w.Record()()
	// The reader is held up, as it may be on a busy machine.
	w.mu.Lock()
	for i := range room + 1 {
		file, err := os.Open(filepath.Join(top, strconv.Itoa(i%2)))
		testenv.Must(t, err)
		file.Close()
	}
	w.mu.Unlock()
	if _, ok := w.Written(); ok {
		t.Error("what was written is said to be known")
	}
	if seen := w.Stop(); !strings.Contains(seen.Lost, "max_queued_events") {
		t.Errorf("lost: %q", seen.Lost)
	}
}

func TestATreeThatCannotBeWatchedIsReported(t *testing.T) {
	if seen := Start(filepath.Join(t.TempDir(), "absent"), "skipped").Stop(); seen.Lost == "" {
		t.Error("nothing is said to be lost")
	}
}

// BenchmarkStart watches 200 roots of 4 directories and 16 files each.
func BenchmarkStart(b *testing.B) {
	top := b.TempDir()
	for i := range 200 * 16 {
		dir := filepath.Join(top, fmt.Sprint("root", i/16), []string{"", "env", "files", "templates"}[i%4])
		testenv.Must(b, os.MkdirAll(dir, 0o700))
		testenv.Must(b, os.WriteFile(filepath.Join(dir, fmt.Sprint("file", i)), nil, 0o600))
	}
	for b.Loop() {
		if seen := Start(top, "skipped").Stop(); seen.Lost != "" {
			b.Fatal(seen.Lost)
		}
	}
}

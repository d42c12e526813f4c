package engine

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/run"
)

func TestAThinnedRecordKeepsItsEventsAndFreesTheDisk(t *testing.T) {
	const event = `{"hook":{},"type":"apply_start"}`
	const chatter = `{"hook":{"output":"\"type\":\"x"},"type":"provision_progress"}`
	const lines = 100_000
	var got []string
	record := Record(t.TempDir())
	_, err := record.Run(
		shell(fmt.Sprintf(`echo first; yes '%s' | head -n %d; echo '%s'; head -c %d /dev/zero | tr '\0' x; echo; `+
			`echo '%[3]s'; yes '%[1]s' | head -n %[2]d`,
			chatter, lines, event, run.MaxLogLine+1)),
		Watch{Line: func(line []byte) { got = append(got, string(line)) }, Thin: func() bool { return len(got) > 0 }},
	)
	want := slices.Concat([]string{"first"}, slices.Repeat([]string{chatter}, lines),
		[]string{event, "Warning: a line longer than the limit of 16 MiB is left out here.", event},
		slices.Repeat([]string{chatter}, lines))
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("%d lines arrived, want %d, or they differ: %v", len(got), len(want), err)
	}
	if runtime.GOOS != "linux" {
		return
	}
	var kept []string
	record.Replay(func(line []byte) { kept = append(kept, string(line)) })
	if want := []string{"first", event, "", event}; !slices.Equal(kept, want) {
		t.Errorf("the record holds %.300q, want %q", strings.Join(kept, "\n"), want)
	}
	info, err := os.Stat(record.path(outputFile))
	if err != nil {
		t.Fatal(err)
	}
	if used := info.Sys().(*syscall.Stat_t).Blocks * 512; used > 1<<20 {
		t.Errorf("%d of the record's %d bytes are still on the disk", used, info.Size())
	}
}

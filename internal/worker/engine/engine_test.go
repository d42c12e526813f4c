package engine

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func shell(script string) Command {
	return Command{Path: "/bin/sh", Args: []string{"-c", script}, Env: []string{"PATH=/usr/bin:/bin"}}
}

func TestEveryLineArrivesOnce(t *testing.T) {
	var got []string
	exit, err := Record(t.TempDir()).Run(
		shell(`printf 'a\n\nb'; sleep 0.05; echo c >&2; printf '%03000000d\nend' 0; exit 1`),
		Watch{Line: func(line []byte) { got = append(got, string(line)) }},
	)
	if want := []string{"a", "", "bc", strings.Repeat("0", 3_000_000), "end"}; err != nil || exit.Code != 1 ||
		!slices.Equal(got, want) {
		t.Errorf("exit %v, %v; lines %.10q", exit, err, got)
	}
}

func TestOneInterruptThenKill(t *testing.T) {
	for name, grace := range map[string]time.Duration{"after the grace": 100 * time.Millisecond, "on order": 0} {
		t.Run(name, func(t *testing.T) {
			interrupt, kill := make(chan struct{}), make(chan struct{})
			record := Record(t.TempDir())
			line := func(line []byte) {
				if string(line) == "ready" {
					close(interrupt)
				} else if grace == 0 {
					close(kill)
				}
			}
			exit, err := record.Run(
				shell(`trap 'echo no' INT; echo ready; while :; do sleep 0.01; done`),
				Watch{Line: line, Interrupt: interrupt, Kill: kill, Grace: grace},
			)
			if err != nil || exit.Signal != syscall.SIGKILL || exit.Orderly() || record.firstInterrupt() {
				t.Errorf("exit %v, %v", exit, err)
			}
		})
	}
}

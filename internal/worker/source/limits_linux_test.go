package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/fault"
)

func TestAFetchPastALimitFailsAndLeavesNothing(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	req := request(t, "git::ssh://git@127.0.0.1/repository")
	// This stands in for ssh, and connects to nothing.
	ssh := `until grep -q 'Max file locks  *[0-9]' /proc/$$/limits; do sleep 0.01; done
		(setsid sleep 60 >/dev/null 2>&1 & echo $! >` + pidFile + `)
		for i in $(seq 40); do sleep 60 & done; wait; :`
	req.Env = append(req.Env, "GIT_SSH_VARIANT=ssh", "GIT_SSH_COMMAND="+ssh)
	req.ProcessLimits.Processes = 32
	_, err := Fetch(t.Context(), req)
	if !fault.Is(err, fault.TooLarge) || !strings.Contains(err.Error(), "raise --run-processes") {
		t.Errorf("got %v", err)
	}
	pid, err := os.ReadFile(pidFile)
	must(t, err)
	stat, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/stat")
	if err == nil && !strings.Contains(string(stat), ") Z ") {
		t.Errorf("a daemon has outlived the fetch: %s", stat)
	}
}

//go:build unix

package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/testenv"
	"furrow/internal/worker/limit"
)

func TestDoctorShowsTheLimitsThatTheWorkerEnforces(t *testing.T) {
	dataDir := t.TempDir()
	embedded := filepath.Join(dataDir, "worker")
	testenv.Must(t, os.Mkdir(embedded, 0o700))
	limits := limit.Limits{Memory: 300 << 20, Processes: 77, Disk: 5 << 20}
	testenv.Must(t, limit.Record(embedded, limits, "by polling"))
	var f findings
	f.checkLimits(dataDir)
	if said := fmt.Sprint(f); !strings.Contains(said, limits.String()) {
		t.Fatalf("doctor said %s, want %s", said, limits)
	}
}

//go:build unix

package daemon

import (
	"cmp"
	"os"

	"github.com/dustin/go-humanize"

	"furrow/internal/disk"
	"furrow/internal/worker"
)

// checkDisks looks at a data directory's disk, and at that of the work root if a worker uses the directory.
func (f *findings) checkDisks(dataDir string) {
	f.checkDisk("disk", dataDir)
	dir, _ := workerDir(dataDir)
	if _, err := os.Stat(dir); err == nil {
		f.checkDisk("work root", cmp.Or(os.Getenv(twinOf("work-root")), worker.DefaultWorkRoot()))
	}
}

func (f *findings) checkDisk(check, dir string) {
	const little = 1 << 30
	err := disk.Probe(dir)
	free, known := disk.Free(dir)
	switch {
	case err != nil:
		f.add(verdictProblem, check, "The disk is full, or takes no writes (%v). Free some room, or set --retain-logs.", err)
	case known && free < little:
		f.add(verdictProblem, check,
			"Only %s is free under %s, and an apply does not start without room for its state. Free some, or set --retain-logs.",
			humanize.IBytes(uint64(free)), dir)
	case known:
		f.add(verdictOK, check, "%s is free under %s.", humanize.IBytes(uint64(free)), dir)
	}
}

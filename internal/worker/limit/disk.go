package limit

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

const (
	// walkEvery is how often directories are measured while their disks give no cause.
	walkEvery = 5 * time.Second
	// leastFileSize is what an empty file counts for, since a disk can run out of inodes too.
	leastFileSize = 4096
)

// diskMeter measures a job's directories. To walk a large tree is costly, so it mostly asks how much room
// their disks have lost, and walks when that could have taken the job past its limit.
type diskMeter struct {
	dirs []string
	// narrowed, if set, is a directory within them of which only the parts count.
	narrowed string
	parts    func() []string
	// used is the result of the last walk, and free the room that each directory's disk had before it.
	used int64
	free []int64
	// walked is when that walk ended, and cost how long it took.
	walked time.Time
	cost   time.Duration
}

func (m *diskMeter) add(dirs []string) {
	if m.walked.IsZero() {
		m.walked = time.Now()
	}
	for _, dir := range dirs {
		m.dirs = append(m.dirs, dir)
		m.free = append(m.free, freeSpace(dir))
	}
}

// due reports whether it is time for a walk.
func (m *diskMeter) due(limit int64) bool {
	// Room that others give back can hide this job's growth, so there is a walk now and then in any case.
	rested := time.Since(m.walked)
	if rested > max(walkEvery, 200*m.cost) {
		return true
	}
	var lost int64
	for i, dir := range m.dirs {
		lost += max(m.free[i]-freeSpace(dir), 0)
	}
	return m.used+lost > limit && rested > 4*m.cost
}

// walk measures the directories, and the deleted files that the processes hold open.
func (m *diskMeter) walk(ctx context.Context, members []process) {
	began := time.Now()
	for i, dir := range m.dirs {
		m.free[i] = freeSpace(dir)
	}
	type inode struct{ device, number uint64 }
	counted := map[inode]bool{}
	m.used = 0
	count := func(stat *syscall.Stat_t) {
		key := inode{device: asUint64(stat.Dev), number: stat.Ino}
		if counted[key] {
			return
		}
		if stat.Nlink != 1 {
			counted[key] = true
		}
		m.used += max(stat.Blocks*512, leastFileSize)
	}
	starts := m.dirs
	if m.parts != nil {
		starts = slices.Concat(m.dirs, m.parts())
	}
	for _, dir := range starts {
		// Files come and go during the walk, so errors mean nothing.
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			if path == m.narrowed && path != dir && entry.IsDir() {
				return fs.SkipDir
			}
			var stat syscall.Stat_t
			if syscall.Lstat(path, &stat) == nil {
				count(&stat)
			}
			return ctx.Err()
		})
	}
	for _, p := range members {
		for _, stat := range deletedFiles(p.pid) {
			count(stat)
		}
	}
	m.walked = time.Now()
	m.cost = m.walked.Sub(began)
}

// freeSpace returns the room on the disk that holds a path, or that would hold it.
func freeSpace(path string) int64 {
	var stat syscall.Statfs_t
	for syscall.Statfs(path, &stat) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return int64(stat.Bavail * asUint64(stat.Bsize))
}

// asUint64 converts a field whose type differs between systems.
func asUint64[T int32 | uint32 | int64 | uint64](n T) uint64 { return uint64(n) }

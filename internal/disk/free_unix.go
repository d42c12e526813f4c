//go:build unix

package disk

import "syscall"

// Free returns how many bytes new files may take. Some file systems report no size, or no count of inodes.
func Free(path string) (size int64, known bool) {
	var stat syscall.Statfs_t
	if syscall.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return 0, false
	}
	if stat.Files > 0 && stat.Ffree == 0 {
		return 0, true
	}
	return int64(min(stat.Bavail*uint64(stat.Bsize), 1<<62)), true
}

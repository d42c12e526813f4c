package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// sshSettings lists the files of ssh's settings that belong to root. ssh refuses a file that belongs to
// neither root nor its user, and in a user namespace root's files seem to be nobody's. So a run is shown copies.
func (p *Policy) sshSettings() []string {
	patterns := []string{"/etc/ssh/ssh_config.d/*", "/etc/crypto-policies/back-ends/openssh.config"}
	if filepath.IsAbs(p.Home) {
		patterns = append(patterns, filepath.Join(p.Home, ".ssh", "config"), filepath.Join(p.Home, ".ssh", "config.d", "*"))
	}
	var found []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // A home whose name makes a bad pattern has no match.
		for _, path := range existing(matches) {
			info, err := os.Stat(path)
			if err == nil && info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Uid == 0 {
				found = append(found, path)
			}
		}
	}
	return found
}

// sshCopy returns where the copy of such a file is, in the scratch directory.
func sshCopy(path string) string {
	return filepath.Join(sshDir, fmt.Sprintf("%x", sha256.Sum256([]byte(path))))
}

package notroot

import (
	"os"
	"syscall"
)

// Attributes starts a program that refuses to run as root. Under root, a user namespace gives it
// another ID, and it can still read a checkout that only root may enter.
func Attributes() *syscall.SysProcAttr {
	if os.Geteuid() != 0 {
		return nil
	}
	const ordinary = 1000
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: ordinary, HostID: 0, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: ordinary, HostID: os.Getegid(), Size: 1}},
	}
}

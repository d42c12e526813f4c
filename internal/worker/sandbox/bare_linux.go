package sandbox

import (
	"fmt"
	"os/exec"
	"strings"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// barePaths are what any program needs in order to start, and to tell the time in a named zone.
const barePaths = "/lib /lib64 /usr/lib /usr/lib64 /nix/store /etc/ld.so.cache /usr/share/zoneinfo /etc/localtime"

func startBare(cmd *exec.Cmd) error {
	rules, err := newRuleset(Detect(), landlock.AccessNetBindTCP|landlock.AccessNetConnectTCP)
	if err != nil {
		return fmt.Errorf("enter the sandbox: %w", err)
	}
	defer rules.file.Close()
	rules.allow(reading, append(strings.Fields(barePaths), cmd.Path)...)
	rules.allow(writing, "/dev/null")
	if rules.err != nil {
		return fmt.Errorf("enter the sandbox: %w", rules.err)
	}
	return onSpareThread(func() error {
		if err := restrict(rules.fd); err != nil {
			return fmt.Errorf("enter the sandbox: %w", err)
		}
		return cmd.Start()
	})
}

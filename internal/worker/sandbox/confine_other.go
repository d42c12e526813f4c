//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

var errNoLandlock = errors.New("this system has no Landlock")

// Detect returns what this system offers.
func Detect() Support { return 0 }

// Guard keeps other processes of this user out of this one's memory and environment, on Linux.
func Guard() error { return nil }

// DetectMounts tries to mount a /tmp, in the way that starting a run's program would.
func DetectMounts() Mounts { return Mounts{Obstacle: "this system has no mount namespaces"} }

func (b *Box) do(func() error) error { return errNoLandlock }

func (b *Box) start(*exec.Cmd, func(int) string) (int, error) { return 0, errNoLandlock }

func startBare(*exec.Cmd) error { return errNoLandlock }

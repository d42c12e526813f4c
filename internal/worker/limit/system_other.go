//go:build !linux

package limit

import (
	"errors"
	"syscall"
)

const canListProcesses = false

var errNoCgroups = errors.New("this system has no cgroups")

// Delegated returns the cgroup that has been delegated to this process, or says why there is none.
func Delegated() (string, error) { return "", errNoCgroups }

// Enable readies the delegated cgroup for jobs, and returns it. An error says why jobs must do without.
func Enable() (string, error) { return "", errNoCgroups }

type cgroup struct{}

func makeCgroup(Policy, ID) (*cgroup, error) { return nil, errNoCgroups }

func (*cgroup) usage() cgroupUsage { return cgroupUsage{} }
func (*cgroup) kill()              {}
func (*cgroup) remove()            {}
func (*cgroup) close()             {}

func (*Group) find() []process { return nil }

func machineMemory() int64               { return 0 }
func machineProcesses() int64            { return 0 }
func inheritOrphans() error              { return nil }
func (*Group) enrol(pid int) identity    { return identity{pid: pid} }
func markOf(int) ID                      { return 0 }
func inspect(int) (process, bool)        { return process{}, false }
func roughMemory(int) int64              { return 0 }
func exactMemory(int) int64              { return 0 }
func deletedFiles(int) []*syscall.Stat_t { return nil }

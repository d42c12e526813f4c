package limit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	cgroupMount = "/sys/fs/cgroup"
	// workerCgroup is the name of the cgroup in which the worker must have been started. Jobs' cgroups lie beside it.
	// The worker does not move there itself: systemd could then not start it again while an apply lives on.
	workerCgroup = "worker"
	jobPrefix    = "job-"
	// mostPIDs is the highest number that pids.max takes.
	mostPIDs = 4 << 20
)

// Delegated returns the cgroup that has been delegated to this process, or says why there is none.
// It writes nothing. Being able to write a cgroup, as root always is, does not make it ours.
func Delegated() (string, error) {
	var mounted unix.Statfs_t
	if unix.Statfs(cgroupMount, &mounted) != nil || mounted.Type != unix.CGROUP2_SUPER_MAGIC {
		return "", errors.New("this system does not use cgroup v2")
	}
	return delegatedIn(cgroupMount, cgroupOf(os.Getpid(), ""), os.Geteuid())
}

// delegatedIn judges the cgroup own, in the tree at mount, for a user.
func delegatedIn(mount, own string, uid int) (string, error) {
	parent := filepath.Dir(own)
	dir := filepath.Join(mount, parent)
	if filepath.Base(own) != workerCgroup || parent == "/" || !isDelegated(dir, uid) {
		return "", errors.New("none is delegated; with systemd 254 or later, " +
			"set Delegate=yes and DelegateSubgroup=" + workerCgroup)
	}
	controllers := strings.Fields(readText(filepath.Join(dir, "cgroup.controllers")))
	if !slices.Contains(controllers, "memory") || !slices.Contains(controllers, "pids") {
		return "", fmt.Errorf("%s lacks the memory or the pids controller", dir)
	}
	return dir, nil
}

// isDelegated looks for systemd's note, or for the kernel's own sign: the directory was given to an ordinary user.
func isDelegated(dir string, uid int) bool {
	var value [1]byte
	if n, err := unix.Getxattr(dir, "user.delegate", value[:]); err == nil && n == 1 && value[0] == '1' {
		return true
	}
	var stat unix.Stat_t
	return uid != 0 && unix.Stat(dir, &stat) == nil && int(stat.Uid) == uid
}

// cgroupOf returns a process's cgroup, by its path in the tree. With a controller's name, it is that of cgroup v1.
func cgroupOf(pid int, controller string) string {
	for line := range strings.Lines(readText(procPath(pid, "cgroup"))) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) == 3 && parts[1] == controller {
			return parts[2]
		}
	}
	return ""
}

// Enable readies the delegated cgroup for jobs, and returns it. An error says why jobs must do without.
func Enable() (string, error) {
	dir, err := Delegated()
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+memory +pids"), 0); err != nil {
		return "", fmt.Errorf("enable the controllers: %w", err)
	}
	removeAbandoned(dir)
	trial, err := makeCgroup(Policy{Cgroup: dir}, NewID())
	if err != nil {
		return "", err
	}
	trial.remove()
	// To move a process between two cgroups takes the right to this file of their parent.
	if err := unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK); err != nil {
		return "", fmt.Errorf("move processes in %s: %w", dir, err)
	}
	return dir, nil
}

// removeAbandoned removes the empty cgroups that a killed worker has left. A living runner keeps its cgroup locked.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent) // An empty cgroup does no harm.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), jobPrefix) {
			continue
		}
		if c, err := lockCgroup(filepath.Join(parent, entry.Name())); err == nil {
			c.remove()
		}
	}
}

// cgroup is that of one group. A nil cgroup does nothing.
type cgroup struct{ dir *os.File }

func lockCgroup(path string) (*cgroup, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		dir.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return &cgroup{dir}, nil
}

// makeCgroup makes or reopens a group's cgroup. Its hard limits lie above those at which the watch acts.
func makeCgroup(p Policy, id ID) (*cgroup, error) {
	path := filepath.Join(p.Cgroup, fmt.Sprintf("%s%x", jobPrefix, int64(id)))
	if err := os.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	c, err := lockCgroup(path)
	if err != nil {
		return nil, err
	}
	if p.Memory > 0 {
		err = c.set("memory.max", p.Memory+2*memory.margin(p.Memory))
	}
	if err == nil && p.Processes > 0 {
		// An engine that cannot make a thread crashes, so this limit is well out of the way.
		err = c.set("pids.max", min(2*p.Processes+2*processes.leastMargin, mostPIDs))
	}
	if err != nil {
		c.remove()
		return nil, err
	}
	return c, nil
}

func (c *cgroup) set(name string, value int64) error {
	return os.WriteFile(filepath.Join(c.dir.Name(), name), []byte(strconv.FormatInt(value, 10)), 0)
}

func (c *cgroup) read(name string) string { return readText(filepath.Join(c.dir.Name(), name)) }

// admit moves a process into the cgroup. To start it there would need clone3, which systemd's
// RestrictNamespaces forbids. A child that it makes meanwhile has the mark, and so is still watched and ended.
func (c *cgroup) admit(pid int) {
	if c != nil {
		_ = c.set("cgroup.procs", int64(pid)) // It may have ended already.
	}
}

func (c *cgroup) pids() []int {
	if c == nil {
		return nil
	}
	return pidsIn(strings.Fields(c.read("cgroup.procs")))
}

func (c *cgroup) holds(pid int) bool {
	return filepath.Join(cgroupMount, cgroupOf(pid, "")) == c.dir.Name()
}

func (c *cgroup) usage() cgroupUsage {
	if c == nil {
		return cgroupUsage{}
	}
	return cgroupUsage{
		memory:         sumOf(c.read("memory.stat"), "anon", "shmem"),
		outOfMemory:    sumOf(c.read("memory.events"), "oom") > 0,
		outOfProcesses: sumOf(c.read("pids.events"), "max") > 0,
	}
}

func (c *cgroup) kill() {
	if c != nil {
		_ = c.set("cgroup.kill", 1) // Before Linux 5.14, the signals to each process have to do.
	}
}

func (c *cgroup) remove() {
	if c != nil {
		_ = unix.Rmdir(c.dir.Name()) // It fails while a process is left. The next worker tries again.
		c.close()
	}
}

func (c *cgroup) close() {
	if c != nil {
		c.dir.Close()
	}
}

// machineMemory returns the memory of the machine, or the limit of the container or service if that is lower.
func machineMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	total := int64(info.Totalram) * int64(info.Unit)
	total = lowestLimit(total, cgroupMount, cgroupOf(os.Getpid(), ""), "memory.max")
	return lowestLimit(total, cgroupMount+"/memory", cgroupOf(os.Getpid(), "memory"), "memory.limit_in_bytes")
}

// lowestLimit lowers total to the limit in the named file of a cgroup, or of any above it.
func lowestLimit(total int64, mount, own, name string) int64 {
	for at := filepath.Join("/", own); ; at = filepath.Dir(at) {
		if limit := number(readText(filepath.Join(mount, at, name))); limit > 0 {
			total = min(total, limit)
		}
		if at == "/" {
			return total
		}
	}
}

// machineProcesses returns how many processes and threads the container or service may have.
func machineProcesses() int64 {
	most := lowestLimit(mostPIDs, cgroupMount, cgroupOf(os.Getpid(), ""), "pids.max")
	return lowestLimit(most, cgroupMount+"/pids", cgroupOf(os.Getpid(), "pids"), "pids.max")
}

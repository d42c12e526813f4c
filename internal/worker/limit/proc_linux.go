package limit

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const canListProcesses = true

// markResource is the resource limit whose value is a process's mark. Linux has ignored this limit since 2.4,
// yet hands it down through fork, exec and setsid. A variable would be lost to `env -i`, and a file to a daemon.
const markResource = unix.RLIMIT_LOCKS

func markOf(pid int) ID {
	var limit unix.Rlimit
	if unix.Prlimit(pid, markResource, nil, &limit) != nil {
		return 0
	}
	return ID(limit.Cur)
}

func inheritOrphans() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// enrol marks and admits a process that has just started, and any children that it has been quick enough to make.
// Marking fails if the process has ended, or RLIMIT_LOCKS has a hard limit. It is then found by descent alone.
func (g *Group) enrol(pid int) identity {
	_ = unix.Prlimit(pid, markResource, &unix.Rlimit{Cur: uint64(g.id), Max: unix.RLIM_INFINITY}, nil)
	preferAsVictim(pid)
	g.cgroup.admit(pid)
	for _, child := range childrenOf(pid) {
		if found, ok := inspect(child); ok && found.parent == pid {
			g.enrol(child)
		}
	}
	found, _ := inspect(pid)
	return identity{pid: pid, born: found.born}
}

// preferAsVictim has the kernel end a job's process, and not a runner, the worker or the server,
// if several jobs together exhaust the machine.
func preferAsVictim(pid int) {
	const raise, most = 500, 1000
	ours := number(readText("/proc/self/oom_score_adj"))
	score := strconv.FormatInt(min(ours+raise, most), 10)
	_ = os.WriteFile(procPath(pid, "oom_score_adj"), []byte(score), 0) // The limits hold without it.
}

// find lists the processes that were started in the group, carry its mark or are in its cgroup,
// with their descendants. The caller holds the lock.
func (g *Group) find() []process {
	self := os.Getpid()
	seen := map[int]bool{self: true}
	var found []process
	add := func(pid int, belongs func(process) bool) {
		if seen[pid] {
			return
		}
		if p, ok := inspect(pid); ok && belongs(p) {
			seen[pid] = true
			found = append(found, p)
		}
	}
	// Membership is tested after the process is inspected, so a reused process ID cannot admit an unrelated process.
	marked := func(p process) bool { return markOf(p.pid) == g.id }
	for _, pid := range numberedEntries("/proc") {
		if markOf(pid) == g.id {
			add(pid, marked)
		}
	}
	for _, pid := range g.cgroup.pids() {
		add(pid, func(p process) bool { return g.cgroup.holds(p.pid) })
	}
	for _, child := range g.started {
		add(child.pid, func(p process) bool { return p.identity == child })
	}
	if g.reaper {
		for _, pid := range childrenOf(self) {
			add(pid, func(p process) bool { return p.parent == self })
			if !seen[pid] && isChild(pid) {
				found = append(found, process{identity: identity{pid: pid}, parent: self, threads: 1, hidden: true})
			}
		}
	}
	for i := 0; i < len(found); i++ {
		parent := found[i].pid
		for _, pid := range childrenOf(parent) {
			add(pid, func(p process) bool { return p.parent == parent })
		}
	}
	return found
}

// isChild asks the kernel, without collecting the child.
func isChild(pid int) bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}

func childrenOf(pid int) []int {
	var children []int
	for _, thread := range numberedEntries(procPath(pid, "task")) {
		listed := readText(fmt.Sprintf("/proc/%d/task/%d/children", pid, thread))
		children = append(children, pidsIn(strings.Fields(listed))...)
	}
	return children
}

func inspect(pid int) (process, bool) { return parseStat(pid, readText(procPath(pid, "stat"))) }

// parseStat reads /proc/PID/stat. The name in brackets is the process's own choice, and can hold anything.
func parseStat(pid int, stat string) (process, bool) {
	const stateField, parentField, threadsField, bornField = 0, 1, 17, 19
	opening := strings.IndexByte(stat, '(')
	closing := strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[closing+1:])
	if opening < 0 || closing < opening || len(fields) <= bornField {
		return process{}, false
	}
	p := process{
		identity: identity{pid: pid, born: number(fields[bornField])},
		parent:   int(number(fields[parentField])),
		name:     stat[opening+1 : closing],
		threads:  number(fields[threadsField]),
	}
	// A process whose first thread has ended looks like a zombie while its other threads work on.
	p.dead = slices.Contains([]string{"Z", "X"}, fields[stateField]) && p.threads <= 1
	return p, true
}

// roughMemory is cheap to read, and counts a page again for each process that shares it.
func roughMemory(pid int) int64 {
	return sumOf(readText(procPath(pid, "status")), "RssAnon:", "RssShmem:", "VmSwap:") << 10
}

// exactMemory divides shared pages among their users, for which the kernel must visit every page.
func exactMemory(pid int) int64 {
	rollup := readText(procPath(pid, "smaps_rollup"))
	if !strings.Contains(rollup, "Pss_Anon:") {
		return roughMemory(pid)
	}
	return sumOf(rollup, "Pss_Anon:", "Pss_Shmem:", "SwapPss:") << 10
}

// deletedFiles lists the files that a process holds open and that no directory has.
func deletedFiles(pid int) []*syscall.Stat_t {
	var deleted []*syscall.Stat_t
	for _, fd := range numberedEntries(procPath(pid, "fd")) {
		var stat syscall.Stat_t
		err := syscall.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd), &stat)
		if err == nil && stat.Nlink == 0 && stat.Mode&syscall.S_IFMT == syscall.S_IFREG {
			deleted = append(deleted, &stat)
		}
	}
	return deleted
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// readText returns what a file of the kernel's holds, or "" if its process or cgroup has gone.
// It makes half the system calls that os.ReadFile does, and these reads are most of a watch's cost.
func readText(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text bytes.Buffer
	var piece [2048]byte
	for {
		n, _ := unix.Read(fd, piece[:])
		if n <= 0 {
			return text.String()
		}
		text.Write(piece[:n])
	}
}

// sumOf adds up the numbers in the lines that begin with one of the keys.
func sumOf(text string, keys ...string) int64 {
	var sum int64
	for line := range strings.Lines(text) {
		for _, key := range keys {
			if !strings.HasPrefix(line, key) {
				continue
			}
			if fields := strings.Fields(line); len(fields) > 1 && fields[0] == key {
				sum += number(fields[1])
			}
		}
	}
	return sum
}

// number returns 0 for what is not a number, such as "max".
func number(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n
}

func pidsIn(words []string) []int {
	var pids []int
	for _, word := range words {
		if word[0] >= '0' && word[0] <= '9' {
			pids = append(pids, int(number(word)))
		}
	}
	return pids
}

func numberedEntries(dir string) []int {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(-1) // A process may end while it is listed.
	return pidsIn(names)
}

package limit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"
)

// ID names a group. Each of its processes carries the ID as a mark that children inherit,
// so that another process can find them after the one that started them has died.
type ID int64

// NewID returns an ID that no other group has, and that nobody would choose for a resource limit.
func NewID() ID { return ID(1<<61 | rand.Int64N(1<<61)) }

// Group is the programs that a job has started, with all their descendants.
// A nil Group starts programs, and does nothing else.
type Group struct {
	policy Policy
	id     ID

	mu sync.Mutex
	// used is false until a program is started. Most replays start none, and so never read /proc.
	used  bool
	ended bool
	// reaper says that this process inherits the group's orphans, and has no children but the group's.
	reaper bool
	cgroup *cgroup
	// started are the children that their starters wait for. engines are those to end last.
	started, engines []identity
}

// NewGroup returns an empty group. It costs nothing until a program is started.
func (p Policy) NewGroup() *Group { return &Group{policy: p, id: NewID()} }

// Resume returns the group that another process has made, or nil for the zero ID.
// engines are the IDs of its engines' processes.
func (p Policy) Resume(id ID, engines ...int) *Group {
	if id == 0 {
		return nil
	}
	g := &Group{policy: p, id: id, used: true}
	// After a reboot the cgroup may be gone for good. The marks find whatever is left.
	if g.openCgroup() != nil {
		g.policy.Cgroup = ""
	}
	for _, pid := range engines {
		if found, ok := inspect(pid); ok {
			g.engines = append(g.engines, found.identity)
		}
	}
	return g
}

// ID returns what Resume needs.
func (g *Group) ID() ID { return g.id }

// ClaimDescendants makes every descendant of this process a member, even one that has shed its mark.
// It is for a process that does one job at a time.
func (g *Group) ClaimDescendants() error {
	if err := inheritOrphans(); err != nil {
		return fmt.Errorf("become the reaper of the job's processes: %w", err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reaper = true
	return nil
}

func (g *Group) openCgroup() (err error) {
	if g.cgroup == nil && g.policy.Cgroup != "" {
		g.cgroup, err = makeCgroup(g.policy, g.id)
	}
	return err
}

// Start makes cmd a member. start must start cmd.
func (g *Group) Start(cmd *exec.Cmd, start func(*exec.Cmd) error) error {
	return g.start(cmd, start, false)
}

// StartEngine is Start for the program that holds the state, which is ended only if nothing else helps.
func (g *Group) StartEngine(cmd *exec.Cmd, start func(*exec.Cmd) error) error {
	return g.start(cmd, start, true)
}

func (g *Group) start(cmd *exec.Cmd, start func(*exec.Cmd) error, isEngine bool) error {
	if g == nil {
		return start(cmd)
	}
	// The lock keeps the watch from taking the new child for an orphan, or an engine for a lesser program.
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended {
		return errors.New("the job has ended")
	}
	if err := g.openCgroup(); err != nil {
		return fmt.Errorf("make the job's cgroup: %w", err)
	}
	g.used = true
	if err := start(cmd); err != nil {
		return err
	}
	child := g.enrol(cmd.Process.Pid)
	g.started = append(g.started, child)
	if isEngine {
		g.engines = append(g.engines, child)
	}
	return nil
}

// members lists the group's processes, and collects its orphans that have ended.
// reaped says that there was such an orphan, which may have left a child that the list lacks.
func (g *Group) members() (found []process, reaped bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.used {
		return nil, false
	}
	self := os.Getpid()
	for _, p := range g.find() {
		p.engine = slices.Contains(g.engines, p.identity)
		orphan := g.reaper && p.parent == self && !slices.Contains(g.started, p.identity)
		// While the job lasts, a child without the mark may be one that other code of ours waits for.
		if orphan && (g.ended || markOf(p.pid) == g.id) && reap(p.pid) {
			reaped = true
			continue
		}
		found = append(found, p)
	}
	return found, reaped
}

const (
	endPoll = 5 * time.Millisecond
	// killWait bounds the wait for a process that is stuck in the kernel, as on a lost network disk.
	killWait = 5 * time.Second
)

// End ends every member, and waits for that. With a grace, they are first asked to end, and given that long.
// It returns how many it found running. The group cannot be used again.
func (g *Group) End(grace time.Duration) int {
	if g == nil {
		return 0
	}
	g.mu.Lock()
	g.ended = true
	g.mu.Unlock()

	left, settled := g.running()
	count := len(left)
	if grace > 0 {
		signalAll(left, syscall.SIGTERM)
		for deadline := time.Now().Add(grace); !settled && time.Now().Before(deadline); time.Sleep(endPoll) {
			left, settled = g.running()
		}
	}
	g.mu.Lock()
	g.cgroup.kill()
	g.mu.Unlock()
	for deadline := time.Now().Add(killWait); !settled && time.Now().Before(deadline); time.Sleep(endPoll) {
		signalAll(left, syscall.SIGKILL)
		left, settled = g.running()
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.cgroup.remove()
	g.cgroup = nil
	g.used = false
	return count
}

// running lists the members that have not ended. settled says that there is surely none.
func (g *Group) running() (left []process, settled bool) {
	all, reaped := g.members()
	left = slices.DeleteFunc(all, func(p process) bool { return p.dead })
	return left, len(left) == 0 && !reaped
}

// Leave lets go of the group without ending it, so that it can be resumed.
func (g *Group) Leave() {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cgroup.close()
	g.cgroup = nil
	g.used = false
	g.ended = true
}

// kernelUsage returns what the group's cgroup knows. It is zero without one.
func (g *Group) kernelUsage() cgroupUsage {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.cgroup.usage()
}

// cgroupUsage is the kernel's account of a group.
type cgroupUsage struct {
	memory int64
	// outOfMemory and outOfProcesses say that the group has met the hard limit.
	outOfMemory, outOfProcesses bool
}

// identity tells a process from a later one with the same number.
type identity struct {
	pid  int
	born int64
}

// process is what one look at a process has shown.
type process struct {
	identity
	parent  int
	name    string
	threads int64
	// dead says that it only waits for its parent to collect it.
	dead   bool
	engine bool
	// hidden is set for a child of ours that /proc does not show, as with ssh-agent under hidepid.
	hidden bool
}

func signalAll(all []process, sig syscall.Signal) {
	for _, p := range all {
		p.signal(sig)
	}
}

// signal reaches the very process that was seen, or none.
func (p process) signal(sig syscall.Signal) {
	// The handle stays with one process, so the check after it cannot be overtaken by a reuse of the number.
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	now, ok := inspect(p.pid)
	if p.hidden || ok && now.identity == p.identity {
		_ = handle.Signal(sig) // It may have ended already.
	}
}

// reap collects a child if it has ended.
func reap(pid int) bool {
	collected, err := syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
	return err == nil && collected == pid
}

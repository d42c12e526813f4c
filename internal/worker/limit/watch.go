package limit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// The pause between measurements is lookEvery, and grows to lookAtLeastEvery if they are costly.
	lookEvery        = 200 * time.Millisecond
	lookAtLeastEvery = time.Second
	// secondLook is the pause before a count is confirmed. A child that is about to exec shows its parent's memory.
	secondLook = 10 * time.Millisecond
)

// Watch keeps one job within its limits. Past a limit it has the job interrupted, and ends nothing.
// Past a margin above the limit it ends the processes that are to blame, the engine last.
// A nil Watch does nothing.
type Watch struct {
	limits    Limits
	interrupt func(cause error)
	cancel    context.CancelFunc
	running   sync.WaitGroup

	mu       sync.Mutex
	groups   []*Group
	exceeded *Exceeded

	// diskMu is apart from mu, so that a long walk does not hold up the look at memory.
	diskMu sync.Mutex
	disk   diskMeter
}

// Watch watches a group until Stop. interrupt is called at most once, with an *Exceeded.
func (g *Group) Watch(interrupt func(cause error)) *Watch {
	if g == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	w := &Watch{limits: g.policy.Limits, interrupt: interrupt, cancel: cancel, groups: []*Group{g}}
	w.running.Go(func() { repeat(ctx, w.lookAtProcesses) })
	if w.limits.Disk > 0 {
		w.running.Go(func() { repeat(ctx, func() { w.lookAtDisk(ctx) }) })
	}
	return w
}

func repeat(ctx context.Context, look func()) {
	timer := time.NewTimer(lookEvery)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		began := time.Now()
		look()
		timer.Reset(min(max(lookEvery, 20*time.Since(began)), lookAtLeastEvery))
	}
}

// AddGroup counts another group's processes as the job's.
func (w *Watch) AddGroup(g *Group) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups = append(w.groups, g)
}

// AddDirs counts what is in some directories as the job's.
func (w *Watch) AddDirs(dirs ...string) {
	if w == nil || w.limits.Disk == 0 {
		return
	}
	w.diskMu.Lock()
	defer w.diskMu.Unlock()
	w.disk.add(dirs)
}

// Narrow has only some of what is in a directory counted: the paths that parts returns each time.
func (w *Watch) Narrow(dir string, parts func() []string) {
	if w == nil {
		return
	}
	w.diskMu.Lock()
	defer w.diskMu.Unlock()
	w.disk.narrowed = dir
	w.disk.parts = parts
}

// Stop ends the watch, and waits until it can signal nothing more. It may be called again.
func (w *Watch) Stop() {
	if w == nil {
		return
	}
	w.cancel()
	w.running.Wait()
}

// Check returns the limit that the job has passed, or nil. It is for a job that has failed, before its
// group is ended: the kernel may have ended one of its processes since the last look.
func (w *Watch) Check() error {
	if w == nil {
		return nil
	}
	w.askKernel()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.exceeded == nil {
		return nil
	}
	return w.exceeded
}

func (w *Watch) exceed(r resource, limit int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.exceeded == nil {
		w.exceeded = &Exceeded{resource: r, limit: limit}
		w.interrupt(w.exceeded)
	}
}

func (w *Watch) watched() []*Group {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.groups)
}

func (w *Watch) members() []process {
	var all []process
	for _, g := range w.watched() {
		members, _ := g.members()
		all = append(all, members...)
	}
	return all
}

// askKernel notes the limits that the cgroups have met, and returns the memory that they hold.
func (w *Watch) askKernel() (held int64) {
	for _, g := range w.watched() {
		usage := g.kernelUsage()
		held += usage.memory
		if usage.outOfMemory && w.limits.Memory > 0 {
			w.exceed(memory, w.limits.Memory)
		}
		if usage.outOfProcesses && w.limits.Processes > 0 {
			w.exceed(processes, w.limits.Processes)
		}
	}
	return held
}

func (w *Watch) lookAtProcesses() {
	// With no limit the look is still needed, since it collects the orphans that have ended.
	members := w.members()
	inCgroups := w.askKernel()
	if w.limits.Processes > 0 {
		w.limitProcesses(members)
	}
	if w.limits.Memory > 0 {
		w.limitMemory(members, inCgroups)
	}
}

// share is how much of a resource one process uses.
type share struct {
	process
	amount int64
}

func measure(members []process, amount func(process) int64) (shares []share, total int64) {
	for _, p := range members {
		s := share{p, amount(p)}
		shares = append(shares, s)
		total += s.amount
	}
	return shares, total
}

func threadsOf(p process) int64 { return p.threads }

func (w *Watch) limitProcesses(members []process) {
	limit := w.limits.Processes
	_, total := measure(members, threadsOf)
	if total <= limit {
		return
	}
	w.exceed(processes, limit)
	ceiling := limit + processes.margin(limit)
	if total <= ceiling {
		return
	}
	// Among many small processes none is to blame more than another, and any that is spared could make more.
	const rounds = 10
	for range rounds {
		if killPrograms(members) == 0 {
			break
		}
		time.Sleep(endPoll)
		members = w.members()
	}
	shares, _ := measure(slices.DeleteFunc(members, isProgram), threadsOf)
	signalAll(victims(shares, ceiling), syscall.SIGKILL)
}

func (w *Watch) limitMemory(members []process, inCgroups int64) {
	limit := w.limits.Memory
	if inCgroups > limit {
		w.exceed(memory, limit)
	}
	_, rough := measure(members, func(p process) int64 { return roughMemory(p.pid) })
	if rough <= limit {
		return
	}
	time.Sleep(secondLook)
	shares, total := measure(members, func(p process) int64 { return exactMemory(p.pid) })
	if total <= limit {
		return
	}
	w.exceed(memory, limit)
	signalAll(victims(shares, limit+memory.margin(limit)), syscall.SIGKILL)
}

// victims chooses whom to end so that the rest fit under a ceiling: the largest first,
// and an engine only if it does not fit alone.
func victims(shares []share, ceiling int64) []process {
	var chosen []process
	var others []share
	var total int64
	for _, s := range shares {
		switch {
		case s.engine && s.amount > ceiling:
			chosen = append(chosen, s.process)
		case s.engine:
			total += s.amount
		default:
			total += s.amount
			others = append(others, s)
		}
	}
	slices.SortStableFunc(others, func(a, b share) int { return cmp.Compare(b.amount, a.amount) })
	for _, s := range others {
		if total <= ceiling {
			break
		}
		chosen = append(chosen, s.process)
		total -= s.amount
	}
	return chosen
}

// isProgram reports whether a process is neither an engine nor a provider, and so holds no unsaved state.
// The kernel keeps only 15 letters of a name. A process that borrows the name is merely ended later.
func isProgram(p process) bool { return !p.engine && !strings.HasPrefix(p.name, "terraform-provi") }

// killPrograms returns how many it has found running.
func killPrograms(members []process) int {
	programs := slices.DeleteFunc(slices.Clone(members), func(p process) bool { return p.dead || !isProgram(p) })
	signalAll(programs, syscall.SIGKILL)
	return len(programs)
}

func (w *Watch) lookAtDisk(ctx context.Context) {
	w.diskMu.Lock()
	defer w.diskMu.Unlock()
	limit := w.limits.Disk
	if len(w.disk.dirs) == 0 || !w.disk.due(limit) {
		return
	}
	before := w.disk.used
	w.disk.walk(ctx, w.members())
	used := w.disk.used
	if used <= limit || ctx.Err() != nil {
		return
	}
	w.exceed(disk, limit)
	// Ending a process frees no disk, so it is done only while the files grow by more than a state would.
	const slightGrowth = 1 << 20
	ceiling := limit + disk.margin(limit)
	if used <= ceiling || used-before < slightGrowth {
		return
	}
	members := w.members()
	if killPrograms(members) == 0 && before > ceiling {
		signalAll(slices.DeleteFunc(members, func(p process) bool { return p.engine }), syscall.SIGKILL)
	}
}

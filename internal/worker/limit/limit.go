// Package limit bounds the memory, processes and disk of a job, and ends whatever the job has started.
//
// A Policy is a worker's limits. A Group is the processes of one job, or of one resident provider.
// A Watch measures groups several times a second, and has the job interrupted when it passes a limit.
// Where a cgroup is delegated to the worker, the kernel also stops a job that outruns its watch.
package limit

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"furrow/internal/core/fault"
)

// Limits are what one job may use. Zero means no limit.
type Limits struct {
	// Memory is in bytes. It leaves out the pages of files, which the kernel can drop.
	Memory int64 `json:"memory,omitempty"`
	// Processes counts each thread, as a cgroup does.
	Processes int64 `json:"processes,omitempty"`
	// Disk is in bytes.
	Disk int64 `json:"disk,omitempty"`
}

// Options are the operator's settings. A nil field asks for the default, and zero for no limit.
type Options struct{ Memory, Processes, Disk *int64 }

// Policy is the limits of a worker's jobs, and the means of keeping them. The zero Policy limits nothing.
type Policy struct {
	Limits
	// Cgroup is the directory of the delegated cgroup, if there is one.
	Cgroup string `json:"cgroup,omitempty"`
}

// resource is a thing that is limited.
type resource struct {
	noun, flag string
	// least is the lowest limit that is accepted. It catches a size that was written without its unit.
	least int64
	// leastMargin is the margin of a low limit.
	leastMargin int64
	isSize      bool
}

var (
	memory    = resource{noun: "memory", flag: "run-memory", least: 64 << 20, leastMargin: 64 << 20, isSize: true}
	disk      = resource{noun: "disk", flag: "run-disk", least: 1 << 20, leastMargin: 16 << 20, isSize: true}
	processes = resource{noun: "processes and threads", flag: "run-processes", least: 32, leastMargin: 32}
)

// highest keeps a limit with its margins far from overflow.
const highest = 1 << 56

func (r resource) amount(n int64) string {
	if r.isSize {
		return humanize.IBytes(uint64(n))
	}
	return strconv.FormatInt(n, 10)
}

// describe gives words such as "2.0 GiB of memory".
func (r resource) describe(limit int64) string {
	switch {
	case limit == 0:
		return "any amount of " + r.noun
	case r.isSize:
		return r.amount(limit) + " of " + r.noun
	}
	return r.amount(limit) + " " + r.noun
}

// margin is the room that an interrupted job has above its limit, to finish its calls and save its state.
func (r resource) margin(limit int64) int64 { return max(limit/8, r.leastMargin) }

func (r resource) choose(wish *int64, usual int64) (int64, error) {
	switch {
	case wish == nil:
		return usual, nil
	case *wish == 0:
		return 0, nil
	case !canListProcesses && r != disk:
		return 0, fault.New(fault.Invalid, "--%s works only on Linux; remove it", r.flag)
	case *wish < r.least:
		return 0, fault.New(fault.Invalid, "--%s is too low for any run; give at least %s, or 0 for no limit",
			r.flag, r.amount(r.least))
	case *wish > highest:
		return 0, fault.New(fault.Invalid, "--%s is more than any machine has; give 0 for no limit", r.flag)
	}
	return *wish, nil
}

// Exceeded is the error of a job that has passed a limit.
type Exceeded struct {
	resource resource
	limit    int64
}

func (e *Exceeded) Error() string {
	variable := "FURROW_" + strings.ToUpper(strings.ReplaceAll(e.resource.flag, "-", "_"))
	return fmt.Sprintf("it passed its limit of %s; if it needs more, raise --%s (%s) on the worker",
		e.resource.describe(e.limit), e.resource.flag, variable)
}

// Unwrap makes the error a fault, so that the job is not tried again as it is.
func (e *Exceeded) Unwrap() error { return fault.New(fault.TooLarge, "%s", e.Error()) }

// Choose settles the limits of a worker whose runs happen in workRoot, which need not exist yet.
func Choose(o Options, workRoot string) (Limits, error) {
	chosen := defaults(machineMemory(), machineProcesses(), freeSpace(workRoot), runtime.NumCPU())
	if !canListProcesses {
		chosen.Memory = 0
		chosen.Processes = 0
	}
	var err error
	chosen.Memory, err = memory.choose(o.Memory, chosen.Memory)
	if err != nil {
		return Limits{}, err
	}
	chosen.Processes, err = processes.choose(o.Processes, chosen.Processes)
	if err != nil {
		return Limits{}, err
	}
	chosen.Disk, err = disk.choose(o.Disk, chosen.Disk)
	if err != nil {
		return Limits{}, err
	}
	return chosen, nil
}

// defaults stop one runaway job before the machine suffers. They are not divided among the slots: most runs
// are small, and a large module that fits the machine must not fail because other slots exist.
func defaults(machineMemory, machineProcesses, freeDisk int64, cores int) Limits {
	return Limits{
		// With both margins this is five sixths, which leaves some for the worker and the other slots.
		Memory: machineMemory / 3 * 2,
		// Each alias of a provider is a process, and a Go program has about a thread for each core.
		Processes: min(max(4096, 128*int64(cores)), machineProcesses/3*2),
		Disk:      min(max(freeDisk/2, 4<<30), 32<<30),
	}
}

func (l Limits) String() string {
	return fmt.Sprintf("%s, %s, and %s",
		memory.describe(l.Memory), processes.describe(l.Processes), disk.describe(l.Disk))
}

// Means says how limits are kept. obstacle is the error of Delegated or Enable.
func Means(obstacle error) string {
	switch {
	case !canListProcesses:
		return "by watching directories; on this system only the disk is limited, and a daemon can outlive its run"
	case obstacle != nil:
		return fmt.Sprintf("by watching processes and directories, without cgroups (%v)", obstacle)
	}
	return "by a cgroup for each job, and by watching its processes and directories"
}

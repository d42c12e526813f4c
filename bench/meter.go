package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// consumption is CPU seconds, and the peak resident size of the largest process.
type consumption struct{ cpu, megabytes float64 }

func (c *consumption) add(other consumption) {
	c.cpu = c.cpu + other.cpu
	c.megabytes = max(c.megabytes, other.megabytes)
}

// meter is a shell that adds up what its furrow commands consume.
type meter struct {
	shell
	commands consumption
}

func (m *meter) furrow(args ...string) { m.furrowExiting(0, args...) }

func (m *meter) furrowExiting(status int, args ...string) {
	var stderr strings.Builder
	cmd := m.command(append([]string{"furrow"}, args...)...)
	cmd.Stderr = &stderr
	check(cmd.Start())
	// The peak in a child's rusage would count this process, from which it was forked.
	seen := watch(cmd.Process.Pid, func() { _ = cmd.Wait() }) // The status says it.
	if cmd.ProcessState.ExitCode() != status {
		panic(fmt.Sprintf("%v: %v\n%.4000s", cmd.Args, cmd.ProcessState, &stderr))
	}
	usage := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	m.commands.add(consumption{time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds(), seen.megabytes})
}

// measure returns what the commands, the server and its runners consume during work. Engines are not counted.
func (m *meter) measure(s server, work func()) consumption {
	total := watch(s.cmd.Process.Pid, func() {})
	total.cpu = -total.cpu
	total.add(watch(s.cmd.Process.Pid, work))
	total.add(m.commands)
	return total
}

// watch samples a process and its children while work is done, because one may end before the work does.
func watch(pid int, work func()) (total consumption) {
	seen := map[string]consumption{}
	stop := make(chan struct{})
	stopped := make(chan struct{})
	sample := func() {
		family := []string{strconv.Itoa(pid)}
		for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
			children, _ := os.ReadFile(list) // The thread may have ended.
			family = append(family, strings.Fields(string(children))...)
		}
		for _, member := range family {
			if c, ok := consumedBy(member); ok {
				seen[member] = c
			}
		}
	}
	go func() {
		defer close(stopped)
		for ticks := time.Tick(10 * time.Millisecond); ; sample() {
			select {
			case <-ticks:
			case <-stop:
				sample()
				return
			}
		}
	}()
	work()
	close(stop)
	<-stopped
	for _, c := range seen {
		total.add(c)
	}
	return total
}

// consumedBy reads from Linux's /proc what a living process has consumed, without its children.
func consumedBy(pid string) (c consumption, alive bool) {
	const ticksPerSecond, userTime, systemTime = 100, 11, 12
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	fields := strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
	_, peak, alive := strings.Cut(string(status), "VmHWM:")
	if !alive || len(fields) <= systemTime {
		return c, false
	}
	number := func(text string) float64 { return must(strconv.ParseFloat(text, 64)) }
	return consumption{
		(number(fields[userTime]) + number(fields[systemTime])) / ticksPerSecond,
		number(strings.Fields(peak)[0]) * 1024 / 1e6,
	}, true
}

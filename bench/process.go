package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// cpu returns the CPU seconds used so far by the server and all that it has started: runners,
// engines and providers, living or ended.
func (s server) cpu() float64 { return familyCPU(s.cmd.Process.Pid) }

// familyCPU is cpu for any process. It reads Linux's /proc.
func familyCPU(ancestor int) float64 {
	const ticksPerSecond, parentField, firstTime, lastTime = 100, 1, 11, 14
	ticks, children := map[string]float64{}, map[string][]string{}
	for _, path := range must(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, err := os.ReadFile(path)
		if err != nil {
			continue // It has just ended.
		}
		pid := filepath.Base(filepath.Dir(path))
		fields := strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
		children[fields[parentField]] = append(children[fields[parentField]], pid)
		for _, field := range fields[firstTime : lastTime+1] {
			ticks[pid] += must(strconv.ParseFloat(field, 64))
		}
	}
	var total float64
	for family := []string{strconv.Itoa(ancestor)}; len(family) > 0; family = append(family[1:], children[family[0]]...) {
		total += ticks[family[0]]
	}
	if total == 0 {
		panic("CPU time cannot be read; this benchmark needs Linux")
	}
	return total / ticksPerSecond
}

// cost runs a program, and returns its wall time and the CPU time of it and its children, in seconds.
func (sh shell) cost(args ...string) (wall, cpu float64) {
	cmd := sh.command(args...)
	wall = seconds(func() { finish(cmd) })
	return wall, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
}
